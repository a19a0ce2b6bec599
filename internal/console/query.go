package console

import (
	"context"
	"errors"
	"fmt"
	"time"

	"iggybridge/internal/history"
)

// The bounds that keep questions from taking what delivery needs.
const (
	// queryTime is the longest that an answer may take.
	queryTime = 30 * time.Second
	// queueTime is the longest that a question waits for its turn.
	queueTime = 8 * time.Second
	// maxItems bounds the state that one answer holds.
	maxItems = 250_000

	// How many requests of each kind may read the feed at once.
	maxFolds   = 2
	maxFollows = 1
	maxPeeks   = 4
)

var (
	errBusy    = errors.New("other questions are being answered: try again in a moment")
	errTooSlow = fmt.Errorf("the answer takes more than %s: ask about a shorter time, or use the commands log, show, diff and access, which have no limit", queryTime)
	errNoFeed  = &history.Refusal{Reason: "this bridge writes no feed that can be read back: add nats or kafka to BRIDGE_SINKS"}
)

// A pool bounds how many requests of one kind read the feed at once.
type pool chan struct{}

// enter waits for a turn, which leave ends.
func (p pool) enter(ctx context.Context) error {
	select {
	case p <- struct{}{}:
		return nil
	case <-time.After(queueTime):
		return errBusy
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p pool) leave() { <-p }

// query waits for a turn in the pool, and asks within the bounds.
func (c *console) query(ctx context.Context, turns pool, ask func(context.Context, history.Feed) error) error {
	if c.cfg.Feed == nil {
		return errNoFeed
	}
	if err := turns.enter(ctx); err != nil {
		return err
	}
	defer turns.leave()

	ctx, cancel := context.WithTimeout(ctx, queryTime)
	defer cancel()
	err := ask(ctx, history.Feed{Reader: c.cfg.Feed, MaxItems: maxItems})
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return errTooSlow
	}
	return err
}
