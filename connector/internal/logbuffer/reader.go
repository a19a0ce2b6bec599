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

	direct connector.Source

	// answered wakes the sink, and changed the goroutine that reads ahead.
	answered, changed signal

	// The rest is guarded by log.mu.
	pages
	pacing
}

// Open returns a reader that works until it is closed. It calls onEnds, which
// must not block, with the bounds of the server's log whenever it learns them.
func (l *Log) Open(onEnds func(oldestOp, headOp uint64)) *Reader {
	r := &Reader{log: l, onEnds: onEnds, direct: l.newSource(), answered: make(signal, 1), changed: make(signal, 1)}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	r.stop = func() { cancel(); running.Wait() }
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
	r.seek(iggy.Query{})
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
	return Answer{page, asked}, err
}

// Ends returns a page without records. It is one that any reader got within maxAge, if there is one.
func (r *Reader) Ends(ctx context.Context, groups iggy.Groups, maxAge time.Duration) (Answer, error) {
	groups = widen(groups)
	r.log.mu.Lock()
	a := r.log.ends[groups]
	r.log.mu.Unlock()
	if time.Since(a.AskedAt) < maxAge {
		r.onEnds(a.OldestOp, a.HeadOp)
		return a, nil
	}
	a, err := r.Ask(ctx, iggy.Query{From: iggy.Latest, Groups: groups, Limit: 1})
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
	return r.next(ctx, q, wake, false)
}

// Read is like Poll, but it polls at once if it holds no answer.
func (r *Reader) Read(ctx context.Context, q iggy.Query) (Answer, error) {
	return r.next(ctx, q, nil, true)
}

func (r *Reader) next(ctx context.Context, q iggy.Query, wake <-chan struct{}, now bool) (Answer, error) {
	if q.After == "" {
		a, err := r.Ask(ctx, q)
		if q.From, q.After, q.LogID = "", a.Next, a.LogID; err == nil && a.Status == iggy.OK {
			r.Hold(q)
		}
		return a, err
	}
	defer r.update(func() { r.urgent = false })
	for {
		var found *page
		r.update(func() {
			r.seek(q)
			r.passive = false
			found = r.take(q)
			r.urgent = found == nil && now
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

// Hold begins to keep what follows q's cursor. Without a cursor, it lets go of everything.
func (r *Reader) Hold(q iggy.Query) {
	r.update(func() { r.seek(q); r.passive = false })
}

// Watch is Hold for a standby: it polls less often, and reads only what Iggy might
// evict. If it has the records from op on, it keeps them although q's cursor is another process's.
func (r *Reader) Watch(q iggy.Query, op uint64) {
	r.update(func() {
		if !r.spans(q, op) {
			r.seek(q)
		}
		r.passive = true
		for len(r.unread) > 1 && r.unread[1].afterOp < op {
			r.pass()
		}
	})
}

// Holds reports whether cursor is the start or the end of one of the reader's pages.
func (r *Reader) Holds(cursor iggy.Cursor) (holds bool) {
	r.update(func() {
		holds = r.want.After == cursor || slices.ContainsFunc(slices.Concat(r.read, r.unread), func(p *page) bool { return p.after == cursor })
	})
	return holds
}

// HasExpired reports whether the reader has nothing, and Iggy no longer has what follows.
func (r *Reader) HasExpired() (expired bool) {
	r.update(func() { expired = len(r.unread) == 0 && r.log.ends[r.want.Groups].OldestOp > r.want.MinHead+1 })
	return expired
}

// HasUnread reports whether the reader holds a page that it has not returned.
func (r *Reader) HasUnread() (unread bool) {
	r.update(func() { unread = len(r.unread) > 0 })
	return unread
}

// CursorBefore returns a cursor from which the reader still holds all that
// follows op, and op's own records, or "".
func (r *Reader) CursorBefore(logID string, op uint64) (cursor iggy.Cursor) {
	r.update(func() {
		for _, p := range slices.Concat(r.read, r.unread) {
			if p.LogID == logID && p.afterOp < op {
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
	r.update(func() { q = r.want })
	if q.After == "" {
		return Answer{Page: iggy.Page{Status: iggy.Expired}}, nil
	}
	q.Limit = 1
	return r.Ask(ctx, q)
}

// update changes the reader, and wakes its goroutine if that now has to fetch sooner.
func (r *Reader) update(change func()) {
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	change()
	if _, at := r.plan(); !at.IsZero() && (r.wakesAt.IsZero() || at.Before(r.wakesAt)) {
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
