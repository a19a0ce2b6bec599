package admin

import (
	"context"
	"slices"
	"sync"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
)

// Latency measures how long Iggy takes to answer. The zero value is ready for use.
type Latency struct {
	mu sync.Mutex
	// waiting holds the start of each open request, oldest first.
	waiting     []time.Time
	last, total time.Duration
	count       uint64
}

// Watch returns a source whose reads are measured.
func (l *Latency) Watch(source connector.Source) connector.Source {
	return watchedSource{Source: source, latency: l}
}

type watchedSource struct {
	connector.Source
	latency *Latency
}

func (s watchedSource) Read(ctx context.Context, q iggy.Query) (iggy.Page, error) {
	began := s.latency.begin()
	page, err := s.Source.Read(ctx, q)
	abandoned := ctx.Err() != nil
	s.latency.end(began, abandoned)
	return page, err
}

func (l *Latency) begin() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	began := time.Now()
	l.waiting = append(l.waiting, began)
	return began
}

// end counts a request that failed, but not one that the bridge abandoned.
func (l *Latency) end(began time.Time, abandoned bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.waiting, began.Equal)
	l.waiting = slices.Delete(l.waiting, i, i+1)
	if abandoned {
		return
	}
	l.last = time.Since(began)
	l.total += l.last
	l.count++
}

// current returns how long the last request took, or how long an open one has waited if that is longer.
func (l *Latency) current() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) == 0 {
		return l.last
	}
	return max(l.last, time.Since(l.waiting[0]))
}

func (l *Latency) sum() (count uint64, total time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.count, l.total
}
