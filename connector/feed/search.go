package feed

import (
	"context"
	"errors"

	"iggybridge/connector"
)

// glance is the most events that one read of a search takes.
const glance = 64

var errSeenEnough = errors.New("seen enough")

// tailStart looks at the events from the offset floor up to last, which end in a
// tail of those that are inTail. It returns the tail's first event and the one
// before it. It jumps back ever further until it has left the tail, and then bisects.
//
// If set, depth guesses how far into the tail an event lies. A wrong guess only costs reads.
func tailStart(ctx context.Context, feed connector.FeedReader, floor int64, last Stored, inTail func(Stored) bool, depth func(Stored) int64) (before, first Stored, err error) {
	first = last
	low, high := floor, last.Offset // the offsets between them are unexplored
	for reads, stride := 0, int64(glance/2); low < high; reads, stride = reads+1, min(2*stride, high) {
		from := high - stride
		if before.exists() {
			from = low + (high-low)/2 - glance/2
		} else if depth != nil && reads > 0 {
			from = min(high, first.Offset-depth(first)) - stride/2
		}
		from = max(from, low)

		// An old event that was published again makes a short tail, behind which lies
		// its own epoch. So the first reads, beside it and at its depth, look at all that they get.
		isThorough := depth != nil && reads < 2
		var seen []Stored
		err := readOwn(ctx, feed, from, high, func(s Stored) error {
			seen = append(seen, s)
			if len(seen) == glance || inTail(s) && !isThorough {
				return errSeenEnough
			}
			return nil
		})
		if err != nil && !errors.Is(err, errSeenEnough) {
			return Stored{}, Stored{}, err
		}

		tail := len(seen)
		for tail > 0 && inTail(seen[tail-1]) {
			tail--
		}
		if tail > 0 {
			before = seen[tail-1]
			low, from = before.Offset+1, before.Offset+1
		}
		if tail < len(seen) {
			first = seen[tail]
		}
		if tail < len(seen) || err == nil {
			high = from
		}
	}
	return before, first, nil
}
