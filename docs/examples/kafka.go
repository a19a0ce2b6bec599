package examples

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
)

// ReadKafka hands over a topic from its start, in order, until ctx ends or handle fails.
func ReadKafka(ctx context.Context, brokers []string, topic string, handle func(*kgo.Record) error) error {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(brokers...),
		kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), // leaves out aborted batches
	)
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			if err := handle(record); err != nil {
				return err
			}
		}
	}
}

// ReadKafkaFeed is like ReadNATS.
func ReadKafkaFeed(ctx context.Context, brokers []string, handle func([]byte) error) error {
	return ReadKafka(ctx, brokers, "iggy.metadata", func(r *kgo.Record) error { return handle(r.Value) })
}
