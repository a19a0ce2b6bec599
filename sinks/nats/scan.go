package nats

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/connector"
)

// errInterrupted means that a new consumer can carry on from the last message that was read.
var errInterrupted = errors.New("the consumer was interrupted")

// Scan reads as a consumer would, on a connection of its own: from the start to
// the present end or, to follow, until ctx ends, and then it returns nil. It
// leaves out the checkpoint, creates no stream, and returns an error of visit as it is.
func (s *sink) Scan(ctx context.Context, follow bool, visit func(connector.Message) error) error {
	sc := scanner{sink: s, own: s.link.another(), follow: follow, visit: visit}
	defer sc.own.hangUp()
	for fruitless := 0; ; {
		before := sc.last
		err := sc.pass(ctx)
		if fruitless++; sc.last != before {
			fruitless = 0
		}
		// A follower that has begun outlasts an outage.
		again := errors.Is(err, errInterrupted) && fruitless < 3 || follow && sc.begun && !errors.Is(err, connector.ErrRefused)
		switch {
		case sc.stopped != nil:
			return sc.stopped
		case follow && ctx.Err() != nil:
			return nil
		case !again:
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Duration(min(fruitless, 5)) * 200 * time.Millisecond):
		}
	}
}

type scanner struct {
	sink   *sink
	own    *link
	follow bool
	visit  func(connector.Message) error

	begun   bool
	last    uint64 // the sequence of the last message that was read
	stopped error  // what visit returned
}

// pass reads with one short-lived consumer.
func (sc *scanner) pass(ctx context.Context) error {
	info, err := sc.sink.describe(ctx, sc.own)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		sc.last = 0
		return fmt.Errorf("%s does not exist: the bridge creates it when it first runs", sc.sink.title)
	} else if err != nil {
		return err
	}
	if info.State.LastSeq < sc.last {
		sc.last = 0 // it is a new stream
	}
	var consumer jetstream.Consumer
	err = sc.own.call(ctx, func(ctx context.Context, c *session) (err error) {
		consumer, err = c.js.CreateConsumer(ctx, sc.sink.stream, jetstream.ConsumerConfig{
			FilterSubject: sc.sink.prefix + ">",
			DeliverPolicy: jetstream.DeliverByStartSequencePolicy,
			OptStartSeq:   sc.last + 1,
			AckPolicy:     jetstream.AckNonePolicy,
			// In a cluster, a consumer on a single node may sit on a replica that lags.
			Replicas:          info.Config.Replicas,
			MemoryStorage:     true,
			InactiveThreshold: 2 * callTimeout,
		})
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", sc.sink.title, err)
	}
	sc.begun = true
	if !sc.follow && consumer.CachedInfo().NumPending == 0 {
		return nil
	}
	if err = sc.consume(ctx, consumer, info); err == nil {
		return nil
	}
	defer sc.own.hangUp()
	if why := context.Cause(sc.own.session.ctx); why != nil {
		err = why
	}
	return fmt.Errorf("cannot read %s: %w: %w", sc.sink.title, errInterrupted, err)
}

func (sc *scanner) consume(ctx context.Context, consumer jetstream.Consumer, info *jetstream.StreamInfo) error {
	messages, err := consumer.Messages(jetstream.PullMaxMessages(500), jetstream.PullExpiry(callTimeout), jetstream.PullHeartbeat(callTimeout/2))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	defer context.AfterFunc(sc.own.session.ctx, messages.Stop)()
	var patience []jetstream.NextOpt
	if !sc.follow {
		patience = append(patience, jetstream.NextMaxWait(callTimeout))
	}
	// A key that is written meanwhile moves past the end, so a bucket is read until nothing is left.
	bounded := info.Config.MaxMsgsPerSubject <= 0
	for delivered := uint64(1); ; delivered++ {
		msg, err := messages.Next(patience...)
		if err != nil {
			return err
		}
		meta, err := msg.Metadata()
		if err != nil {
			return err
		} else if meta.Sequence.Consumer != delivered || meta.Sequence.Stream <= sc.last {
			return errors.New("a delivery was lost or repeated")
		}
		if sc.last = meta.Sequence.Stream; msg.Subject() != sc.sink.checkpoint {
			if sc.stopped = sc.visit(sc.sink.layout.decode(msg.Subject(), msg.Headers(), msg.Data())); sc.stopped != nil {
				return nil
			}
		}
		if !sc.follow && (meta.NumPending == 0 || bounded && sc.last >= info.State.LastSeq) {
			return nil
		}
	}
}
