package nats_test

import (
	"context"
	"log"
	"os"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/sinks/nats"
)

func ExampleNewEvents() {
	source, err := iggy.NewClient(iggy.Config{Nodes: []string{"http://127.0.0.1:3000"}, Credentials: func() (iggy.Credentials, error) {
		return iggy.Credentials{Token: os.Getenv("IGGY_TOKEN")}, nil
	}})
	if err != nil {
		log.Panic(err)
	}
	defer source.Close()
	stream, err := nats.NewEvents(nats.Config{URL: "nats://127.0.0.1:4222", Retention: 7 * 24 * time.Hour})
	if err != nil {
		log.Panic(err)
	}
	defer stream.Close()

	pipeline, err := connector.New(source.Reader(), stream, connector.Config{})
	if err == nil {
		err = pipeline.Run(context.Background())
	}
	log.Print(err)
}
