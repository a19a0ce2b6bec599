package kafka

import (
	"context"
	"fmt"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/sinks/kafka/internal/wire"
)

// A sink is what [Events] and [State] share: a writer that can also do without transactions, and be read back.
type sink struct {
	// writer is embedded for its methods, and only they change its fields.
	writer
	topic topic
	// readers have connections apart from the writer's.
	readers *wire.Pool
}

func newSink(cfg *Config, t topic) sink {
	w := newWriter(cfg)
	w.messages = &messageLog{partition: newPartition(cfg, w.cluster, t, cfg.compression())}
	return sink{writer: w, topic: t, readers: wire.NewPool(cfg.client(), t.name)}
}

// Close hangs up. Call it once the pipeline has ended.
func (s *sink) Close() {
	s.writer.Close()
	s.readers.Close()
}

// Open implements [connector.AuditedSink].
func (s *sink) Open(ctx context.Context, saved checkpoint.Checkpoint) (lost bool, err error) {
	defer s.closeOnFailure(&err)
	if err := s.open(ctx, s.messages.partition); err != nil {
		return false, err
	}
	return s.messages.resume(ctx, saved, wire.Anonymous)
}

// Limits implements [connector.LimitedSink].
func (s *sink) Limits() connector.Limits {
	limits := connector.Limits{MaxBatch: maxCommit}
	if s.topic.holdsEvents {
		limits.Retention = s.messages.partition.retention
	}
	return limits
}

// Publish implements [connector.Sink], without a transaction. If the topic's
// limit is hidden or was just lowered, the messages before one that is too
// large may have been stored, and are then repeated.
func (s *sink) Publish(ctx context.Context, messages []connector.Message) (err error) {
	defer s.closeOnFailure(&err)
	if !s.opened {
		return fmt.Errorf("publish to topic %s: it has not been opened", s.topic.name)
	}
	return s.messages.publish(ctx, messages)
}

// Receipt implements [connector.AuditedSink].
func (s *sink) Receipt() checkpoint.Receipt { return s.messages.receipt }
