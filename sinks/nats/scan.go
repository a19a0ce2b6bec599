package nats

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/connector"
	"iggybridge/internal/base/delay"
)

// Scan reads as a consumer would, on a connection of its own: from the start to
// the present end or, to follow, until ctx ends, and then it returns nil. It
// leaves out the checkpoint, creates no stream, and returns an error of visit as it is.
func (s *sink) Scan(ctx context.Context, follow bool, visit func(connector.Message) error) error {
	r := reading{sink: s, client: s.client.another(), next: 1, follow: follow, visit: func(_ uint64, m *nats.Msg) error {
		return visit(s.layout.decode(m.Subject, m.Header, m.Data))
	}}
	defer r.client.disconnect()
	for fruitless := 0; ; {
		before := r.next
		err := r.scan(ctx)
		if fruitless++; r.next != before {
			fruitless = 0
		}
		// A follower that has begun outlasts an outage.
		again := errors.Is(err, errInterrupted) && fruitless < 3 || follow && !r.begun.IsZero() && !errors.Is(err, connector.ErrRefused)
		switch {
		case r.stopped != nil:
			return r.stopped
		case follow && ctx.Err() != nil:
			return nil
		case !again:
			return err
		}
		delay.Sleep(ctx, time.Duration(min(fruitless, 5))*200*time.Millisecond, nil)
	}
}

// scan goes on to the stream's present end, or from the start if it is a new stream.
func (r *reading) scan(ctx context.Context) error {
	info, err := r.sink.describe(ctx, r.client)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		r.next = 1
		return r.sink.missing()
	} else if err != nil {
		return err
	}
	if r.end = info.State.LastSeq + 1; r.end < r.next {
		r.next = 1
	}
	if r.follow {
		r.end = math.MaxUint64
	}
	// A key that is written meanwhile moves past the end, so a bucket is read until nothing is left.
	if r.due = r.end; info.Config.MaxMsgsPerSubject > 0 {
		r.end = math.MaxUint64
	}
	return r.consume(ctx)
}

func (s *sink) missing() error {
	return fmt.Errorf("%s does not exist: the bridge creates it when it first runs", s.title)
}
