package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy/client"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/pipeline"
)

var quiet = slog.New(slog.DiscardHandler)

// A bridge is a pipeline, and the task that runs it.
type bridge struct {
	*task
	pipeline *pipeline.Pipeline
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
	p, err := pipeline.New(iggyClient.Reader(), to, cfg)
	if err != nil {
		return nil, err
	}
	running := startTask(ctx, func(ctx context.Context) error {
		defer iggyClient.Close()
		return p.Run(ctx)
	})
	return &bridge{task: running, pipeline: p}, nil
}

// stop also takes a bridge that never started.
func (b *bridge) stop() error {
	if b == nil {
		return nil
	}
	return b.task.stop()
}

var errStopped = errors.New("the bridge stopped")

// await waits until the bridge's status has reached something.
func (b *bridge) await(reached func(connector.Status) bool) error {
	tick := time.Tick(5 * time.Millisecond)
	for !reached(b.pipeline.Status()) {
		select {
		case <-tick:
		case <-b.running.Done():
			return errStopped
		}
	}
	return nil
}
