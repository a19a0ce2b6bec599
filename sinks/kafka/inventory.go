package kafka

import (
	"context"
	"regexp"

	"iggybridge/sinks/kafka/internal/wire"
)

// Inventory returns the names of the topics that the user may describe, in order.
func (e *Events) Inventory(ctx context.Context) ([]string, error) {
	cluster := wire.NewCluster(e.cfg.client())
	defer cluster.Close()
	if err := cluster.Discover(ctx); err != nil {
		return nil, err
	}
	return cluster.Topics(ctx)
}

// DeleteCommand returns the command with which an operator deletes a topic.
func (e *Events) DeleteCommand(topic string) string {
	// The tool takes a regular expression, in which a dot would match other topics too.
	return e.cfg.command("kafka-topics.sh", "--delete --topic '"+regexp.QuoteMeta(topic)+"'")
}
