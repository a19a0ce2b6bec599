package logbuffer

import (
	"context"
	"math/rand/v2"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
)

const (
	// standbySlowdown is how many times less often a standby polls.
	standbySlowdown = 5
	// longestRetry bounds the wait after a failure, and longestStall that after a page that promised more and did not move.
	longestRetry = 3 * time.Second
	longestStall = 250 * time.Millisecond
)

// pacing decides when a reader asks the server.
type pacing struct {
	// passive is the reader of a standby, and urgent one whose sink will not wait for the next poll.
	passive, urgent bool
	// fetching is the query that is under way.
	fetching iggy.Query
	// due is when the next poll may be, and wakesAt when the goroutine will look again.
	due, wakesAt time.Time
	// The last waits after an idle poll, and after an answer that led nowhere.
	pollWait, retryWait time.Duration
}

// readAhead makes the reader's requests, until ctx ends.
func (r *Reader) readAhead(ctx context.Context, source connector.Source) {
	l := r.log
	timer := time.NewTimer(0)
	for ctx.Err() == nil {
		l.mu.Lock()
		q, at := r.plan()
		now := time.Now()
		if r.wakesAt = at; at.IsZero() || at.After(now) {
			l.mu.Unlock()
			if timer.Stop(); !at.IsZero() {
				timer.Reset(at.Sub(now))
			}
			select {
			case <-timer.C:
			case <-r.changed:
			case <-ctx.Done():
			}
			continue
		}
		r.fetching = q
		l.mu.Unlock()

		page, err := source.Read(ctx, q)

		l.mu.Lock()
		r.fetching = iggy.Query{}
		if ctx.Err() == nil {
			r.settle(q, Answer{page, now}, err)
		}
		l.mu.Unlock()
	}
}

// plan returns the reader's next query, and its time. That is zero if only a change can call for one.
func (r *Reader) plan() (iggy.Query, time.Time) {
	q, at := r.want, r.due
	switch {
	case q.After == "":
		return q, time.Time{}
	case r.urgent && r.retryWait == 0:
		at = time.Time{}
	case !r.hungry() && (!r.atRisk() || !r.log.mayKeep(r)):
		// Only the ends of the log are of interest, unless another reader keeps telling.
		q = iggy.Query{From: iggy.Latest, Groups: q.Groups, Limit: 1}
		at = later(at, r.log.ends[q.Groups].AskedAt.Add(2*r.pollInterval()))
	}
	if r.log.beingFetched(q) {
		return q, time.Time{}
	}
	return q, later(at, time.Unix(0, 0))
}

func (r *Reader) settle(q iggy.Query, a Answer, err error) {
	switch ok := err == nil && a.Status == iggy.OK; {
	case q.After != "":
		r.log.share(r, q, a, err)
	case ok:
		r.log.noteEnds(q.Groups, a)
	default:
		r.schedule(a, false, false, true)
	}
	for _, other := range r.log.readers {
		if other.noteLag(); other != r && other.want.After != "" {
			other.changed.raise()
		}
	}
}

// schedule sets the time of the next request, after an answer.
func (r *Reader) schedule(a Answer, ok, moved, own bool) {
	r.urgent = false
	switch {
	case !ok || a.Damage != nil:
		r.retryWait = min(max(2*r.retryWait, 50*time.Millisecond), longestRetry)
		r.due = time.Now().Add(r.retryWait/2 + rand.N(r.retryWait/2))
	case a.HasMore && !moved:
		r.retryWait = min(2*r.retryWait+time.Millisecond, longestStall)
		r.due = time.Now().Add(r.retryWait)
	case a.HasMore:
		r.retryWait, r.due = 0, time.Time{}
	default:
		// Changes come in bursts, so the polls quicken after one and then relax.
		if r.pollWait = min(r.pollWait*5/4, r.pollInterval()); len(a.Records) > 0 || r.pollWait == 0 {
			r.pollWait = r.pollInterval() / 10
		}
		if r.passive {
			r.pollWait = r.pollInterval()
		}
		r.retryWait, r.due = 0, a.AskedAt.Add(r.pollWait)
	}
	if !own && !a.HasMore {
		// Whoever asked goes on asking, since its source knows the best node.
		r.due = later(r.due, time.Now()).Add(r.pollWait / 4)
	}
}

func (r *Reader) pollInterval() time.Duration {
	if r.passive {
		return min(standbySlowdown*r.log.pollInterval, max(r.log.pollInterval, time.Second))
	}
	return r.log.pollInterval
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
