package examples

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"iggybridge/connector/consumer"
)

// Provision keeps a file in dir for each topic, which holds the topic's name.
func Provision(dir string) func([]byte) error {
	file := func(t consumer.Topic) string { // ids alone are used again after a delete
		return filepath.Join(dir, fmt.Sprintf("%d-%d-%d", t.StreamID, t.TopicID, t.CreatedAt))
	}
	report := func(err error) {
		if err != nil {
			slog.Error("provisioning", "error", err)
		}
	}
	write := func(t consumer.Topic) { report(os.WriteFile(file(t), []byte(t.Name), 0o600)) }

	m := new(consumer.Mirror)
	consumer.Watch(m, consumer.Callbacks[consumer.Topic]{
		Added:   write,
		Updated: func(_, after consumer.Topic) { write(after) },
		Deleted: func(t consumer.Topic) { report(os.Remove(file(t))) },
	})
	return Feed(m)
}
