package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"iggybridge/connector"
)

// Scan reads the topic from its start as a read_committed consumer, and sets
// each message's Subject to the key and its Body to the value. It stops at the
// present end or at visit's first error. With follow it goes on, through
// outages, until ctx ends, and then returns nil. It creates nothing.
func (s *sink) Scan(ctx context.Context, follow bool, visit func(connector.Message) error) error {
	p, held, err := s.openReader(ctx, time.Second)
	if err != nil && follow && ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	defer p.leader.close()
	var stopped error
	deliver := func(r record) error {
		stopped = visit(r.message())
		return stopped
	}
	if !follow {
		return p.read(ctx, held.start, held.stable, deliver)
	}

	defer p.cluster.close()
	for next := held.start; ; {
		next, err = p.fetch(ctx, committed, next, math.MaxInt64, visible(deliver))
		switch {
		case err == nil:
			continue
		case stopped != nil, errors.Is(err, connector.ErrRefused):
			return err
		case isAny(err, kafkago.OffsetOutOfRange):
			return fmt.Errorf("topic %s no longer holds offset %d: it expired, or the topic was deleted", p.name, next)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pollMs * time.Millisecond):
		}
		if err := p.locate(ctx); errors.Is(err, connector.ErrRefused) || isAny(err, kafkago.UnknownTopicOrPartition) {
			return err
		}
	}
}

// openReader connects to the messages' leader apart from the writer. The caller closes that link.
func (s *sink) openReader(ctx context.Context, wait time.Duration) (p *partition, held span, err error) {
	p = newPartition(newCluster(s.cfg), s.messages.topic)
	defer p.cluster.close()
	electing := func(err error) bool { return unsettled(err) && !isAny(err, kafkago.UnknownTopicOrPartition) }
	err = retry(ctx, patience, electing, func() (err error) {
		if err = p.locate(ctx); err == nil {
			held, err = p.span(ctx, wait)
		}
		return err
	})
	if err != nil {
		p.leader.close()
	}
	if isAny(err, kafkago.UnknownTopicOrPartition) {
		err = fmt.Errorf("topic %s does not exist: check its name, or run the bridge first", p.name)
	}
	return p, held, err
}
