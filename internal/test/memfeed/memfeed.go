// Package memfeed is a feed in memory, for tests of what reads one back.
package memfeed

import (
	"context"
	"sync"

	"iggybridge/connector"
)

// A Feed is a [connector.FeedReader]. The zero value is a destination that does
// not exist yet. It is safe for concurrent use.
type Feed struct {
	mu     sync.Mutex
	events [][]byte // by offset; nil where there is none
	first  int64
	grown  chan struct{}
	err    error
	visits int
}

// Of returns a feed that holds the events from offset 0.
func Of(events ...[]byte) *Feed {
	f := new(Feed)
	f.Append(events...)
	return f
}

// Append stores events. A nil one takes an offset and holds nothing, like a broker's own records.
func (f *Feed) Append(events ...[]byte) {
	f.change(func() { f.events = append(f.events, events...) })
}

// Expire drops what lies before an offset, as retention does.
func (f *Feed) Expire(before int64) {
	f.change(func() { f.first = max(f.first, min(before, int64(len(f.events)))) })
}

// Reset makes the destination anew, so that its offsets are used again.
func (f *Feed) Reset() {
	f.change(func() {
		f.events = nil
		f.first = 0
	})
}

// Fail makes every call return err, those that wait too, until it is called with nil.
func (f *Feed) Fail(err error) { f.change(func() { f.err = err }) }

// Visits counts the events that readers have been given.
func (f *Feed) Visits() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.visits
}

func (f *Feed) change(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
	if f.grown != nil {
		close(f.grown)
		f.grown = nil
	}
}

// Offsets implements [connector.FeedReader].
func (f *Feed) Offsets(context.Context) (first, end int64, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.first, int64(len(f.events)), f.err
}

// ReadFeed implements [connector.FeedReader]. It overwrites each event after its
// visit, so that a reader that keeps one is found out.
func (f *Feed) ReadFeed(ctx context.Context, from, to int64, visit func(int64, []byte) error) error {
	var lent []byte
	for ctx.Err() == nil {
		offset, event, grown, err := f.next(from, to)
		switch {
		case err != nil:
			return err
		case event != nil:
			lent = append(lent[:0], event...)
			if err := visit(offset, lent); err != nil {
				return err
			}
			clear(lent)
			from = offset + 1
		case to != connector.Follow:
			return nil
		default:
			select {
			case <-grown:
			case <-ctx.Done():
			}
		}
	}
	return ctx.Err()
}

// next returns the first event of a range, or else a channel that is closed when the feed changes.
func (f *Feed) next(from, to int64) (offset int64, event []byte, grown <-chan struct{}, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err != nil {
		return 0, nil, nil, f.err
	}
	end := int64(len(f.events))
	if to != connector.Follow {
		end = min(end, to)
	}
	for offset = max(from, f.first); offset < end; offset++ {
		event = f.events[offset]
		if event != nil {
			f.visits++
			return offset, event, nil, nil
		}
	}
	if f.grown == nil {
		f.grown = make(chan struct{})
	}
	return 0, nil, f.grown, nil
}
