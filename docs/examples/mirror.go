package examples

import (
	"fmt"
	"log/slog"

	"iggybridge/connector/consumer"
)

// Feed keeps m up to date. It reads on after an error, since the next rebuild cures it.
func Feed(m *consumer.Mirror) func([]byte) error {
	return func(message []byte) error {
		if err := m.Apply(message); err != nil {
			slog.Warn("mirror", "error", err, "current", m.Current())
		}
		return nil
	}
}

// CountPartitions may be called from any goroutine.
func CountPartitions(m *consumer.Mirror, streamName, topicName string) (uint32, error) {
	view := m.View() // every lookup below sees the same state
	if !view.Current() {
		return 0, view.Err()
	}
	if stream, ok := view.StreamNamed(streamName); ok {
		if topic, ok := view.TopicNamed(stream.StreamID, topicName); ok {
			partitions, _ := view.Partitions(stream.StreamID, topic.TopicID)
			return partitions.PartitionsCount, nil
		}
	}
	return 0, fmt.Errorf("no topic %q in stream %q", topicName, streamName)
}
