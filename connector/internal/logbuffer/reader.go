package logbuffer

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
)

// ErrWoken means that [Reader.Poll] returned early, with no answer.
var ErrWoken = errors.New("woken before the next answer")

// A Reader serves one sink. It is for one goroutine at a time.
type Reader struct {
	log    *Log
	onEnds func(oldestOp, headOp uint64)
	stop   func()
	// direct serves the sink's own queries. The goroutine that reads ahead has another source.
	direct connector.Source

	// answered wakes the sink.
	answered signal
	// changed wakes the goroutine that reads ahead.
	changed signal

	// These are guarded by log.mu.
	pages  heldPages
	pacing pacing
}

// Open returns a reader that works until it is closed. It calls onEnds, which
// must not block, with the bounds of the server's log whenever it learns them.
func (l *Log) Open(onEnds func(oldestOp, headOp uint64)) *Reader {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	r := &Reader{
		log:      l,
		onEnds:   onEnds,
		direct:   l.newSource(),
		answered: make(signal, 1),
		changed:  make(signal, 1),
		stop: func() {
			cancel()
			running.Wait()
		},
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.readers = append(l.readers, r)
	running.Go(func() { r.readAhead(ctx, l.newSource()) })
	return r
}

// Close lets go of what the reader holds.
func (r *Reader) Close() {
	r.stop()
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	r.startOver(iggy.Query{})
	r.log.readers = slices.DeleteFunc(r.log.readers, func(other *Reader) bool { return other == r })
	for _, other := range r.log.readers {
		other.changed.raise() // it may have been waiting for this reader's answer
	}
}

// Ask puts a query to the server itself.
func (r *Reader) Ask(ctx context.Context, q iggy.Query) (Answer, error) {
	asked := time.Now()
	page, err := r.direct.Read(ctx, q)
	if err == nil && page.Status == iggy.OK {
		r.onEnds(page.OldestOp, page.HeadOp)
	}
	return Answer{Page: page, AskedAt: asked}, err
}

// Ends returns a page without records. It asks the server only if no reader has got one within maxAge.
func (r *Reader) Ends(ctx context.Context, groups iggy.Groups, maxAge time.Duration) (Answer, error) {
	groups = widen(groups)
	r.log.mu.Lock()
	known := r.log.ends[groups]
	r.log.mu.Unlock()
	if time.Since(known.AskedAt) < maxAge {
		r.onEnds(known.OldestOp, known.HeadOp)
		return known, nil
	}
	a, err := r.Ask(ctx, endsQuery(groups))
	if err == nil && a.Status == iggy.OK {
		r.log.mu.Lock()
		defer r.log.mu.Unlock()
		r.log.noteEnds(groups, a)
	}
	return a, err
}

// Poll returns the page that follows q's cursor, or else waits for the next
// poll of the log or for wake. It reads on from there. A query without a cursor
// goes to the server at once. Callers must not modify the records.
func (r *Reader) Poll(ctx context.Context, q iggy.Query, wake <-chan struct{}) (Answer, error) {
	return r.next(ctx, q, wake, atNextPoll)
}

// Read is like Poll, but it polls at once if it holds no answer.
func (r *Reader) Read(ctx context.Context, q iggy.Query) (Answer, error) {
	return r.next(ctx, q, nil, rightAway)
}

// An urgency says when a sink wants an answer that the reader does not hold.
type urgency int

const (
	atNextPoll urgency = iota
	rightAway
)

func (r *Reader) next(ctx context.Context, q iggy.Query, wake <-chan struct{}, wanted urgency) (Answer, error) {
	if q.After == "" {
		return r.first(ctx, q)
	}
	defer r.update(func() { r.pacing.sinkIsWaiting = false })
	for {
		var found *page
		r.update(func() {
			r.seek(q)
			r.pacing.standby = false
			found = r.take(q)
			r.pacing.sinkIsWaiting = found == nil && wanted == rightAway
		})
		if found != nil {
			return found.open(q)
		}
		select {
		case <-r.answered:
		case <-wake:
			return Answer{}, ErrWoken
		case <-ctx.Done():
			return Answer{}, ctx.Err()
		}
	}
}

// first answers a query without a cursor, and begins to keep what follows the answer.
func (r *Reader) first(ctx context.Context, q iggy.Query) (Answer, error) {
	var kept *page
	r.update(func() { kept = r.takeEarliest(q) })
	if kept != nil {
		return kept.openAsEarliest(q)
	}
	a, err := r.Ask(ctx, q)
	if err == nil && a.Status == iggy.OK {
		q.From = ""
		q.After = a.Next
		q.LogID = a.LogID
		r.Hold(q)
	}
	return a, err
}

// Hold begins to keep what follows q's cursor.
func (r *Reader) Hold(q iggy.Query) {
	r.update(func() {
		r.seek(q)
		r.pacing.standby = false
	})
}

// Clear lets go of every page, and stops reading ahead.
func (r *Reader) Clear() { r.Hold(iggy.Query{}) }

// Watch is Hold for a standby: it polls less often, and reads only what Iggy might evict.
// If it has the records from op on, it keeps them, although q's cursor is another process's.
func (r *Reader) Watch(q iggy.Query, op uint64) {
	r.update(func() {
		if !r.pages.spans(q, op) {
			r.seek(q)
		}
		r.pacing.standby = true
		r.pages.earliest = nil
		r.passUpTo(op)
	})
}

// Holds reports whether cursor is the start or the end of one of the reader's pages.
func (r *Reader) Holds(cursor iggy.Cursor) (holds bool) {
	r.update(func() {
		holds = r.pages.want.After == cursor || indexAfter(r.pages.all(), cursor) >= 0
	})
	return holds
}

// LastEvicted returns the last op of q's history and groups that Iggy is known to have evicted.
func (r *Reader) LastEvicted(q iggy.Query) uint64 {
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	ends := r.log.ends[widen(q.Groups)]
	if q.LogID != "" && ends.LogID != q.LogID {
		return 0
	}
	return ends.LastEvicted()
}

// HasUnread reports whether the reader holds a page that it has not returned.
func (r *Reader) HasUnread() (unread bool) {
	r.update(func() { unread = len(r.pages.unread) > 0 })
	return unread
}

// CursorBefore returns a cursor after which the reader still holds every record
// from op on, or "" if there is none.
func (r *Reader) CursorBefore(logID string, op uint64) (cursor iggy.Cursor) {
	r.update(func() {
		for _, p := range r.pages.all() {
			if p.answer.LogID == logID && p.afterOp < op {
				cursor = p.after
			}
		}
	})
	return cursor
}

// Recheck asks the server whether it still knows the end of what the reader
// holds. Pages that were kept say nothing of a restore since.
func (r *Reader) Recheck(ctx context.Context) (Answer, error) {
	var q iggy.Query
	r.update(func() { q = r.pages.want })
	if q.After == "" {
		return Answer{Page: iggy.Page{Status: iggy.Expired}}, nil
	}
	q.Limit = 1
	return r.Ask(ctx, q)
}

// update runs change under the lock, and wakes the reader's goroutine if that now has to fetch sooner.
func (r *Reader) update(change func()) {
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	change()
	_, at := r.plan()
	if at.Equal(afterAChange) {
		return
	}
	if wakesAt := r.pacing.wakesAt; wakesAt.Equal(afterAChange) || at.Before(wakesAt) {
		r.changed.raise()
	}
}

// A signal ends one wait.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
