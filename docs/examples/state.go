package examples

import (
	"context"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kgo"

	"iggybridge/connector/consumer"
)

// WatchBucket reports every entity and then each change. The item is nil for a delete.
func WatchBucket(ctx context.Context, js jetstream.JetStream, set func(subject string, item consumer.Item)) error {
	bucket, err := js.KeyValue(ctx, "iggy_metadata")
	if err != nil {
		return err
	}
	watcher, err := bucket.WatchAll(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = watcher.Stop() }()
	for entry := range watcher.Updates() {
		if entry == nil { // marks the end of what was there at the start
			continue
		}
		if err := decodeKey(strings.ReplaceAll(entry.Key(), ".", "/"), entry.Value(), set); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// WatchStateTopic is like WatchBucket.
func WatchStateTopic(ctx context.Context, brokers []string, set func(subject string, item consumer.Item)) error {
	return ReadKafka(ctx, brokers, "iggy.metadata.state", func(r *kgo.Record) error {
		return decodeKey(string(r.Key), r.Value, set)
	})
}

func decodeKey(key string, value []byte, set func(string, consumer.Item)) (err error) {
	if strings.HasPrefix(key, "_") { // the bridge's own
		return nil
	}
	var item consumer.Item
	if len(value) > 0 {
		item, err = consumer.DecodeItem(value)
		if err != nil {
			return err
		}
	}
	set(key, item)
	return nil
}
