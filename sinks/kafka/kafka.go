// Package kafka delivers the feed, or the current state, to partition 0 of a Kafka topic.
//
// [Events] and [State] each work in one of two ways. Given to a pipeline as a
// [connector.Destination], they commit messages and checkpoint in one
// transaction, and a read_committed consumer sees every message once. Given to
// [connector.AtLeastOnce], they need neither transactions nor a checkpoint topic.
//
// The methods of those two interfaces, and Close, are for one goroutine. The
// others have connections of their own, and may be called at any time.
package kafka

import (
	"cmp"
	"context"

	"iggybridge/connector"
)

// Events is the sink of the feed, or of a route. A record's key is the event's subject, or its type where it has none.
type Events struct{ sink }

// State is the sink of the current state: a compacted topic with a key for each entity.
type State struct{ sink }

// Checkpoints keeps only a checkpoint and its lease, for events that go
// elsewhere. Its commits must have no messages.
type Checkpoints struct{ writer }

var (
	_ connector.Destination = (*Events)(nil)
	_ connector.AuditedSink = (*Events)(nil)
	_ connector.LimitedSink = (*Events)(nil)
	_ connector.FeedReader  = (*Events)(nil)
	_ connector.Destination = (*State)(nil)
	_ connector.Loader      = (*State)(nil)
	_ connector.AuditedSink = (*State)(nil)
	_ connector.LimitedSink = (*State)(nil)
	_ connector.Destination = (*Checkpoints)(nil)
)

// NewEvents checks cfg and does not connect. The default topic is iggy.metadata.
func NewEvents(cfg Config) (*Events, error) {
	cfg.Topic = cmp.Or(cfg.Topic, "iggy.metadata")
	if err := cfg.prepare(); err != nil {
		return nil, err
	}
	return &Events{newSink(&cfg, eventsTopic(cfg.Topic, cfg.Retention))}, nil
}

// NewState checks cfg and does not connect. The default topic is iggy.metadata.state.
func NewState(cfg Config) (*State, error) {
	cfg.Topic = cmp.Or(cfg.Topic, "iggy.metadata.state")
	if err := cfg.prepare(); err != nil {
		return nil, err
	}
	return &State{newSink(&cfg, stateTopic(cfg.Topic))}, nil
}

// NewCheckpoints checks cfg and does not connect. The checkpoint is in the topic
// cfg.Topic + ".checkpoint". There is no default, and cfg.Topic itself is never created.
func NewCheckpoints(cfg Config) (*Checkpoints, error) {
	if err := cfg.prepare(); err != nil {
		return nil, err
	}
	return &Checkpoints{newWriter(&cfg)}, nil
}

// Acquire implements [connector.Destination]. It fences at once.
func (e *Events) Acquire(ctx context.Context) (connector.Grant, error) {
	grant, err := e.writer.Acquire(ctx)
	grant.Feed = e
	grant.Retention = e.Limits().Retention
	return grant, err
}

// Acquire implements [connector.Destination]. It fences at once.
func (s *State) Acquire(ctx context.Context) (connector.Grant, error) {
	grant, err := s.writer.Acquire(ctx)
	grant.State = s
	return grant, err
}
