package follow

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/connector/internal/delivery"
	"iggybridge/connector/internal/logbuffer"
)

var (
	// errUnanswered has been reported to the monitor: back off, and ask again.
	errUnanswered = errors.New("no answer from the source")
	errBehind     = fmt.Errorf("%w: it is behind", errUnanswered)
	// errSourceGone ends a term, in case a standby has better luck.
	errSourceGone = errors.New("the source has been unreachable for three leases")
)

// sourceHealth reports the source's faults for one term. It is safe for concurrent use.
type sourceHealth struct {
	monitor *delivery.Monitor
	// limit is how long an outage may last.
	limit time.Duration

	mu          sync.Mutex
	outageSince time.Time
}

// judge takes the outcome of a query. It turns Behind into an error, so that no caller can advance on it.
func (h *sourceHealth) judge(ctx context.Context, answer logbuffer.Answer, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, iggy.ErrUndecided):
		h.fault(connector.CauseIggy, err)
		return errUnanswered
	case err != nil:
		return h.outage(err, answer.AskedAt)
	case answer.Status == iggy.Behind && answer.LogID == "":
		h.fault(connector.CauseBehind, errors.New("no Iggy node has a log yet: wait until they have started"))
		return errBehind
	case answer.Status == iggy.Behind:
		h.fault(connector.CauseBehind, fmt.Errorf("every Iggy node is behind the cursor, at op %d: "+
			"wait for them, or POST /rebuild if Iggy was restored from a backup", answer.HeadOp))
		return errBehind
	case answer.Damage == nil:
		h.monitor.Recovered(connector.CauseIggy)
		h.endOutage()
	}
	return nil
}

// fault reports what a standby would do no better with, so it is no reason to end the term.
func (h *sourceHealth) fault(cause connector.Cause, err error) {
	h.monitor.Failed(cause, err)
	h.endOutage()
}

// outage reports a failed query, which a standby might have had answered.
// It returns errUnanswered, or errSourceGone once that has gone on for too long.
func (h *sourceHealth) outage(err error, askedAt time.Time) error {
	if askedAt.IsZero() { // the failure is not the server's, which was never asked
		h.fault(connector.CauseIggy, err)
		return errUnanswered
	}
	h.monitor.Failed(connector.CauseIggy, err)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.outageSince.IsZero() {
		h.outageSince = askedAt
	}
	if time.Since(h.outageSince) > h.limit {
		return errSourceGone
	}
	return errUnanswered
}

func (h *sourceHealth) endOutage() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.outageSince = time.Time{}
}
