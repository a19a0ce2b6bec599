package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/connector/internal/delivery"
	"iggybridge/connector/internal/logbuffer"
	"iggybridge/internal/base/delay"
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
	limit   time.Duration

	mu           sync.Mutex
	failingSince time.Time
}

// judge takes the outcome of a query. It turns Behind into an error, so that no caller can advance on it.
func (h *sourceHealth) judge(ctx context.Context, answer logbuffer.Answer, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, iggy.ErrUndecided):
		return h.failed(connector.CauseIggy, err, time.Time{})
	case err != nil:
		return h.failed(connector.CauseIggy, err, answer.AskedAt)
	case answer.Status == iggy.Behind && answer.LogID == "":
		_ = h.failed(connector.CauseBehind, errors.New("no Iggy node has a log yet: wait until they have started"), time.Time{})
		return errBehind
	case answer.Status == iggy.Behind:
		_ = h.failed(connector.CauseBehind, fmt.Errorf("every Iggy node is behind the cursor, at op %d: "+
			"wait for them, or POST /rebuild if Iggy was restored from a backup", answer.HeadOp), time.Time{})
		return errBehind
	case answer.Damage == nil:
		h.monitor.Recovered(connector.CauseIggy)
		h.outageFrom(time.Time{})
	}
	return nil
}

// failed reports a fault. With the time at which it began, it counts as an outage, which a standby may not have.
func (h *sourceHealth) failed(cause connector.Cause, err error, since time.Time) error {
	h.monitor.Failed(cause, err)
	if h.outageFrom(since) > h.limit {
		return errSourceGone
	}
	return errUnanswered
}

// outageFrom returns the length of the outage, which the zero time ends.
func (h *sourceHealth) outageFrom(since time.Time) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if since.IsZero() {
		h.failingSince = since
		return 0
	}
	h.failingSince = cmp.Or(h.failingSince, since)
	return time.Since(h.failingSince)
}

// A snapshotSource serves the queries of one snapshot. It asks again for a few
// seconds, so that a hiccup does not cost one that is half read.
type snapshotSource struct {
	reader *logbuffer.Reader
	// health is nil while the feed flows, since the feed's own reads then say how the source is.
	health *sourceHealth
	// listedAt is when the listing's last page arrived, and askedAt when the log was last asked for.
	listedAt, askedAt time.Time
	stalls            time.Duration // grows with each page of the listing that does not move
}

func (s *snapshotSource) Read(ctx context.Context, q iggy.Query) (iggy.Page, error) {
	first := q.From != "" && q.Token == ""
	answer, err := s.readOnce(ctx, q)
	// After Behind the server may be a restored one, which the earlier pages do not describe.
	for wait := 100 * time.Millisecond; err != nil && !first && wait < 2*time.Second && !errors.Is(err, errBehind) && !errors.Is(err, errSourceGone); wait *= 2 {
		if delay.Sleep(ctx, wait, nil); ctx.Err() == nil {
			answer, err = s.readOnce(ctx, q)
		}
	}
	switch {
	case err != nil || answer.Status != iggy.OK:
	case q.From == iggy.Latest:
		s.reader.Hold(iggy.Query{After: answer.Next, Groups: q.Groups, Limit: iggy.MaxLimit, LogID: answer.LogID, MinHead: answer.HeadOp})
	case q.From != iggy.Current:
		// Only an answer from after the listing shows that both are of one history.
		s.askedAt, answer.HasMore = answer.AskedAt, answer.HasMore || answer.AskedAt.Before(s.listedAt)
	case answer.HasMore && answer.Token == q.Token:
		delay.Sleep(ctx, s.stalls, nil)
		s.stalls = min(2*s.stalls+time.Millisecond, 250*time.Millisecond)
	default:
		s.listedAt, s.stalls = time.Now(), 0
	}
	return answer.Page, err
}

func (s *snapshotSource) readOnce(ctx context.Context, q iggy.Query) (answer logbuffer.Answer, err error) {
	if q.After == "" {
		answer, err = s.reader.Ask(ctx, q)
	} else {
		answer, err = s.reader.Read(ctx, q)
	}
	if s.health != nil {
		err = s.health.judge(ctx, answer, err)
	}
	return answer, err
}
