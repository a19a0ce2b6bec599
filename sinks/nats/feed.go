package nats

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/connector"
)

const (
	// firstSingles is how many events are read one by one before a consumer is created.
	// A search needs no more at each step, and so does not use up the account's consumers.
	firstSingles = 8
	// maxSingles is the longest range that is read one by one for a user who may
	// not create consumers. It covers what a writer reads back after a loss.
	maxSingles = 10_000
)

// Offsets implements [connector.FeedReader]. An offset is a stream sequence.
func (e *Events) Offsets(ctx context.Context) (first, end int64, err error) {
	info, err := e.describeAsReader(ctx)
	if info == nil {
		return 0, 0, err
	}
	return int64(max(info.State.FirstSeq, 1)), int64(info.State.LastSeq + 1), nil
}

// Retention returns how long the existing stream keeps an event: zero for ever, or if there is no stream.
func (e *Events) Retention(ctx context.Context) (time.Duration, error) {
	info, err := e.describeAsReader(ctx)
	if info == nil {
		return 0, err
	}
	return info.Config.MaxAge, nil
}

func (e *Events) describeAsReader(ctx context.Context) (*jetstream.StreamInfo, error) {
	via := e.readers.take()
	defer e.readers.put(via)
	return e.describeIfAny(ctx, via)
}

// ReadFeed implements [connector.FeedReader]. A range that reaches past the
// stream's end stops there. When ctx ends, it returns the context's error.
func (e *Events) ReadFeed(ctx context.Context, from, to int64, visit func(offset int64, event []byte) error) error {
	via := e.readers.take()
	defer e.readers.put(via)
	r := reading{
		sink:   e.sink,
		client: via,
		visit:  func(seq uint64, _ string, _ nats.Header, data []byte) error { return visit(int64(seq), data) },
		next:   uint64(max(from, 1)),
		end:    uint64(max(to, 0)),
		follow: to == connector.Follow,
	}
	if r.follow {
		r.end = noEnd
	}
	r.dueBefore = r.end

	err := r.readFeed(ctx)
	if err == nil {
		return r.visitErr
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (r *reading) readFeed(ctx context.Context) error {
	done, err := r.readSingly(ctx, firstSingles)
	for err == nil && !done {
		before := r.next
		err = r.consume(ctx)
		if errors.Is(err, nats.ErrPermissionViolation) && r.end-r.next <= maxSingles {
			done, err = r.readSingly(ctx, maxSingles)
			continue
		}
		consumerExpired := errors.Is(err, errInterrupted) && r.onlyConsumerFailed && r.next > before
		if !consumerExpired || !r.isSameStream(ctx) {
			return err
		}
		err = nil
	}
	return err
}

// isSameStream reports whether the stream is still that of the last consumer. In a new one, offsets mean other events.
func (r *reading) isSameStream(ctx context.Context) bool {
	info, err := r.sink.describe(ctx, r.client)
	return err == nil && !info.Created.After(r.consumerCreated)
}
