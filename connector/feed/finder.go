package feed

import (
	"context"
	"errors"
	"slices"
	"sort"

	"iggybridge/connector"
	"iggybridge/connector/event"
)

// maxKnown bounds the memory of a search that has to pass every epoch.
const maxKnown = 4096

var errReadIsFull = errors.New("the read is full")

// A finder serves one search. It keeps to the offsets that the feed had at the
// start, takes at most [glance] messages in one read, and remembers what it has read.
type finder struct {
	feed       connector.FeedReader
	floor, end int64
	// known is in the order of the feed, without overlaps.
	known []span
	// untrusted, if set, is the event for which the floor was last raised.
	untrusted *UntrustedError
}

// A span is a range of offsets that has been read. If it has an event, that is at its last offset.
type span struct {
	from, to int64
	event    Stored
}

func newFinder(ctx context.Context, feed connector.FeedReader) (*finder, error) {
	floor, end, err := feed.Offsets(ctx)
	return &finder{feed: feed, floor: floor, end: end}, err
}

// first returns the first event of a range, if it has one.
func (f *finder) first(ctx context.Context, from, to int64) (Stored, error) {
	seen, _, err := f.glanceAt(ctx, from, to, func(Stored) bool { return true })
	if len(seen) == 0 {
		return Stored{}, err
	}
	return seen[0], err
}

// glanceAt returns the first events of a range, up to one that isEnough, and whether they are all that it holds.
func (f *finder) glanceAt(ctx context.Context, from, to int64, isEnough func(Stored) bool) (seen []Stored, all bool, err error) {
	err = f.read(ctx, from, to, func(s Stored) error {
		seen = append(seen, s)
		if len(seen) == glance || isEnough(s) {
			return errSeenEnough
		}
		return nil
	})
	if errors.Is(err, errSeenEnough) {
		return seen, false, nil
	}
	return seen, true, err
}

// read visits the events of a range, without those of routes.
func (f *finder) read(ctx context.Context, from, to int64, visit func(Stored) error) (err error) {
	from = max(from, f.floor)
	for from < to && err == nil {
		i := f.indexOf(from)
		switch {
		case i == len(f.known):
			from, err = f.fetch(ctx, from, to, visit)
		case from < f.known[i].from:
			from, err = f.fetch(ctx, from, min(to, f.known[i].from), visit)
		default:
			known := f.known[i]
			from = known.to
			if known.event.exists() && known.to <= to {
				err = visit(known.event)
			}
		}
	}
	return err
}

// fetch makes one read of a range that is not known, and returns where to go on.
func (f *finder) fetch(ctx context.Context, from, to int64, visit func(Stored) error) (next int64, err error) {
	next = from
	messages := 0
	err = f.feed.ReadFeed(ctx, from, to, func(offset int64, message []byte) error {
		read := span{from: next, to: offset + 1, event: ownEvent(offset, message)}
		f.remember(read)
		next = read.to
		if read.event.exists() {
			if err := visit(read.event); err != nil {
				return err
			}
		}
		messages++
		if messages == glance {
			return errReadIsFull
		}
		return nil
	})
	if errors.Is(err, errReadIsFull) {
		return next, nil
	}
	if err == nil && next < to {
		f.remember(span{from: next, to: to})
	}
	return to, err
}

// ownEvent returns none for a message that is no event, or is a route's.
func ownEvent(offset int64, message []byte) Stored {
	e, err := event.Decode(message)
	if err != nil || e.OfRoute() {
		return Stored{}
	}
	return Stored{e, offset}
}

func (f *finder) remember(s span) {
	if len(f.known) == maxKnown {
		f.known = nil
	}
	f.known = slices.Insert(f.known, f.indexOf(s.from), s)
}

// indexOf returns the index of the first known span that ends after an offset.
func (f *finder) indexOf(offset int64) int {
	return sort.Search(len(f.known), func(i int) bool { return f.known[i].to > offset })
}
