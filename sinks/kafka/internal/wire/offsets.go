package wire

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/segmentio/kafka-go/protocol/listoffsets"
)

// An Isolation says how much of a partition a reader gets.
type Isolation int8

// Kafka's isolation levels.
const (
	// ReadUncommitted takes every record for committed.
	ReadUncommitted Isolation = iota
	// ReadCommitted stops before the first open transaction, and hides aborted ones.
	ReadCommitted
)

// Kafka's names for the ends of a partition.
const (
	latest   = -1
	earliest = -2
)

// Start returns the first offset that the partition holds.
func (p *Partition) Start(ctx context.Context) (int64, error) {
	return p.offset(ctx, earliest, ReadUncommitted)
}

// Stable returns the offset at which the first open transaction begins, or else the end.
func (p *Partition) Stable(ctx context.Context) (int64, error) {
	return p.offset(ctx, latest, ReadCommitted)
}

// End returns the offset that the next record will get.
func (p *Partition) End(ctx context.Context) (int64, error) {
	return p.offset(ctx, latest, ReadUncommitted)
}

func (p *Partition) offset(ctx context.Context, which int64, isolation Isolation) (int64, error) {
	answer, err := call[*listoffsets.Response](ctx, &p.leader, &listoffsets.Request{
		ReplicaID:      -1,
		IsolationLevel: int8(isolation),
		Topics: []listoffsets.RequestTopic{{
			Topic:      p.topic,
			Partitions: []listoffsets.RequestPartition{{CurrentLeaderEpoch: -1, Timestamp: which}},
		}},
	})
	if err != nil {
		return 0, p.topicError(describe, err)
	}
	if len(answer.Topics) != 1 || len(answer.Topics[0].Partitions) != 1 {
		return 0, p.topicError(describe, errMalformed)
	}
	found := answer.Topics[0].Partitions[0]
	return found.Offset, p.topicError(describe, errorOf(found.ErrorCode))
}

// A Span is the offsets that a partition holds. Those from Stable on await the end of a transaction.
type Span struct{ Start, Stable, End int64 }

// Settled reports whether no transaction is open within s.
func (s Span) Settled() bool { return s.Stable >= s.End }

var errOpenTransaction = errors.New("a transaction is still open")

// Span gives an open transaction up to wait to end, because Kafka acknowledges a commit
// a little before its records become readable. One that stays open is no error.
func (p *Partition) Span(ctx context.Context, wait time.Duration) (s Span, err error) {
	s.End, err = p.End(ctx)
	if err != nil {
		return s, err
	}
	isOpen := func(err error) bool { return errors.Is(err, errOpenTransaction) }
	err = Retry(ctx, wait, isOpen, func() (err error) {
		s.Stable, err = p.Stable(ctx)
		if err != nil {
			return err
		}
		return p.RequireSettled(s)
	})
	if err != nil && !isOpen(err) {
		return s, err
	}
	s.Start, err = p.Start(ctx)
	return s, err
}

// RequireSettled fails if a transaction is open within s.
func (p *Partition) RequireSettled(s Span) error {
	if !s.Settled() {
		return fmt.Errorf("%w at offset %d of topic %s", errOpenTransaction, s.Stable, p.topic)
	}
	return nil
}
