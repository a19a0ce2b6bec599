package nats

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// maxBurst is the most requests that a read without a consumer has in flight.
const maxBurst = 32

// readSingly reads up to count messages with a request for each, and reports whether nothing is left to do.
// It asks for ever more at a time: many reads stop early, and the others should not wait for each round trip.
func (r *reading) readSingly(ctx context.Context, count int) (done bool, err error) {
	burst, largest := 1, 1
	for count > 0 && !r.isOver() {
		messages, err := r.sink.getEach(ctx, r.client, r.nextLookups(min(burst, count)))
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return false, r.sink.missingError()
		}
		if err != nil {
			return false, err
		}
		for _, m := range messages {
			if r.isOver() {
				break
			}
			if m == nil {
				return !r.follow, nil
			}
			if m.Seq < r.next {
				continue // it was also the answer for an empty sequence before it
			}
			r.take(m.Seq, m.Subject, m.Header, m.Data)
			largest = max(largest, len(m.Data))
			count--
		}
		burst = min(4*burst, maxBurst, 1+pullBytes/largest)
	}
	return r.isOver(), nil
}

// nextLookups ask for the first message from each of the next sequences on.
func (r *reading) nextLookups(count int) (lookups []lookup) {
	for seq := r.next; seq < r.end && len(lookups) < count; seq++ {
		lookups = append(lookups, lookup{Seq: seq, NextOn: r.sink.names.wildcard()})
	}
	return lookups
}
