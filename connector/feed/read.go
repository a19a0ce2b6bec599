package feed

import (
	"context"
	"strconv"

	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/internal/base/rawjson"
)

// A Stored is an event and its offset. The zero value stands for none.
type Stored struct {
	event.Event
	Offset int64
}

func (s Stored) exists() bool { return s.Epoch != "" }

// count returns how many events its epoch has had with s.
func (s Stored) count() uint64 {
	if s.Kind() == event.KindHeartbeat {
		return s.number("last_seq")
	}
	return s.Seq
}

// predecessors returns how many events of its epoch came before s, at least.
func (s Stored) predecessors() int64 {
	count := s.count()
	if s.Seq > 0 {
		count--
	}
	return int64(min(count, uint64(s.Offset)))
}

func (s Stored) op() uint64 { return s.number("op") }

func (s Stored) number(field string) uint64 {
	n, _ := strconv.ParseUint(string(rawjson.Get(s.Data, field)), 10, 64) // what is no number counts as zero
	return n
}

// Read visits the events of a range. It leaves out the messages that are no events.
func Read(ctx context.Context, feed connector.FeedReader, from, to int64, visit func(Stored) error) error {
	return feed.ReadFeed(ctx, from, to, func(offset int64, message []byte) error {
		if e, err := event.Decode(message); err == nil {
			return visit(Stored{e, offset})
		}
		return nil
	})
}

// readOwn is like [Read], and also leaves out the events of routes.
func readOwn(ctx context.Context, feed connector.FeedReader, from, to int64, visit func(Stored) error) error {
	if from >= to {
		return nil
	}
	return Read(ctx, feed, from, to, func(s Stored) error {
		if s.OfRoute() {
			return nil
		}
		return visit(s)
	})
}

// OfSource returns a feed without the events of other sources.
func OfSource(feed connector.FeedReader, source string) connector.FeedReader {
	return oneSource{feed, source}
}

type oneSource struct {
	connector.FeedReader
	source string
}

func (f oneSource) ReadFeed(ctx context.Context, from, to int64, visit func(int64, []byte) error) error {
	return f.FeedReader.ReadFeed(ctx, from, to, func(offset int64, message []byte) error {
		if string(rawjson.Unquote(rawjson.Get(message, "source"))) != f.source {
			return nil
		}
		return visit(offset, message)
	})
}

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
	b.batch, b.bytes = append(b.batch, e), b.bytes+len(e.Data)
	if b.full = len(b.batch) == batchEvents || b.bytes >= batchBytes; b.full || b.follows {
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
	if b.bytes = 0; !b.follows {
		b.batch = make([]Stored, 0, batchEvents)
	}
}

func (b *batcher) send() {
	if len(b.batch) > 0 {
		b.out <- b.batch
		b.batch = nil
	}
}
