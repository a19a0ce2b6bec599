package nats

import (
	"context"
	"hash/crc32"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/checkpoint"
	"iggybridge/connector"
)

// Open implements [connector.AuditedSink].
func (s *sink) Open(ctx context.Context, saved checkpoint.Checkpoint) (lost bool, err error) {
	if err := s.prepare(ctx, fileMode); err != nil {
		return false, err
	}
	s.receipt = saved.Receipt
	if !saved.Exists() {
		return s.hasHeldMessages(ctx)
	}
	lost, err = s.receiptLost(ctx)
	if err == nil && !lost {
		lost, err = s.usedWithoutFile(ctx)
	}
	if lost {
		s.receipt = checkpoint.Receipt{}
	}
	return lost, err
}

// Publish implements [connector.AuditedSink].
func (s *sink) Publish(ctx context.Context, messages []connector.Message) error {
	if err := s.vetMessages(messages); err != nil {
		return err
	}
	lost, err := s.receiptLost(ctx)
	if err != nil {
		return err
	}
	if lost {
		return s.lossError()
	}
	if len(messages) == 0 {
		return nil
	}

	encode := func(i int, to *outgoing) {
		to.reset(messages[i].Body)
		s.layout.encode(&messages[i], to, fileMode)
	}
	b := newBatch(messages, encode)
	if s.info.Config.AllowAtomicPublish && s.client.connection.atLeast(firstWithSoundBatches) {
		b.makeAtomic()
	}
	ack, err := s.send(ctx, b)
	if hasCode(err, codeBatchDuplicate, codeBatchTooLarge, codeBatchHeader) {
		// Nothing was stored. One by one, the server drops only the repeats.
		b = newBatch(messages, encode)
		ack, err = s.send(ctx, b)
	}
	if err != nil {
		return err
	}
	last := &b.at(b.count - 1).msg
	s.receipt = receiptFor(ack.Sequence, last.Header, last.Data)
	return nil
}

// Limits implements [connector.LimitedSink]. Its timeout is long, since Publish gives up by itself when nothing moves.
func (s *sink) Limits() connector.Limits {
	limits := connector.Limits{MaxBatch: s.maxBatch, Timeout: time.Hour}
	if s.info != nil {
		limits.Retention = s.info.Config.MaxAge
	}
	return limits
}

// Receipt implements [connector.AuditedSink].
func (s *sink) Receipt() checkpoint.Receipt { return s.receipt }

// receiptFor prefers the id to the data, since the server keeps the first of two messages that share one.
func receiptFor(seq uint64, header nats.Header, data []byte) checkpoint.Receipt {
	if id := header.Get(jetstream.MsgIDHeader); id != "" {
		data = []byte(id)
	}
	return checkpoint.Receipt{End: int64(seq) + 1, CRC: crc32.ChecksumIEEE(data)}
}
