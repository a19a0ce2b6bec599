package feed

import (
	"context"

	"iggybridge/connector"
)

// A batch ends with so many events, or so many bytes of their data.
const batchEvents, batchBytes = 256, 128 << 10

// ReadAhead is [Read] on a goroutine of its own, so that events are decoded while
// earlier ones are folded. No batch is empty, and the channel is closed after the
// last. Calling stop ends the reading, and returns the error with which it ended.
func ReadAhead(ctx context.Context, feed connector.FeedReader, from, to int64) (_ <-chan []Stored, stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	b := batcher{out: make(chan []Stored, 1), follows: to == connector.Follow}
	var err error
	go func() {
		defer close(b.out)
		defer b.send()
		err = Read(ctx, feed, from, to, func(e Stored) error {
			b.add(e)
			return ctx.Err()
		})
	}()
	return b.out, func() error {
		cancel()
		for range b.out {
			continue // until the goroutine has ended
		}
		return err
	}
}

type batcher struct {
	out chan []Stored
	// follows means that no event may wait for others, which may never come.
	follows bool

	batch []Stored
	// bytes and full describe the batch that the last event went into.
	bytes int
	full  bool
}

func (b *batcher) add(e Stored) {
	if b.batch == nil {
		b.begin()
	}
	b.batch = append(b.batch, e)
	b.bytes += len(e.Data)
	b.full = len(b.batch) == batchEvents || b.bytes >= batchBytes
	if b.full || b.follows {
		b.send()
	}
}

// begin takes the last batch back if it has room and still waits for the receiver, or else starts one.
func (b *batcher) begin() {
	if !b.full {
		select {
		case b.batch = <-b.out:
			return
		default:
		}
	}
	b.bytes = 0
	if !b.follows {
		b.batch = make([]Stored, 0, batchEvents)
	}
}

func (b *batcher) send() {
	if len(b.batch) > 0 {
		b.out <- b.batch
		b.batch = nil
	}
}
