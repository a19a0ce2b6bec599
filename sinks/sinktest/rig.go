package sinktest

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"iggybridge/connector/pipeline"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/event"
	iggyclient "iggybridge/connector/iggy/client"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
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
	if (target.Sink == nil) == (target.Destination == nil) || target.Read == nil {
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
			return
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

func (r *rig) awaitFor(waitLimit time.Duration, what string, check func() error) {
	r.t.Helper()
	deadline := time.Now().Add(waitLimit)
	for pause := time.Millisecond; ; pause = min(pause*2, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		} else if time.Now().After(deadline) {
			r.t.Fatalf("waited %s for %s: %v", waitLimit, what, err)
		}
		time.Sleep(pause)
	}
}

// A bridge is a running pipeline.
type bridge struct {
	pipetest.Pipeline
	client *client
}

// stop returns once it has ended and its client is closed.
func (b bridge) stop() {
	b.Stop()
	b.client.release()
}

// start runs a bridge, which crashes in the given commit with messages unless that is zero.
func (r *rig) start(crashAfter int32) bridge {
	r.t.Helper()
	c := r.connect()
	c.crashAfter.Store(crashAfter)
	var dest connector.Destination = c
	if loader, ok := c.dest.(connector.Loader); ok {
		dest = stateClient{c, loader}
	}
	// One instance name lets a restart resume without waiting for the lease.
	p := pipetest.Start(r.t, r.source.Reader(), dest, pipeline.Config{Instance: "sinktest", PollInterval: 10 * time.Millisecond, Logger: r.log})
	r.t.Cleanup(p.Stop)
	return bridge{p, c}
}

func (r *rig) awaitStatus(b bridge, what string, ok func(connector.Status) bool) {
	r.t.Helper()
	r.await(what, func() error {
		status := b.Status()
		if ok(status) {
			return nil
		} else if status.Role == connector.Stopped {
			r.t.FailNow()
		}
		return fmt.Errorf("the pipeline is at %+v", status)
	})
}

func (r *rig) awaitCrash(b bridge) {
	r.t.Helper()
	r.awaitStatus(b, "the commit in which to crash", func(connector.Status) bool { return b.client.crashed.Load() })
	b.stop()
}

// settle waits until the target has caught up with the simulator, and judges it.
func (r *rig) settle(b bridge) judge.Summary {
	r.t.Helper()
	r.awaitStatus(b, "everything to be acknowledged", func(s connector.Status) bool { return pipetest.AtHead(s, r.sim) })
	if r.holdsState.Load() {
		r.await("the keys to equal the server's state", r.judgeState)
		return judge.Summary{}
	}
	var events [][]byte
	r.await("a consumer to read all that was acknowledged", func() error {
		messages, err := r.read()
		events = events[:0]
		for _, m := range messages {
			events = append(events, m.Body)
		}
		if err == nil && !reaches(events, b.Status()) {
			err = fmt.Errorf("the last is not among the %d events read", len(events))
		}
		return err
	})
	summary, err := judge.Feed(events, r.sim, judge.Options{AtLeastOnce: r.target.Sink != nil})
	r.must("the feed is wrong", err)
	return summary
}

// reaches reports whether the last event that was committed is among these.
func reaches(events [][]byte, status connector.Status) bool {
	for _, body := range slices.Backward(events) {
		if e, err := event.Decode(body); err != nil || e.Epoch == status.Epoch && e.Seq == status.Seq {
			return true // the judge will say what is malformed
		}
	}
	return false
}

func (r *rig) judgeState() error {
	writes, err := r.read()
	if err != nil {
		return err
	}
	keys := fold(writes)
	var status connector.StateStatus
	if json.Unmarshal(keys[connector.StatusKey], &status) != nil || status.Syncing || status.LogID != r.sim.LogID() {
		return fmt.Errorf("%s is %q", connector.StatusKey, keys[connector.StatusKey])
	}
	delete(keys, connector.StatusKey)
	return judge.State(keys, r.sim, nil)
}

func fold(writes []connector.Message) map[string][]byte {
	keys := map[string][]byte{}
	for _, w := range writes {
		if keys[w.Subject] = w.Body; w.Body == nil {
			delete(keys, w.Subject)
		}
	}
	return keys
}
