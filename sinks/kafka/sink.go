package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"iggybridge/checkpoint"
	"iggybridge/connector"
)

const (
	checkpointKey = "checkpoint"
	// maxBatch is about as many events as fill the pipeline's largest commit.
	maxBatch = 4096
)

// A sink is what [Events] and [State] share.
type sink struct {
	cfg         *Config
	cluster     *cluster
	messages    ledger
	checkpoints *partition
	coordinator coordinator

	// opened is false until the topics have been found, and after any failure.
	opened bool
	// checkpointsEnd is the offset after this writer's last record among the checkpoints, or zero if it is no writer.
	checkpointsEnd int64
}

func newSink(cfg Config, t topic) sink {
	cfg.Brokers, cfg.Logger = slices.Clone(cfg.Brokers), cmp.Or(cfg.Logger, slog.Default())
	c := newCluster(&cfg)
	messages := newPartition(c, t)
	messages.encoder.codec = codecs[cfg.Compression]
	return sink{
		cfg:         &cfg,
		cluster:     c,
		messages:    ledger{partition: messages},
		checkpoints: newPartition(c, checkpointTopic(t.name)),
		coordinator: coordinator{link: link{cfg: &cfg}, producer: producer{transactionalID: transactionalID(t.name)}},
	}
}

// Close hangs up. Call it once the pipeline has ended.
func (s *sink) Close() {
	s.opened, s.checkpointsEnd = false, 0
	s.cluster.close()
	s.messages.leader.close()
	s.checkpoints.leader.close()
	s.coordinator.close()
}

// closeAfter hangs up after a failure, so that the next call finds the brokers and topics anew.
func (s *sink) closeAfter(err *error) {
	if *err != nil && !tooLarge(*err) {
		s.Close()
	}
}

func tooLarge(err error) bool {
	_, ok := errors.AsType[*connector.TooLargeError](err)
	return ok
}

func (s *sink) open(ctx context.Context, partitions ...*partition) error {
	for _, p := range partitions {
		if err := p.open(ctx); err != nil {
			return err
		}
	}
	s.opened = true
	return nil
}

// Look implements [connector.Destination].
func (s *sink) Look(ctx context.Context) (_ checkpoint.Checkpoint, err error) {
	defer s.closeAfter(&err)
	if !s.opened {
		if err := s.open(ctx, s.messages.partition, s.checkpoints); err != nil {
			return checkpoint.Checkpoint{}, err
		}
	}
	held, err := s.checkpoints.span(ctx, settleTime)
	if err != nil {
		return checkpoint.Checkpoint{}, err
	}
	return lastCheckpoint(ctx, s.checkpoints, held)
}

func lastCheckpoint(ctx context.Context, p *partition, held span) (checkpoint.Checkpoint, error) {
	found, err := p.last(ctx, held.start, held.stable, func(r record) bool { return string(r.key) == checkpointKey })
	if err != nil || found == nil || found.value == nil {
		return checkpoint.Checkpoint{}, err
	}
	c, err := checkpoint.Decode(found.value)
	return c, p.explain("Read", err)
}

// Acquire implements [connector.Destination]. It fences at once.
func (s *sink) Acquire(ctx context.Context) (_ connector.Grant, err error) {
	defer s.closeAfter(&err)
	// A standby may have opened the topics long ago, and Look watches only one of them.
	if err := s.open(ctx, s.messages.partition, s.checkpoints); err != nil {
		return connector.Grant{}, err
	}
	if err := retry(ctx, patience, unsettled, func() error { return s.takeOver(ctx) }); err != nil {
		return connector.Grant{}, err
	}
	grant := connector.Grant{MaxBatch: maxBatch}
	held, err := s.checkpoints.span(ctx, patience)
	if err == nil {
		held.end = max(held.end, s.checkpointsEnd)
		err = s.checkpoints.requireSettled(held)
	}
	if err == nil {
		grant.Checkpoint, err = lastCheckpoint(ctx, s.checkpoints, held)
	}
	if err == nil {
		grant.Lost, err = s.messages.resume(ctx, grant.Checkpoint, s.coordinator.producer)
	}
	return grant, err
}

// takeOver fences, then writes a record and aborts it. Whoever can read past
// that record sees all that earlier writers committed, even after a change of leader.
func (s *sink) takeOver(ctx context.Context) error {
	if err := s.coordinator.fence(ctx, s.cluster); err != nil {
		return err
	}
	s.messages.sequence, s.checkpoints.sequence, s.checkpointsEnd = 0, 0, 0
	// A broker that dies just after a commit can fail to ever mark it in the
	// topics. The abort below then takes that checkpoint, and must take its
	// messages too, or our next commit would release them as repeats.
	held, err := s.messages.span(ctx, settleTime)
	if err != nil {
		return err
	}
	partitions := []*partition{s.checkpoints}
	if held.stable < held.end {
		partitions = append(partitions, s.messages.partition)
	}
	if err := s.coordinator.begin(ctx, partitions...); err != nil {
		return err
	}
	barrier := s.note("barrier", []byte("{}"))
	barrier.send(ctx, nil)
	if err := s.noted(barrier); err != nil {
		return s.coordinator.explain("take over", err)
	}
	return s.coordinator.end(ctx, false)
}

// note returns a record for the checkpoint topic.
func (s *sink) note(key string, value []byte) *parcel {
	return s.checkpoints.wrap(s.coordinator.producer, connector.Message{Subject: key, Body: value})
}

// noted returns the outcome of a note that was sent.
func (s *sink) noted(note *parcel) error {
	err := note.err
	if err == nil && note.base < s.checkpointsEnd {
		err = errRolledBack
	}
	s.checkpointsEnd = note.base + 1
	return s.checkpoints.explain("Write", err)
}

// Commit implements [connector.Destination], as one transaction. It fills in the checkpoint's receipt.
func (s *sink) Commit(ctx context.Context, messages []connector.Message, next checkpoint.Checkpoint) (err error) {
	defer s.closeAfter(&err)
	if s.checkpointsEnd == 0 {
		return fmt.Errorf("commit to topic %s: it has not been acquired", s.messages.name)
	}
	if err := s.messages.admit(ctx, messages); err != nil {
		return err
	}
	partitions := []*partition{s.checkpoints}
	if len(messages) > 0 {
		partitions = append(partitions, s.messages.partition)
	}
	if err := s.coordinator.begin(ctx, partitions...); err != nil {
		return err
	}
	receipt, err := s.write(ctx, messages, next)
	switch {
	case tooLarge(err):
		return cmp.Or(s.coordinator.end(ctx, false), err)
	case err != nil: // the next Acquire aborts the transaction
		return s.coordinator.explain("commit", err)
	}
	if s.messages.receipt = receipt; len(messages) > 0 {
		s.messages.end++ // the transaction's marker
	}
	return s.coordinator.end(ctx, true)
}

// write sends the messages and the checkpoint together. That takes a guess
// at the receipt, and a second checkpoint when the guess was wrong.
func (s *sink) write(ctx context.Context, messages []connector.Message, next checkpoint.Checkpoint) (checkpoint.Receipt, error) {
	next.Receipt = s.messages.expect(messages)
	note := s.note(checkpointKey, next.Encode())
	receipt, err := s.messages.store(ctx, s.coordinator.producer, messages, note)
	if err = cmp.Or(s.noted(note), err); err != nil || receipt == next.Receipt {
		return receipt, err
	}
	next.Receipt = receipt
	note = s.note(checkpointKey, next.Encode())
	note.send(ctx, nil)
	return receipt, s.noted(note)
}

// Open implements [connector.AuditedSink].
func (s *sink) Open(ctx context.Context, saved checkpoint.Checkpoint) (lost bool, err error) {
	defer s.closeAfter(&err)
	if err := s.open(ctx, s.messages.partition); err != nil {
		return false, err
	}
	return s.messages.resume(ctx, saved, anonymous)
}

// Publish implements [connector.Sink], without a transaction. If the topic's
// limit is hidden or was just lowered, the messages before one that is too
// large may have been stored, and are then repeated.
func (s *sink) Publish(ctx context.Context, messages []connector.Message) (err error) {
	defer s.closeAfter(&err)
	if !s.opened {
		return fmt.Errorf("publish to topic %s: it has not been opened", s.messages.name)
	}
	if err := s.messages.admit(ctx, messages); err != nil {
		return err
	}
	receipt, err := s.messages.store(ctx, anonymous, messages, nil)
	if err == nil {
		s.messages.receipt = receipt
	}
	return err
}

// Receipt implements [connector.AuditedSink].
func (s *sink) Receipt() checkpoint.Receipt { return s.messages.receipt }
