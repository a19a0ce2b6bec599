package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/sinks/nats"
)

// A broker is an embedded NATS server, and the sink that writes to it.
type broker struct {
	*server.Server
	events *nats.Events
	folder string
}

func startBroker() (_ *broker, err error) {
	var b broker
	if b.folder, err = os.MkdirTemp("", "iggybridge-demo-"); err != nil {
		return nil, err
	}
	b.Server, err = server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: b.folder, NoSigs: true})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(b.folder))
	}
	b.Start()
	if !b.ReadyForConnections(20 * time.Second) {
		err = errors.New("the embedded NATS server did not start")
	} else if b.events, err = nats.NewEvents(nats.Config{URL: b.ClientURL()}); err == nil {
		_, err = b.events.Look(context.Background()) // creates the stream, so that consumers can come first
	}
	if err != nil {
		b.stop()
		return nil, err
	}
	return &b, nil
}

func (b *broker) stop() {
	if b.events != nil {
		b.events.Close()
	}
	b.Shutdown()
	b.WaitForShutdown()
	_ = os.RemoveAll(b.folder)
}

func (b *broker) describe(out io.Writer) {
	fmt.Fprintf(out, "NATS is at %s, with the stream IGGY_METADATA and the subjects iggy.metadata.>\n", b.ClientURL())
	fmt.Fprintf(out, "Try: BRIDGE_NATS_URL=%s go run ./cmd/iggybridge tail\nStop with Ctrl-C.\n", b.ClientURL())
}

// A bridge is a pipeline that runs in the background.
type bridge struct {
	// running ends when the pipeline does.
	running context.Context
	// stop returns the pipeline's result.
	stop func() error
}

func startBridge(ctx context.Context, to *broker, source iggy.Config, cfg connector.Config) (*bridge, error) {
	client, err := iggy.NewClient(source)
	if err != nil {
		return nil, err
	}
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	}
	cfg.Name = "nats"
	pipeline, err := connector.New(client.Reader(), to.events, cfg)
	if err != nil {
		return nil, err
	}
	running, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	var result error
	go func() {
		defer close(ended)
		defer client.Close()
		defer cancel()
		result = pipeline.Run(running)
	}()
	return &bridge{running, func() error { cancel(); <-ended; return result }}, nil
}
