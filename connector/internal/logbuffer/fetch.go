package logbuffer

import (
	"context"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
)

// The times of a request that does not wait for the clock.
var (
	atOnce       = time.Unix(0, 0)
	afterAChange = time.Time{}
)

// A fetch is one request of a reader's goroutine, and its outcome.
type fetch struct {
	by     *Reader
	query  iggy.Query
	answer Answer
	err    error
}

func (f fetch) succeeded() bool { return f.err == nil && f.answer.Status == iggy.OK }

// moved reports whether the answer leads to another cursor.
func (f fetch) moved() bool { return f.succeeded() && f.answer.Next != f.query.After }

// readAhead makes the reader's requests, until ctx ends.
func (r *Reader) readAhead(ctx context.Context, source connector.Source) {
	timer := time.NewTimer(0)
	for ctx.Err() == nil {
		r.log.mu.Lock()
		q, at := r.plan()
		now := time.Now()
		isDue := !at.Equal(afterAChange) && !at.After(now)
		r.pacing.wakesAt = at
		if isDue {
			r.pacing.fetching = q
		}
		r.log.mu.Unlock()

		if !isDue {
			r.sleepUntil(ctx, timer, at)
			continue
		}
		page, err := source.Read(ctx, q)

		r.log.mu.Lock()
		r.pacing.fetching = iggy.Query{}
		if ctx.Err() == nil {
			r.settle(fetch{by: r, query: q, answer: Answer{Page: page, AskedAt: now}, err: err})
		}
		r.log.mu.Unlock()
	}
}

// sleepUntil returns early if the reader changes.
func (r *Reader) sleepUntil(ctx context.Context, timer *time.Timer, at time.Time) {
	timer.Stop()
	if !at.Equal(afterAChange) {
		timer.Reset(time.Until(at))
	}
	select {
	case <-timer.C:
	case <-r.changed:
	case <-ctx.Done():
	}
}

// plan returns the reader's next query, and when to ask it.
func (r *Reader) plan() (iggy.Query, time.Time) {
	q := r.pages.want
	if r.pages.isNowhere() || r.pages.hasLedUp() {
		return q, afterAChange
	}
	at := r.pacing.due
	wantsRecords := r.sinkNeedsMore() || r.pages.atRisk() && r.hasRoom()
	switch {
	case r.pacing.sinkIsWaiting && r.pacing.retryWait == 0:
		at = atOnce
	case !wantsRecords:
		// Only the ends of the log are of interest, and another reader's polls may keep telling them.
		q = endsQuery(q.Groups)
		endsGoStale := r.log.ends[q.Groups].AskedAt.Add(2 * r.pollInterval())
		at = later(at, endsGoStale)
	}
	if r.log.beingFetched(q) {
		return q, afterAChange
	}
	return q, later(at, atOnce)
}

// endsQuery asks where the log begins and ends, and for no records.
func endsQuery(groups iggy.Groups) iggy.Query {
	return iggy.Query{From: iggy.Latest, Groups: groups, Limit: 1}
}

// settle acts on the outcome of a fetch, and has the other readers plan again.
func (r *Reader) settle(f fetch) {
	switch {
	case f.query.From != iggy.Latest:
		r.log.share(f)
	case f.succeeded():
		r.log.noteEnds(f.query.Groups, f.answer)
	default:
		r.schedule(f)
	}
	for _, other := range r.log.readers {
		other.pages.noteLag()
		if other != r && !other.pages.isNowhere() {
			other.changed.raise()
		}
	}
}

// schedule sets the time of the next request, after a fetch that concerned this reader.
func (r *Reader) schedule(f fetch) {
	r.pacing.sinkIsWaiting = false
	switch {
	case !f.succeeded() || f.answer.Damage != nil:
		r.pacing.scheduleRetry()
	case f.answer.HasMore && !f.moved():
		r.pacing.scheduleAfterStall()
	case f.answer.HasMore:
		r.pacing.scheduleAtOnce()
	default:
		r.pacing.schedulePoll(f.answer, r.pollInterval())
	}
	if f.by != r && !f.answer.HasMore {
		r.pacing.letOtherAskFirst()
	}
}

// pollInterval is the longest wait between this reader's polls.
func (r *Reader) pollInterval() time.Duration {
	interval := r.log.pollInterval
	if r.pacing.standby {
		slower := min(standbySlowdown*interval, time.Second)
		return max(interval, slower)
	}
	return interval
}
