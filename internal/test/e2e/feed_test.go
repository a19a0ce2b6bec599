package e2e

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
	"iggybridge/internal/test/testbed"
)

const (
	typeStarted   = "iggy.metadata.rebuild.started"
	typeHeartbeat = "iggy.metadata.heartbeat"
	typeCompleted = "iggy.metadata.rebuild.completed"
)

// An envelope is as much of an event as it takes to steer a test. The judge reads the rest.
type envelope struct {
	Type, Subject, LogID string
	Data                 struct {
		Op           uint64
		Reason       string
		Groups, Lost []string
	}
}

func open(event []byte) (e envelope) {
	_ = json.Unmarshal(event, &e) // the judge reports a malformed one
	return e
}

// A feed is what an independent consumer has seen of an events sink.
type feed struct {
	*testbed.Reader
	scanned   int
	started   []envelope // every start marker
	completed []envelope // those that an end marker followed
}

// scan notes the markers that have arrived since the last call.
func (f *feed) scan() *feed {
	for _, m := range f.Messages()[f.scanned:] {
		f.scanned++
		if !bytes.Contains(m.Value, []byte(".rebuild.")) {
			continue
		}
		if e := open(m.Value); e.Type == typeStarted {
			f.started = append(f.started, e)
		} else if e.Type == typeCompleted && f.started != nil {
			f.completed = append(f.completed, f.started[len(f.started)-1])
		}
	}
	return f
}

// rebuilds returns the reason of each completed rebuild.
func (f *feed) rebuilds() (reasons []string) {
	for _, marker := range f.scan().completed {
		reasons = append(reasons, marker.Data.Reason)
	}
	return reasons
}

// reached reports whether the feed's last event is at or past op, and outside a snapshot.
func (f *feed) reached(logID string, op uint64) bool {
	messages := f.Messages()
	if len(messages) == 0 {
		return false
	}
	last := open(messages[len(messages)-1].Value)
	return last.Type != typeStarted && last.LogID == logID && last.Data.Op >= op
}

// awaitMarker returns the moment that the feed has more than n start markers, so that a kill can land inside the snapshot.
func (f *feed) awaitMarker(t *testing.T, n int) {
	t.Helper()
	testbed.Eventually(t, "a start marker", func() bool {
		for range 100 {
			if len(f.scan().started) > n {
				return true
			}
			time.Sleep(time.Millisecond)
		}
		return false
	})
}

// verify waits until the feed has caught up with a simulator at rest, judges it, and demands exactly these rebuilds.
func (f *feed) verify(t *testing.T, sim *iggytest.Server, opts judge.Options, rebuilds ...string) judge.Summary {
	t.Helper()
	summary := f.verifyAfter(t, sim, opts, len(rebuilds))
	if got := f.rebuilds(); !slices.Equal(got, rebuilds) {
		t.Fatalf("the feed was rebuilt for %v, want %v", got, rebuilds)
	}
	return summary
}

// verifyAfter is verify for a feed that has at least so many rebuilds, whatever their reasons.
func (f *feed) verifyAfter(t *testing.T, sim *iggytest.Server, opts judge.Options, rebuilds int) judge.Summary {
	t.Helper()
	var events [][]byte
	testbed.Eventually(t, "the feed to catch up", func() bool {
		rebuilt := len(f.rebuilds()) >= rebuilds
		events = f.Values()
		return rebuilt && judge.CaughtUp(events, sim, opts.Groups)
	})
	summary, err := judge.Feed(events, sim, opts)
	if err != nil {
		t.Fatalf("the feed is %v", err)
	}
	return summary
}

// A state is what an independent consumer has seen of a state sink.
type state struct{ *testbed.Reader }

// reached reports whether the sink's _status claims to be current at or past op.
func (s state) reached(logID string, op uint64) bool {
	for _, m := range slices.Backward(s.Messages()) {
		if keyOf(m) == "_status" {
			var status struct {
				LogID   string `json:"log_id"`
				Op      uint64
				Syncing bool
			}
			return json.Unmarshal(m.Value, &status) == nil && !status.Syncing && status.LogID == logID && status.Op >= op
		}
	}
	return false
}

// verify demands that a sink which claims to have caught up with a simulator at rest is equal to it.
func (s state) verify(t *testing.T, sim *iggytest.Server) {
	t.Helper()
	testbed.Eventually(t, "the state sink to catch up", func() bool { return s.reached(sim.LogID(), sim.HeadOp()) })
	if err := judge.State(entities(s.Messages()), sim, nil); err != nil {
		t.Fatalf("the state sink is %v", err)
	}
}
