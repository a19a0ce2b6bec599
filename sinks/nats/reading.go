package nats

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// errInterrupted means that a new consumer can carry on from the last message that was read.
var errInterrupted = errors.New("the consumer was interrupted")

// noEnd is a sequence that no stream reaches.
const noEnd = math.MaxUint64

// A reading goes through a range of a stream's sequences, by single requests or with short-lived consumers.
type reading struct {
	sink   *sink
	client *client
	visit  visitor
	// next is where to go on, and end is the first sequence to leave out.
	next, end uint64
	// dueBefore bounds the messages that must still come when a consumer says that it has no more.
	dueBefore uint64
	// follow waits for more, where the reading would end with the last message.
	follow bool
	// ration is set for a read of the feed.
	ration *ration

	// visitErr ends the reading.
	visitErr error
	// consumer is the last that was created, or nil.
	consumer *jetstream.ConsumerInfo
	// onlyConsumerFailed means that its connection was sound, as when it expires during a long visit.
	onlyConsumerFailed bool
}

type visitor func(seq uint64, subject string, header nats.Header, data []byte) error

func (r *reading) isOver() bool { return r.next >= r.end || r.visitErr != nil }

// take moves past a message, and visits it if it is one of those to read.
func (r *reading) take(seq uint64, subject string, header nats.Header, data []byte) {
	r.next = seq + 1
	if seq < r.end && r.sink.names.isMessage(subject) {
		r.visitErr = r.visit(seq, subject, header, data)
	}
}

// getNext asks the leader for the next message, and returns nil if there is none.
func (r *reading) getNext(ctx context.Context) (*stored, error) {
	return r.sink.get(ctx, r.client, lookup{Seq: r.next, NextOn: r.sink.names.wildcard()})
}

// consume reads with one consumer. It returns nil if visit stops it.
func (r *reading) consume(ctx context.Context) error {
	consumer, err := r.createConsumer(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return r.sink.missingError()
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", r.sink.names.title, err)
	}
	r.consumer = consumer
	err = r.pull(ctx, consumer)
	if err == nil {
		return nil
	}

	conn := r.client.connection // nil if a call has failed, and then err says why
	r.onlyConsumerFailed = conn != nil && conn.alive()
	if conn != nil && !r.onlyConsumerFailed {
		err = context.Cause(conn.ctx)
	}
	r.client.disconnect()
	return fmt.Errorf("cannot read %s: %w: %w", r.sink.names.title, errInterrupted, err)
}

func (r *reading) createConsumer(ctx context.Context) (info *jetstream.ConsumerInfo, err error) {
	err = r.client.call(ctx, func(ctx context.Context, c *connection) error {
		consumer, err := c.js.CreateConsumer(ctx, r.sink.names.stream, jetstream.ConsumerConfig{
			FilterSubject:     r.sink.names.wildcard(),
			DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
			OptStartSeq:       r.next,
			AckPolicy:         jetstream.AckNonePolicy,
			MemoryStorage:     true,
			InactiveThreshold: idleLimit,
		})
		if err != nil {
			return err
		}
		info = consumer.CachedInfo()
		return nil
	})
	return info, err
}

// pull does not take the consumer's word that there is no more. A consumer reads
// from one replica, which may lag or be cut off from its cluster, and still answer.
func (r *reading) pull(ctx context.Context, consumer *jetstream.ConsumerInfo) error {
	messages, err := newPuller(r.client.connection, r.sink.apiSubject("CONSUMER.MSG.NEXT")+"."+consumer.Name)
	if err != nil {
		return err
	}
	defer messages.close()

	var delivered uint64
	pending := consumer.NumPending
	quiet := false
	for !r.isOver() {
		expectsMore := !r.follow
		seemsExhausted := quiet || !r.follow && pending == 0
		if seemsExhausted {
			expectsMore, err = r.leaderHasMore(ctx)
			if err != nil {
				return err
			}
			if !expectsMore && !r.follow {
				return nil
			}
		}

		msg, err := messages.next(ctx)
		quiet = errors.Is(err, errQuiet)
		if quiet && expectsMore {
			return errors.New("messages that are due do not come: they were removed, or the replica that serves them lags")
		}
		if quiet {
			continue
		}
		if err != nil {
			return err
		}

		at, err := parsePosition(msg.Reply)
		if err != nil {
			return err
		}
		delivered++
		if at.inConsumer != delivered || at.inStream < r.next {
			return errors.New("a delivery was lost or repeated")
		}
		pending = at.pending
		r.take(at.inStream, msg.Subject, msg.Header, msg.Data)
	}
	return nil
}

func (r *reading) leaderHasMore(ctx context.Context) (bool, error) {
	m, err := r.getNext(ctx)
	return m != nil && m.Seq < r.dueBefore, err
}
