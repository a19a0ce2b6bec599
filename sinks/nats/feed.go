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
	// firstSingles is how many events of a range are read one by one before a
	// consumer is thought of. No read of a search takes more.
	firstSingles = 64
	// followersSingles is the same for a read that follows, and so needs a consumer in the end.
	followersSingles = 8
	// shortRange is the most offsets that are not worth a consumer.
	shortRange = 1024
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
		ration: &e.ration,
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
	singles := firstSingles
	if r.follow {
		singles = followersSingles
	}
	done, err := r.readSingly(ctx, singles)
	for err == nil && !done {
		done, err = r.readOn(ctx)
	}
	endedInOrder := err == nil || ctx.Err() != nil
	if r.consumer != nil && !r.follow && endedInOrder {
		r.release(ctx)
	}
	return err
}

// readOn reads a part of what is left, with a consumer if one is called for and can be had.
func (r *reading) readOn(ctx context.Context) (done bool, err error) {
	wanted, err := r.wantsConsumer(ctx)
	if err != nil {
		return false, err
	}
	if !wanted {
		return r.readSingly(ctx, shortRange)
	}

	before := r.next
	err = r.consume(ctx)
	isDenied := errors.Is(err, nats.ErrPermissionViolation) && r.end-r.next <= maxSingles
	isCrowdedOut := isConsumerLimit(err) && !r.follow
	if isDenied || isCrowdedOut {
		return r.readSingly(ctx, maxSingles)
	}
	consumerExpired := errors.Is(err, errInterrupted) && r.onlyConsumerFailed && r.next > before
	if consumerExpired && r.isSameStream(ctx) {
		return false, nil
	}
	return true, err
}

func (r *reading) wantsConsumer(ctx context.Context) (bool, error) {
	if r.follow {
		return true, nil
	}
	if r.end-r.next <= shortRange {
		return false, nil
	}
	return r.hasRoomForConsumer(ctx)
}

// isSameStream reports whether the stream is still that of the last consumer. In a new one, offsets mean other events.
func (r *reading) isSameStream(ctx context.Context) bool {
	info, err := r.sink.describe(ctx, r.client)
	return err == nil && !info.Created.After(r.consumer.Created)
}
