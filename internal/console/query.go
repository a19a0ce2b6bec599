package console

import (
	"context"
	"errors"
	"fmt"
	"time"

	"iggybridge/internal/base/delay"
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
	// maxWaiting is how many more of each kind may wait. The rest are refused after refusalTime,
	// so that clients which ask again at once do not take all of the CPU.
	maxWaiting  = 32
	refusalTime = 250 * time.Millisecond
)

var (
	errBusy    = errors.New("other questions are being answered: try again in a moment")
	errTooSlow = fmt.Errorf("the answer takes more than %s: ask about a shorter time, or use the commands log, show, diff and access, which have no limit", queryTime)
	errNoFeed  = &history.Refusal{Reason: "this bridge writes no feed that can be read back: add nats or kafka to BRIDGE_SINKS"}
)

// A pool bounds how many requests of one kind read the feed at once.
type pool struct {
	// places holds a token for each request that reads or waits, and turns for each that reads.
	places, turns chan struct{}
}

func newPool(size int) *pool {
	return &pool{places: make(chan struct{}, size+maxWaiting), turns: make(chan struct{}, size)}
}

// run waits for a turn, and calls read in it.
func (p *pool) run(ctx context.Context, read func() error) error {
	select {
	case p.places <- struct{}{}:
		defer func() { <-p.places }()
	default:
		delay.Sleep(ctx, refusalTime, nil)
		return errBusy
	}
	select {
	case p.turns <- struct{}{}:
		defer func() { <-p.turns }()
		return read()
	case <-time.After(queueTime):
		return errBusy
	case <-ctx.Done():
		return ctx.Err()
	}
}

type asker func(context.Context, history.Feed) error

// query waits for a turn in the pool, and asks within the bounds.
func (c *console) query(ctx context.Context, turns *pool, ask asker) error {
	if c.cfg.Feed == nil {
		return errNoFeed
	}
	return turns.run(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, queryTime)
		defer cancel()
		err := ask(ctx, history.Feed{Reader: c.cfg.Feed, MaxItems: maxItems})
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return errTooSlow
		}
		return err
	})
}

// queryFor asks for a page: in the viewer's zone, and keeping the notes on what the answer covers.
func (c *console) queryFor(ctx context.Context, v *visit, ask asker) error {
	return c.query(ctx, c.folds, func(ctx context.Context, f history.Feed) error {
		f.Zone = v.zone()
		f.Note = func(text string) { v.Notes = append(v.Notes, text) }
		return ask(ctx, f)
	})
}
