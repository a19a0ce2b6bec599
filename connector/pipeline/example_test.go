package pipeline_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/client"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/pipeline"
)

// A printer is a sink of one's own.
type printer struct{}

func (printer) Publish(_ context.Context, messages []connector.Message) error {
	for _, m := range messages {
		if _, err := fmt.Println(m.Seq, m.Type, m.Subject); err != nil {
			return err
		}
	}
	return nil
}

// This job publishes the retained history up to now, and ends.
func Example() {
	server := check(iggytest.Start(iggytest.Options{}))
	defer server.Close()
	server.CreateTopic(server.CreateStream("orders"), "paid", 3)

	iggyClient := check(client.NewClient(client.Config{
		Nodes:       server.URLs(),
		Credentials: func() (client.Credentials, error) { return client.Credentials{Token: iggytest.Token}, nil },
	}))
	defer iggyClient.Close()

	path := check(os.MkdirTemp("", "checkpoints"))
	defer os.RemoveAll(path)
	folder := check(checkpoint.OpenFolder(path))
	defer folder.Close()

	running := check(pipeline.New(iggyClient.Reader(), connector.AtLeastOnce(printer{}, folder.File("printer")), pipeline.Config{
		From: iggy.Earliest, Until: time.Now(), Logger: slog.New(slog.DiscardHandler),
	}))
	fmt.Println(running.Run(context.Background()))
	// Output:
	// 1 iggy.metadata.change.users.user_created users/0
	// 2 iggy.metadata.change.streams.stream_created streams/0
	// 3 iggy.metadata.change.topics.topic_created streams/0/topics/0
	// <nil>
}

func check[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}
