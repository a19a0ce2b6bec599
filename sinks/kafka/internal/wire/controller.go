package wire

import (
	"context"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/createtopics"
)

// A NewTopic is a topic to be made, with one partition.
type NewTopic struct {
	Name string
	// Replication is zero for the broker's default.
	Replication int
	Settings    Settings
	// DryRun only asks whether the topic could be made.
	DryRun bool
}

// A CreationError is a broker's answer that it has not made a topic.
type CreationError struct {
	Code kafkago.Error
	// Reason is in the broker's words.
	Reason string
}

func (e *CreationError) Error() string { return e.Code.Error() }
func (e *CreationError) Unwrap() error { return e.Code }

// A Controller is the broker that creates topics.
type Controller struct {
	conn               connection
	defaultReplication int16
}

// Controller does not connect. It returns false for a cluster that lets no client create topics.
func (c *Cluster) Controller() (*Controller, bool) {
	if !c.conn.versions.has(protocol.CreateTopics) {
		return nil, false
	}
	broker, known := c.brokers[c.controller]
	if !known {
		broker = c.conn.broker
	}
	return &Controller{
		conn:               connection{cfg: c.cfg, broker: broker},
		defaultReplication: c.defaultReplication(),
	}, true
}

// defaultReplication leaves the choice to the broker, unless that is too old to make it.
func (c *Cluster) defaultReplication() int16 {
	const (
		brokersChoice = -1
		usual         = 3
	)
	if c.conn.versions[protocol.CreateTopics] < defaultReplicationCreate {
		return int16(min(usual, len(c.brokers)))
	}
	return brokersChoice
}

// Close hangs up.
func (c *Controller) Close() { c.conn.close() }

// Create makes a topic. If the broker declines, the error holds a [CreationError].
func (c *Controller) Create(ctx context.Context, topic NewTopic) error {
	err := c.create(ctx, topic)
	return c.conn.cfg.topicError(create, topic.Name, err)
}

func (c *Controller) create(ctx context.Context, topic NewTopic) error {
	wanted := createtopics.RequestTopic{Name: topic.Name, NumPartitions: 1, ReplicationFactor: c.defaultReplication}
	if topic.Replication > 0 {
		wanted.ReplicationFactor = int16(topic.Replication)
	}
	for name, value := range topic.Settings {
		wanted.Configs = append(wanted.Configs, createtopics.RequestConfig{Name: name, Value: value})
	}
	answer, err := call[*createtopics.Response](ctx, &c.conn, &createtopics.Request{
		Topics:       []createtopics.RequestTopic{wanted},
		TimeoutMs:    brokerTimeoutMs,
		ValidateOnly: topic.DryRun,
	})
	if err != nil {
		return err
	}
	if len(answer.Topics) != 1 {
		return errMalformed
	}
	if outcome := answer.Topics[0]; outcome.ErrorCode != 0 {
		return &CreationError{Code: kafkago.Error(outcome.ErrorCode), Reason: outcome.ErrorMessage}
	}
	return nil
}
