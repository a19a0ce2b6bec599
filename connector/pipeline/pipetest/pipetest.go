// Package pipetest runs pipelines from the simulator inside a test. The public
// package sinktest imports it, so it must import no broker or test library.
package pipetest

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"iggybridge/connector"
	"iggybridge/connector/iggy/client"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/pipeline"
)

// Iggy starts a simulator, and returns a client of it. Both end with the test.
func Iggy(t testing.TB, opts iggytest.Options, log *slog.Logger) (*iggytest.Server, *client.Client) {
	t.Helper()
	sim, err := iggytest.Start(opts)
	if err != nil {
		t.Fatalf("start the simulator: %v", err)
	}
	t.Cleanup(sim.Close)
	return sim, Connect(t, sim, log)
}

// Connect returns a client of the simulator, which ends with the test.
func Connect(t testing.TB, sim *iggytest.Server, log *slog.Logger) *client.Client {
	t.Helper()
	iggyClient, err := client.NewClient(client.Config{
		Nodes:       sim.URLs(),
		Credentials: func() (client.Credentials, error) { return client.Credentials{Token: iggytest.Token}, nil },
		Logger:      log,
	})
	if err != nil {
		t.Fatalf("connect to the simulator: %v", err)
	}
	t.Cleanup(iggyClient.Close)
	return iggyClient
}

// A Pipeline is one that has been started.
type Pipeline struct {
	*pipeline.Pipeline
	// Wait returns what Run did, once it has.
	Wait func() error
	// Stop ends it, and fails the test if Run returned an error.
	Stop func()
}

// Start runs a pipeline until the test ends. Only Stop and Wait tell of an error.
func Start(t testing.TB, source connector.Source, dest connector.Destination, cfg pipeline.Config) Pipeline {
	t.Helper()
	p, err := pipeline.New(source, dest, cfg)
	if err != nil {
		t.Fatalf("make the pipeline: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	var runErr error
	running.Go(func() { runErr = p.Run(ctx) })
	t.Cleanup(running.Wait)
	wait := func() error {
		running.Wait()
		return runErr
	}
	stop := sync.OnceFunc(func() {
		cancel()
		if err := wait(); err != nil {
			t.Errorf("the pipeline stopped: %v", err)
		}
	})
	return Pipeline{Pipeline: p, Wait: wait, Stop: stop}
}

// AtHead reports whether a pipeline has committed all that the simulator holds.
func AtHead(s connector.Status, sim *iggytest.Server) bool {
	return s.Role == connector.Active && s.Rebuilding == "" && s.Op == sim.HeadOp() && s.LogID == sim.LogID()
}
