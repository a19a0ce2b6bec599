package sinktest

import (
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	iggyclient "iggybridge/connector/iggy/client"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/pipeline/pipetest"
)

const (
	// waitLimit is only ever spent on a failing sink or a starved machine.
	waitLimit = time.Minute
	// windDown is how long goroutines may outlive Close.
	windDown = 5 * time.Second
)

// A rig is one test's target, simulator and bridges.
type rig struct {
	t      *testing.T
	id     string
	target Target
	sim    *iggytest.Server
	source *iggyclient.Client
	log    *slog.Logger

	saved   checkpoint.Checkpoint // for a Sink
	clients []*client
	// holdsState is known once a client has acquired the target.
	holdsState atomic.Bool
}

func newRig(t *testing.T, target Target) *rig {
	hasOneKind := (target.Sink == nil) != (target.Destination == nil)
	if !hasOneKind || target.Read == nil {
		t.Fatal("a Target needs Read, and one of Sink and Destination")
	}
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	sim, source := pipetest.Iggy(t, iggytest.Options{Seed: 1}, log)
	return &rig{t: t, id: rand.Text(), target: target, sim: sim, source: source, log: log}
}

// finish closes the clients, and looks for what they left running.
func (r *rig) finish() {
	for _, c := range r.clients {
		if c.close == nil {
			return // nothing could have ended its goroutines
		}
		c.close()
	}
	r.awaitFor(windDown, "the goroutines of a closed client to end", func() error {
		if stacks := r.goroutines(); stacks != "" {
			return errors.New(stacks)
		}
		return nil
	})
}

// read returns what a consumer would read now.
func (r *rig) read() ([]connector.Message, error) {
	r.t.Helper()
	messages, err := r.target.Read(r.t.Context())
	if slices.ContainsFunc(messages, sameBody(reused)) {
		r.t.Fatal("the sink kept the slice that it was given, which the pipeline fills again: copy the messages out of it")
	}
	return messages, err
}

func (r *rig) must(what string, err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("%s: %v", what, err)
	}
}

func (r *rig) await(what string, check func() error) {
	r.t.Helper()
	r.awaitFor(waitLimit, what, check)
}

func (r *rig) awaitFor(limit time.Duration, what string, check func() error) {
	r.t.Helper()
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; ; pause = min(pause*2, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("waited %s for %s: %v", limit, what, err)
		}
		time.Sleep(pause)
	}
}
