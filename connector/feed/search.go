package feed

import (
	"context"
	"errors"
)

// glance is the most messages that one read of a search takes. NATS serves so many without a consumer.
const glance = 64

var errSeenEnough = errors.New("seen enough")

// A tailSearch looks at events that end in a tail of those that are inTail, and finds where that begins.
// It jumps back ever further until it has left the tail, and then bisects.
type tailSearch struct {
	finder *finder
	// floor is the lowest offset to look at.
	floor  int64
	inTail func(Stored) bool
	// depth, if set, guesses how far into the tail an event lies. A wrong guess only costs reads.
	depth func(Stored) int64
}

// from returns the first event of the tail that ends with last, and the event before it.
func (t tailSearch) from(ctx context.Context, last Stored) (before, first Stored, err error) {
	first = last
	low, high := t.floor, last.Offset // the offsets between them are unexplored
	stride := int64(glance / 2)
	for reads := 0; low < high; reads++ {
		from := high - stride
		if before.exists() {
			from = low + (high-low)/2 - glance/2
		} else if t.depth != nil && reads > 0 {
			from = min(high, first.Offset-t.depth(first)) - stride/2
		}
		from = max(min(from, high-1), low) // an empty range would get it no further

		// An old event that was published again makes a short tail, behind which lies
		// its own epoch. So the first reads, beside it and at its depth, look at all that they get.
		isEnough := t.inTail
		if t.depth != nil && reads < 2 {
			isEnough = func(Stored) bool { return false }
		}
		seen, reachedHigh, err := t.finder.glanceAt(ctx, from, high, isEnough)
		if err != nil {
			return Stored{}, Stored{}, err
		}

		tail := len(seen)
		for tail > 0 && t.inTail(seen[tail-1]) {
			tail--
		}
		if tail > 0 {
			before = seen[tail-1]
			low = before.Offset + 1
		}
		metTail := tail < len(seen)
		if metTail {
			first = seen[tail]
		}
		if metTail || reachedHigh {
			high = max(from, low)
		}
		stride = min(2*stride, high)
	}
	return before, first, nil
}
