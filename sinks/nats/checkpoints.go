package nats

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/checkpoint"
	"iggybridge/connector"
)

// Checkpoints keeps the checkpoint and the lease of something that delivers
// elsewhere, such as a webhook, as the only message of a stream. It is a
// [connector.Destination] for commits with no messages.
type Checkpoints struct{ sink *sink }

// NewCheckpoints checks cfg, whose Stream names the stream. It does not connect.
func NewCheckpoints(cfg Config) (*Checkpoints, error) {
	s, err := newSink(cfg)
	if err != nil {
		return nil, err
	}
	s.names = streamNames(s.cfg.Stream, "")
	s.layout = checkpointLayout{subject: s.names.checkpoint, maxBytes: min(cfg.MaxBytes, checkpointBytes)}
	return &Checkpoints{s}, nil
}

// Look implements [connector.Destination].
func (c *Checkpoints) Look(ctx context.Context) (checkpoint.Checkpoint, error) {
	return c.sink.Look(ctx)
}

// Acquire implements [connector.Destination]. Its grant is Lost if a checkpoint was removed.
func (c *Checkpoints) Acquire(ctx context.Context) (connector.Grant, error) {
	return c.sink.Acquire(ctx)
}

// Commit implements [connector.Destination].
func (c *Checkpoints) Commit(ctx context.Context, messages []connector.Message, next checkpoint.Checkpoint) error {
	return c.sink.Commit(ctx, messages, next)
}

// Check is like that of [Events].
func (c *Checkpoints) Check(ctx context.Context, brokerCheckpoint bool, report func(what string, err error)) {
	c.sink.Check(ctx, brokerCheckpoint, report)
}

// ReadCheckpoint is like that of [Events].
func (c *Checkpoints) ReadCheckpoint(ctx context.Context) (checkpoint.Checkpoint, error) {
	return c.sink.ReadCheckpoint(ctx)
}

// RemoveCheckpoint is like that of [Events].
func (c *Checkpoints) RemoveCheckpoint(ctx context.Context) error {
	return c.sink.RemoveCheckpoint(ctx)
}

// Close drops the connection.
func (c *Checkpoints) Close() { c.sink.Close() }

// checkpointBytes is the size of a stream for one checkpoint, where the account demands a size.
const checkpointBytes = 1 << 20

// checkpointLayout is the [layout] of [Checkpoints].
type checkpointLayout struct {
	subject  string
	maxBytes int64
}

func (c checkpointLayout) blueprint() jetstream.StreamConfig {
	return jetstream.StreamConfig{Description: "A checkpoint of iggybridge", Subjects: []string{c.subject}, MaxBytes: c.maxBytes}
}

func (checkpointLayout) misfit(*jetstream.StreamConfig, mode) string { return "" }
func (checkpointLayout) takes(*connector.Message) bool               { return false }
func (checkpointLayout) encode(*connector.Message, *outgoing, mode)  {}

func (checkpointLayout) decode(string, nats.Header, []byte) connector.Message {
	return connector.Message{}
}
