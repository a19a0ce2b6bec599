package sinktest

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy/iggytest/judge"
	"iggybridge/connector/pipeline"
	"iggybridge/connector/pipeline/pipetest"
)

// A bridge is a running pipeline.
type bridge struct {
	pipeline pipetest.Pipeline
	client   *client
}

// stop returns once it has ended and its client is closed.
func (b bridge) stop() {
	b.pipeline.Stop()
	b.client.release()
}

// start runs a bridge with a new client.
func (r *rig) start() bridge {
	r.t.Helper()
	return r.startWith(r.connect())
}

func (r *rig) startWith(c *client) bridge {
	r.t.Helper()
	var dest connector.Destination = c
	if loader, ok := c.dest.(connector.Loader); ok {
		dest = stateClient{c, loader}
	}
	// One instance name lets a restart resume without waiting for the lease.
	cfg := pipeline.Config{Instance: "sinktest", PollInterval: 10 * time.Millisecond, Logger: r.log}
	p := pipetest.Start(r.t, r.source.Reader(), dest, cfg)
	r.t.Cleanup(p.Stop)
	return bridge{pipeline: p, client: c}
}

func (r *rig) awaitStatus(b bridge, what string, ok func(connector.Status) bool) {
	r.t.Helper()
	r.await(what, func() error {
		status := b.pipeline.Status()
		if ok(status) {
			return nil
		}
		if status.Role == connector.Stopped {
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
		if err == nil && !reaches(events, b.pipeline.Status()) {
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
		e, err := event.Decode(body)
		if err != nil {
			return true // the judge will say what is malformed
		}
		if e.Epoch == status.Epoch && e.Seq == status.Seq {
			return true
		}
	}
	return false
}

func (r *rig) judgeState() error {
	writes, err := r.read()
	if err != nil {
		return err
	}
	keys := lastValues(writes)
	var status connector.StateStatus
	err = json.Unmarshal(keys[connector.StatusKey], &status)
	if err != nil || status.Syncing || status.LogID != r.sim.LogID() {
		return fmt.Errorf("%s is %q", connector.StatusKey, keys[connector.StatusKey])
	}
	delete(keys, connector.StatusKey)
	return judge.State(keys, r.sim, nil)
}

// lastValues returns the keys that are left after the writes.
func lastValues(writes []connector.Message) map[string][]byte {
	keys := map[string][]byte{}
	for _, w := range writes {
		if w.Body == nil {
			delete(keys, w.Subject)
		} else {
			keys[w.Subject] = w.Body
		}
	}
	return keys
}
