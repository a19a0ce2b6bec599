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
	"iggybridge/connector/iggy/client"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/pipeline"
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

// describe suggests some commands.
func (b *broker) describe(out io.Writer, commands ...string) {
	fmt.Fprintf(out, "NATS is at %s, with the stream IGGY_METADATA and the subjects iggy.metadata.>\n", b.ClientURL())
	for _, command := range commands {
		fmt.Fprintf(out, "Try: BRIDGE_NATS_URL=%s go run ./cmd/iggybridge %s\n", b.ClientURL(), command)
	}
	fmt.Fprintln(out, "Stop with Ctrl-C.")
}

var quiet = slog.New(slog.DiscardHandler)

// A task runs in the background.
type task struct {
	// running ends when the task does.
	running context.Context
	// stop returns the task's result.
	stop func() error
}

func startTask(ctx context.Context, run func(context.Context) error) *task {
	running, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	var result error
	go func() {
		defer close(ended)
		defer cancel()
		result = run(running)
	}()
	return &task{running, func() error { cancel(); <-ended; return result }}
}

// A bridge is a running pipeline.
type bridge struct {
	*pipeline.Pipeline
	*task
}

func sourceOf(server *iggytest.Server) client.Config {
	return client.Config{
		Nodes:       server.URLs(),
		Credentials: func() (client.Credentials, error) { return client.Credentials{Token: iggytest.Token}, nil },
	}
}

func startBridge(ctx context.Context, to connector.Destination, source client.Config, cfg pipeline.Config) (*bridge, error) {
	iggyClient, err := client.NewClient(source)
	if err != nil {
		return nil, err
	}
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	}
	cfg.Name = "nats"
	running, err := pipeline.New(iggyClient.Reader(), to, cfg)
	if err != nil {
		return nil, err
	}
	return &bridge{running, startTask(ctx, func(ctx context.Context) error {
		defer iggyClient.Close()
		return running.Run(ctx)
	})}, nil
}

// stop also takes a bridge that never started.
func (b *bridge) stop() error {
	if b == nil {
		return nil
	}
	return b.task.stop()
}

var errStopped = errors.New("the bridge stopped")

func (b *bridge) await(reached func(connector.Status) bool) error {
	for tick := time.Tick(5 * time.Millisecond); !reached(b.Status()); {
		select {
		case <-tick:
		case <-b.running.Done():
			return errStopped
		}
	}
	return nil
}
