package kafka

import (
	"context"
	"fmt"

	"iggybridge/checkpoint"
	"iggybridge/connector/signature"
	"iggybridge/sinks/internal/seal"
	"iggybridge/sinks/kafka/internal/wire"
)

const checkpointKey = "checkpoint"

// A checkpointLog is the topic that holds the checkpoint, as the last value of its key.
type checkpointLog struct {
	partition *partition
	// keys is nil unless checkpoints are signed.
	keys *signature.Keyring
	// end is the offset after this writer's last record, or zero before it has taken over.
	end int64
}

func newCheckpointLog(cfg *Config, cluster *wire.Cluster) *checkpointLog {
	return &checkpointLog{partition: newPartition(cfg, cluster, checkpointTopic(cfg.Topic), uncompressed), keys: cfg.Keys}
}

// current returns the last committed checkpoint, or the zero one. An open transaction does not hold it up for long.
func (l *checkpointLog) current(ctx context.Context) (checkpoint.Checkpoint, error) {
	held, err := l.partition.wire.Span(ctx, settleTime)
	if err != nil {
		return checkpoint.Checkpoint{}, err
	}
	return l.lastIn(ctx, held)
}

func (l *checkpointLog) lastIn(ctx context.Context, held wire.Span) (checkpoint.Checkpoint, error) {
	isCheckpoint := func(r wire.Record) bool { return string(r.Key) == checkpointKey }
	found, err := l.partition.wire.Last(ctx, held.Start, held.Stable, isCheckpoint)
	if err != nil {
		return checkpoint.Checkpoint{}, err
	}
	if found == nil || found.Value == nil { // never written, or removed
		return checkpoint.Checkpoint{}, nil
	}
	saved, err := seal.Open(l.keys, l.place(), found.Value, found.Header(seal.Header))
	if err != nil {
		return saved, fmt.Errorf("read topic %s: %w", l.partition.topic.name, err)
	}
	return saved, nil
}

// awaitSettled waits until all that this writer wrote can be read.
func (l *checkpointLog) awaitSettled(ctx context.Context) (wire.Span, error) {
	held, err := l.partition.wire.Span(ctx, wire.RetryLimit)
	if err != nil {
		return held, err
	}
	held.End = max(held.End, l.end)
	return held, l.partition.wire.RequireSettled(held)
}

// write adds a record to the open transaction.
func (l *checkpointLog) write(ctx context.Context, by wire.Producer, key string, value []byte) error {
	record := l.newRecord(by, key, value)
	record.Send(ctx)
	return l.confirm(record)
}

func (l *checkpointLog) newRecord(by wire.Producer, key string, value []byte) *wire.Batch {
	record := wire.One(key, value)
	isCheckpoint := key == checkpointKey && value != nil
	if l.keys == nil || !isCheckpoint {
		return l.partition.wire.NewBatch(by, record)
	}
	return l.partition.wire.NewBatchWith(by, record, wire.Header{Name: seal.Header, Value: l.keys.SignCheckpoint(l.place(), value)})
}

// place is what a checkpoint's signature covers besides its value.
func (l *checkpointLog) place() string { return "kafka " + l.partition.topic.name }

// confirm returns the outcome of a record that was sent.
func (l *checkpointLog) confirm(record *wire.Batch) error {
	offset, err := record.Outcome()
	if err == nil && offset < l.end {
		err = l.partition.rolledBack()
	}
	l.end = offset + 1
	return err
}

// ReadCheckpoint returns the checkpoint in the broker, or the zero one. It creates nothing.
func (w *writer) ReadCheckpoint(ctx context.Context) (checkpoint.Checkpoint, error) {
	cluster := wire.NewCluster(w.cfg.client())
	defer cluster.Close()
	checkpoints := newCheckpointLog(w.cfg, cluster)
	defer checkpoints.partition.wire.Close()

	_, err := checkpoints.partition.wire.Find(ctx)
	if wire.IsMissing(err) {
		return checkpoint.Checkpoint{}, nil
	}
	if err != nil {
		return checkpoint.Checkpoint{}, err
	}
	return checkpoints.current(ctx)
}

// RemoveCheckpoint removes the checkpoint in the broker, a damaged one too. It
// fences whichever bridge holds it, and creates nothing.
func (w *writer) RemoveCheckpoint(ctx context.Context) error {
	remover := newWriter(w.cfg)
	defer remover.Close()

	_, err := remover.checkpoints.partition.wire.Find(ctx)
	if wire.IsMissing(err) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := remover.takeOver(ctx); err != nil {
		return err
	}
	var tombstone []byte
	if err := remover.commitCheckpoint(ctx, tombstone); err != nil {
		return err
	}
	_, err = remover.checkpoints.awaitSettled(ctx)
	return err
}
