package nats

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/connector"
	"iggybridge/internal/base/delay"
)

const (
	// maxFruitlessScans is how many consumers in a row may be interrupted before they deliver anything.
	maxFruitlessScans = 3
	// Each fruitless attempt adds scanPause to the wait before the next.
	scanPause        = 200 * time.Millisecond
	longestScanPause = time.Second
)

// Scan reads from the start as a consumer would, on a connection of its own. It
// stops at the present end. If it is to follow, it goes on until ctx ends, and then returns nil.
//
// It leaves out the checkpoint, creates no stream, and returns an error of visit as it is.
func (s *sink) Scan(ctx context.Context, follow bool, visit func(connector.Message) error) error {
	r := reading{sink: s, client: s.client.another(), next: 1, follow: follow}
	defer r.client.disconnect()
	r.visit = func(_ uint64, subject string, header nats.Header, data []byte) error {
		return visit(s.layout.decode(subject, header, data))
	}

	fruitless := 0
	for {
		before := r.next
		err := r.scan(ctx)
		if r.visitErr != nil {
			return r.visitErr
		}
		if follow && ctx.Err() != nil {
			return nil
		}
		if r.next == before {
			fruitless++
		} else {
			fruitless = 0
		}

		mayResume := errors.Is(err, errInterrupted) && fruitless < maxFruitlessScans
		hasBegun := r.consumer != nil
		outlastsOutage := follow && hasBegun && !errors.Is(err, connector.ErrRefused)
		if !mayResume && !outlastsOutage {
			return err
		}
		pause := min(time.Duration(fruitless)*scanPause, longestScanPause)
		delay.Sleep(ctx, pause, nil)
	}
}

// scan reads on with one consumer. In a stream that was made anew, it goes back to the start.
func (r *reading) scan(ctx context.Context) error {
	info, err := r.sink.describe(ctx, r.client)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		r.next = 1
		return r.sink.missingError()
	}
	if err != nil {
		return err
	}
	r.end = info.State.LastSeq + 1
	if madeAnew := r.end < r.next; madeAnew {
		r.next = 1
	}
	if r.follow {
		r.end = noEnd
	}
	r.dueBefore = r.end
	// A key that is written meanwhile moves past the end, so a bucket is read until nothing is left.
	if replacesMessages(&info.Config) {
		r.end = noEnd
	}
	return r.consume(ctx)
}
