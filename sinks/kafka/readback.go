package kafka

import (
	"bytes"
	"context"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"iggybridge/connector"
	"iggybridge/sinks/kafka/internal/wire"
)

// rescanPause is how long a Scan that follows waits before it tries again.
const rescanPause = 500 * time.Millisecond

func messageOf(r wire.Record) connector.Message {
	return connector.Message{Subject: string(r.Key), Body: bytes.Clone(r.Value)}
}

// Offsets implements [connector.FeedReader]. The end is Kafka's last stable offset.
func (e *Events) Offsets(ctx context.Context) (first, end int64, err error) {
	var held wire.Span
	err = e.readers.Use(ctx, func(p *wire.Partition, _ int64) (err error) {
		held, err = p.Span(ctx, settleTime)
		return err
	})
	if wire.IsMissing(err) {
		return 0, 0, nil
	}
	return held.Start, max(held.Start, held.Stable), err
}

// ReadFeed implements [connector.FeedReader], as a read_committed consumer. A range
// is cut off at the topic's end. It fails if the topic drops records that it has yet to visit.
func (e *Events) ReadFeed(ctx context.Context, from, to int64, visit func(offset int64, event []byte) error) error {
	return e.readers.Use(ctx, func(p *wire.Partition, start int64) error {
		end := int64(wire.Endless)
		if to != connector.Follow {
			stable, err := p.Stable(ctx)
			if err != nil {
				return err
			}
			end = min(to, stable)
		}
		return p.Read(ctx, max(from, start), end, func(r wire.Record) error { return visit(r.Offset, r.Value) })
	})
}

// Retention returns how long the existing topic keeps an event. That is zero
// if it is for ever, if the ACLs hide it, or if the topic is missing.
func (e *Events) Retention(ctx context.Context) (time.Duration, error) {
	cluster := wire.NewCluster(e.cfg.client())
	defer cluster.Close()
	if err := cluster.Discover(ctx); err != nil {
		return 0, err
	}
	found, err := cluster.TopicSettings(ctx, e.topic.name)
	if wire.IsMissing(err) {
		return 0, nil
	}
	return found.Retention(), err
}

// Load visits every committed write that the topic still holds, in order.
func (s *State) Load(ctx context.Context, visit func(connector.Message)) error {
	return s.readers.Use(ctx, func(p *wire.Partition, _ int64) error {
		held, err := p.Span(ctx, wire.RetryLimit)
		if err != nil {
			return err
		}
		if err := p.RequireSettled(held); err != nil {
			return err
		}
		return p.Read(ctx, held.Start, held.Stable, func(r wire.Record) error {
			visit(messageOf(r))
			return nil
		})
	})
}

// Scan reads the topic from its start as a read_committed consumer, and sets
// each message's Subject to the key and its Body to the value. It stops at the
// present end or at visit's first error. With follow it goes on, through
// outages, until ctx ends, and then returns nil. It creates nothing.
func (s *sink) Scan(ctx context.Context, follow bool, visit func(connector.Message) error) error {
	if follow {
		return s.follow(ctx, visit)
	}
	return s.readers.Use(ctx, func(p *wire.Partition, _ int64) error {
		held, err := p.Span(ctx, time.Second)
		if err != nil {
			return err
		}
		return p.Read(ctx, held.Start, held.Stable, func(r wire.Record) error { return visit(messageOf(r)) })
	})
}

func (s *sink) follow(ctx context.Context, visit func(connector.Message) error) error {
	var (
		everReached bool
		next        int64
		visitErr    error
	)
	readOn := func(p *wire.Partition, start int64) error {
		if !everReached {
			everReached = true
			next = start
		}
		return p.Read(ctx, next, wire.Endless, func(r wire.Record) error {
			next = r.Offset + 1
			visitErr = visit(messageOf(r))
			return visitErr
		})
	}
	for {
		err := s.readers.Use(ctx, readOn)
		if visitErr != nil {
			return visitErr
		}
		if ctx.Err() != nil {
			return nil
		}
		recordsAreGone := wire.IsMissing(err) || wire.HasCode(err, kafkago.OffsetOutOfRange)
		if !everReached || recordsAreGone || isRefusal(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(rescanPause):
		}
	}
}
