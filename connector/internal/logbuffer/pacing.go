package logbuffer

import (
	"math/rand/v2"
	"time"

	"iggybridge/connector/iggy"
)

const (
	// standbySlowdown is how many times less often a standby polls.
	standbySlowdown = 5
	// The bounds on the wait after a failure.
	shortestRetry = 50 * time.Millisecond
	longestRetry  = 3 * time.Second
	// longestStall bounds the wait after a page that promised more and did not move.
	longestStall = 250 * time.Millisecond
)

// pacing decides when a reader asks the server.
type pacing struct {
	// standby means that no sink takes the pages yet.
	standby bool
	// sinkIsWaiting means that the sink wants an answer now, rather than at the next poll.
	sinkIsWaiting bool
	// fetching is the query that is under way.
	fetching iggy.Query
	// due is the earliest time of the next request.
	due time.Time
	// wakesAt is when the reader's goroutine will plan again.
	wakesAt time.Time
	// pollWait is the last wait after a page that reached the head.
	pollWait time.Duration
	// retryWait is the last wait after an answer that led nowhere. It is zero after any other.
	retryWait time.Duration
}

// restart forgets all but what the reader's goroutine is doing.
func (p *pacing) restart() {
	*p = pacing{fetching: p.fetching, wakesAt: p.wakesAt}
}

func (p *pacing) scheduleRetry() {
	p.retryWait = min(max(2*p.retryWait, shortestRetry), longestRetry)
	jittered := p.retryWait/2 + rand.N(p.retryWait/2)
	p.due = time.Now().Add(jittered)
}

func (p *pacing) scheduleAfterStall() {
	p.retryWait = min(2*p.retryWait+time.Millisecond, longestStall)
	p.due = time.Now().Add(p.retryWait)
}

func (p *pacing) scheduleAtOnce() {
	p.retryWait = 0
	p.due = atOnce
}

// schedulePoll follows an answer that reached the head. Changes come in
// bursts, so the polls quicken after one, and then relax to the interval.
func (p *pacing) schedulePoll(last Answer, interval time.Duration) {
	relaxed := min(p.pollWait*5/4, interval)
	switch {
	case p.standby:
		p.pollWait = interval
	case len(last.Records) > 0 || relaxed == 0:
		p.pollWait = interval / 10
	default:
		p.pollWait = relaxed
	}
	p.retryWait = 0
	p.due = last.AskedAt.Add(p.pollWait)
}

// letOtherAskFirst leaves the polling to the reader that asked last, since its source knows the best node.
func (p *pacing) letOtherAskFirst() {
	p.due = later(p.due, time.Now()).Add(p.pollWait / 4)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
