package sinktest_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"sync"
	"testing"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/client"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/pipeline"
	"iggybridge/sinks/sinktest"
)

// A journal is a sink of your own. This one keeps the events in memory.
type journal struct {
	mu       sync.Mutex
	messages []connector.Message
}

// Publish returns only once the messages are stored, in order.
func (j *journal) Publish(_ context.Context, messages []connector.Message) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.messages = append(j.messages, messages...)
	return nil
}

func (j *journal) read(context.Context) ([]connector.Message, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.messages, nil
}

// One call runs the whole suite against it.
func TestJournal(t *testing.T) {
	sinktest.Run(t, func(*testing.T) sinktest.Target {
		j := new(journal)
		return sinktest.Target{Sink: func() connector.Sink { return j }, Read: j.read}
	})
}

// With a checkpoint file, the sink is a destination for a pipeline.
func Example() {
	server := must(iggytest.Start(iggytest.Options{}))
	defer server.Close()
	server.CreateTopic(server.CreateStream("orders"), "paid", 1)

	iggyClient := must(client.NewClient(client.Config{Nodes: server.URLs(), Credentials: func() (client.Credentials, error) {
		return client.Credentials{Token: iggytest.Token}, nil
	}}))
	defer iggyClient.Close()
	dir := must(os.MkdirTemp("", "journal"))
	defer os.RemoveAll(dir)
	folder := must(checkpoint.OpenFolder(dir))
	defer folder.Close()

	j := new(journal)
	running := must(pipeline.New(iggyClient.Reader(), connector.AtLeastOnce(j, folder.File("journal")), pipeline.Config{
		From: iggy.Earliest, Until: time.Now(), Logger: slog.New(slog.DiscardHandler),
	}))
	if err := running.Run(context.Background()); err != nil {
		log.Panic(err)
	}
	for _, m := range j.messages {
		fmt.Println(m.Seq, m.Type, m.Subject)
	}
	// Output:
	// 1 iggy.metadata.change.users.user_created users/0
	// 2 iggy.metadata.change.streams.stream_created streams/0
	// 3 iggy.metadata.change.topics.topic_created streams/0/topics/0
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}
