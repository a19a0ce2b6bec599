package kafka

import (
	"context"
	"errors"
	"fmt"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/sinks/kafka/internal/wire"
)

// maxCommit is about as many events as fill the pipeline's largest commit.
const maxCommit = 4096

// A writer commits messages and a checkpoint in one transaction.
type writer struct {
	cfg         *Config
	cluster     *wire.Cluster
	coordinator *wire.Coordinator
	checkpoints *checkpointLog
	// messages is nil where only a checkpoint is kept.
	messages *messageLog

	// opened is false until the topics have been found, and after any failure.
	opened bool
}

// newWriter returns one that keeps only a checkpoint.
func newWriter(cfg *Config) writer {
	client := cfg.client()
	cluster := wire.NewCluster(client)
	return writer{
		cfg:         cfg,
		cluster:     cluster,
		coordinator: wire.NewCoordinator(client, cfg.transactionalID()),
		checkpoints: newCheckpointLog(cfg, cluster),
	}
}

// partitions are those that w writes to, the checkpoints last.
func (w *writer) partitions() []*partition {
	if w.messages == nil {
		return []*partition{w.checkpoints.partition}
	}
	return []*partition{w.messages.partition, w.checkpoints.partition}
}

// Close hangs up. Call it once the pipeline has ended.
func (w *writer) Close() {
	w.opened = false
	w.checkpoints.end = 0
	w.cluster.Close()
	w.coordinator.Close()
	for _, p := range w.partitions() {
		p.wire.Close()
	}
}

// closeOnFailure has the next call find the brokers and topics anew.
func (w *writer) closeOnFailure(err *error) {
	if *err == nil {
		return
	}
	_, throttled := errors.AsType[*connector.BusyError](*err)
	if throttled || isTooLarge(*err) { // the brokers are well
		return
	}
	w.Close()
	w.cluster.TurnToAnother()
}

func isTooLarge(err error) bool {
	_, ok := errors.AsType[*connector.TooLargeError](err)
	return ok
}

func (w *writer) open(ctx context.Context, partitions ...*partition) error {
	for _, p := range partitions {
		if err := p.open(ctx); err != nil {
			return err
		}
	}
	w.opened = true
	return nil
}

// Look implements [connector.Destination].
func (w *writer) Look(ctx context.Context) (_ checkpoint.Checkpoint, err error) {
	defer w.closeOnFailure(&err)
	if !w.opened {
		if err := w.open(ctx, w.partitions()...); err != nil {
			return checkpoint.Checkpoint{}, err
		}
	}
	return w.checkpoints.current(ctx)
}

// Acquire implements [connector.Destination]. It fences at once.
func (w *writer) Acquire(ctx context.Context) (_ connector.Grant, err error) {
	defer w.closeOnFailure(&err)
	// A standby may have opened the topics long ago, and Look watches only one of them.
	if err := w.open(ctx, w.partitions()...); err != nil {
		return connector.Grant{}, err
	}
	if err := w.takeOver(ctx); err != nil {
		return connector.Grant{}, err
	}
	held, err := w.checkpoints.awaitSettled(ctx)
	if err != nil {
		return connector.Grant{}, err
	}
	saved, err := w.checkpoints.lastIn(ctx, held)
	if err != nil {
		return connector.Grant{}, err
	}
	grant := connector.Grant{Checkpoint: saved, MaxBatch: maxCommit}
	if w.messages != nil {
		grant.Lost, err = w.messages.resume(ctx, saved, w.coordinator.Producer())
	}
	return grant, err
}

// takeOver fences, then writes a barrier and aborts it. Whoever can read past the
// barrier sees all that earlier writers committed, even after a change of leader.
func (w *writer) takeOver(ctx context.Context) error {
	return wire.Retry(ctx, wire.RetryLimit, wire.IsUnsettled, func() error { return w.takeOverOnce(ctx) })
}

func (w *writer) takeOverOnce(ctx context.Context) error {
	if err := w.coordinator.Fence(ctx, w.cluster); err != nil {
		return err
	}
	w.checkpoints.end = 0
	for _, p := range w.partitions() {
		p.wire.ResetSequence()
	}
	if err := w.beginBarrier(ctx); err != nil {
		return err
	}
	if err := w.checkpoints.write(ctx, w.coordinator.Producer(), "barrier", []byte("{}")); err != nil {
		return w.coordinator.Diagnose("take over", err)
	}
	return w.coordinator.Abort(ctx)
}

// beginBarrier includes the messages' topic if a transaction is still open there.
//
// A broker that dies just after a commit can fail to ever mark it in the topics.
// The barrier's abort then takes that checkpoint. It must take its messages
// too, or our next commit would release them as repeats.
func (w *writer) beginBarrier(ctx context.Context) error {
	if w.messages == nil {
		return w.beginCheckpointOnly(ctx)
	}
	held, err := w.messages.partition.wire.Span(ctx, settleTime)
	if err != nil {
		return err
	}
	if held.Settled() {
		return w.beginCheckpointOnly(ctx)
	}
	return w.beginWithMessages(ctx)
}

func (w *writer) beginCheckpointOnly(ctx context.Context) error {
	return w.coordinator.Begin(ctx, w.checkpoints.partition.wire)
}

func (w *writer) beginWithMessages(ctx context.Context) error {
	return w.coordinator.Begin(ctx, w.messages.partition.wire, w.checkpoints.partition.wire)
}

// Commit implements [connector.Destination], as one transaction. It fills in the checkpoint's receipt.
func (w *writer) Commit(ctx context.Context, messages []connector.Message, next checkpoint.Checkpoint) (err error) {
	defer w.closeOnFailure(&err)
	if acquired := w.checkpoints.end != 0; !acquired {
		return fmt.Errorf("commit to topic %s: it has not been acquired", w.cfg.Topic)
	}
	if w.messages != nil {
		return w.commitMessages(ctx, messages, next)
	}
	if len(messages) > 0 {
		return connector.Stop("topic %s keeps only a checkpoint, but was given messages", w.checkpoints.partition.topic.name)
	}
	return w.commitCheckpoint(ctx, next.Encode())
}

// commitCheckpoint is a transaction with nothing else in it.
func (w *writer) commitCheckpoint(ctx context.Context, value []byte) error {
	if err := w.beginCheckpointOnly(ctx); err != nil {
		return err
	}
	if err := w.checkpoints.write(ctx, w.coordinator.Producer(), checkpointKey, value); err != nil {
		return w.coordinator.Diagnose("commit", err)
	}
	return w.coordinator.Commit(ctx)
}

func (w *writer) commitMessages(ctx context.Context, messages []connector.Message, next checkpoint.Checkpoint) error {
	if err := w.messages.partition.admit(ctx, messages); err != nil {
		return err
	}
	begin := w.beginWithMessages
	if len(messages) == 0 {
		begin = w.beginCheckpointOnly
	}
	if err := begin(ctx); err != nil {
		return err
	}

	receipt, err := w.write(ctx, messages, next)
	if isTooLarge(err) {
		if abortErr := w.coordinator.Abort(ctx); abortErr != nil {
			return abortErr
		}
		return err
	}
	if err != nil { // the next Acquire aborts the transaction
		return w.coordinator.Diagnose("commit", err)
	}
	w.messages.receipt = receipt
	if len(messages) > 0 {
		w.messages.end++ // the transaction's marker
	}
	return w.coordinator.Commit(ctx)
}

// write sends the messages and the checkpoint together. That takes a guess
// at the receipt, and a second checkpoint when the guess was wrong.
func (w *writer) write(ctx context.Context, messages []connector.Message, next checkpoint.Checkpoint) (checkpoint.Receipt, error) {
	producer := w.coordinator.Producer()
	next.Receipt = w.messages.expect(messages)
	guess := w.checkpoints.newRecord(producer, checkpointKey, next.Encode())
	receipt, storeErr := w.messages.store(ctx, producer, messages, guess)
	if err := w.checkpoints.confirm(guess); err != nil {
		return checkpoint.Receipt{}, err
	}
	if storeErr != nil {
		return checkpoint.Receipt{}, storeErr
	}
	if receipt == next.Receipt {
		return receipt, nil
	}
	next.Receipt = receipt
	return receipt, w.checkpoints.write(ctx, producer, checkpointKey, next.Encode())
}
