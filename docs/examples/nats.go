package examples

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"
)

// ReadNATS hands over the feed from its start, in order, until ctx ends or handle fails.
func ReadNATS(ctx context.Context, js jetstream.JetStream, handle func([]byte) error) error {
	reader, err := js.OrderedConsumer(ctx, "IGGY_METADATA", jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{"iggy.metadata.>"}, // leaves out the bridge's checkpoint
	})
	if err != nil {
		return err
	}
	messages, err := reader.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	for {
		message, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		if err := handle(message.Data()); err != nil {
			return err
		}
	}
}
