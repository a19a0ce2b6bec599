package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
	"iggybridge/internal/test/testbed"
)

// nonsense is what a proxy in front of Iggy may answer.
var nonsense = []struct {
	name   string
	answer func(http.ResponseWriter)
}{
	{"HTML", func(w http.ResponseWriter) { _, _ = io.WriteString(w, "<html><body>Please sign in</body></html>") }},
	{"nothing", func(http.ResponseWriter) {}},
	{"an empty object", func(w http.ResponseWriter) { _, _ = io.WriteString(w, "{}") }},
	{"a cut-off body", func(w http.ResponseWriter) {
		w.Header().Set("Content-Length", "1000")
		_, _ = io.WriteString(w, `{"status":"ok","phase":"changes","has_more":false,"records":[`)
	}},
	{"absurd nesting", func(w http.ResponseWriter) {
		_, _ = io.WriteString(w, `{"status":"ok","records":`+strings.Repeat("[", 100_000))
	}},
}

func TestNonsenseFromAProxyIsRetriedAndNeverTakenForAPage(t *testing.T) {
	t.Parallel()
	var strayed atomic.Int64
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Add(1) }))
	defer elsewhere.Close()
	answers := map[string]func(http.ResponseWriter){
		"a redirect": func(w http.ResponseWriter) {
			w.Header().Set("Location", elsewhere.URL)
			w.WriteHeader(http.StatusTemporaryRedirect)
		},
		"an endless body": func(w http.ResponseWriter) {
			for err := error(nil); err == nil; {
				_, err = w.Write(bytes.Repeat([]byte(" "), 4<<10))
			}
		},
	}
	for _, n := range nonsense {
		answers[n.name] = n.answer
	}

	r := newRig(t, oneNATS(t), iggytest.Options{})
	r.env["BRIDGE_IGGY_MAX_RESPONSE"] = "4MiB"
	b, node := r.begin(), r.sim.Node(0)
	for name, answer := range answers {
		for _, path := range []string{"/metadata/changes", "/users/login"} {
			t.Log(path, "answers", name)
			before := b.await("to be ready", func(s connector.Status) bool { return s.Ready })
			node.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
				if req.URL.Path == path {
					answer(w)
				}
				return req.URL.Path == path
			})
			node.Restart()
			b.awaitTrouble(connector.CauseIggy, before.Errors[connector.CauseIggy]+1)
			r.sim.Churn(10)
			node.Intercept(nil)
			r.progress()
		}
	}
	r.verify("initial")
	if strayed.Load() > 0 {
		t.Error("the bridge followed a redirect to another server")
	}
}

func TestRestartedSourceCostsOneLogin(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneNATS(t), iggytest.Options{})
	r.begin()
	node := r.sim.Node(0)
	r.unseen(func() {
		node.Restart()
		r.sim.Churn(50)
	})
	r.verify("initial")
	r.progress()
	if node.Logins() != 2 {
		t.Errorf("the bridge logged in %d times, want once before the restart and once after", node.Logins())
	}
}

func TestFilteredOutRecordsMoveTheCursor(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, broker broker) {
		const ring = 40
		r := newRig(t, broker, iggytest.Options{ResourceCapacity: ring, ActivityCapacity: ring})
		r.env["BRIDGE_GROUPS"], r.opts.Groups = "streams", []string{"streams"}
		b := r.start(nil)
		r.verify("initial")
		for range 10 {
			for range ring / 4 {
				r.sim.DeleteUser(r.sim.CreateUser("passing through"))
			}
			r.sim.ChurnActivity(ring)
			b.await("to pass the records", func(s connector.Status) bool { return s.Op == r.sim.HeadOp() })
		}
		b.Kill()
		r.sim.CreateStream("at last")
		r.start(nil)
		r.verify("initial")
	})
}

func TestBridgeLeavesANodeThatServesItBadly(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*rig){
		"down":  func(r *rig) { r.sim.Node(0).SetDown(true) },
		"stale": func(r *rig) { r.sim.Node(0).Freeze() },
		"lagging": func(r *rig) {
			r.sim.Node(1).Freeze()
			r.progress()
			r.sim.Node(0).SetDown(true)
		},
		"retaining less": func(r *rig) {
			r.unseen(func() {
				r.sim.Node(0).SetCapacity(1, 1)
				r.sim.Node(1).SetCapacity(1, 1)
				r.sim.Churn(50)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, oneNATS(t), iggytest.Options{Nodes: 3})
			r.begin()
			spoil(r)
			r.sim.Churn(50)
			r.verify("initial")
		})
	}
}

func TestSnapshotIsExactWhileTheStateOutrunsIt(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, broker broker) {
		r := newRig(t, broker, iggytest.Options{MaxPage: 30, Drift: 40})
		r.sim.Populate(300)
		began := r.sim.HeadOp()
		r.start(nil)
		testbed.Eventually(t, "the snapshot", func() bool { return len(r.feed.rebuilds()) > 0 })
		r.verify("initial")
		if r.sim.HeadOp() == began {
			t.Error("the state did not move while it was read")
		}
	})
}

func TestSnapshotWhoseAnchorExpiresIsRetriedWithBackoff(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneNATS(t), iggytest.Options{MaxPage: 20, Drift: 40, ResourceCapacity: 2, ActivityCapacity: 2})
	r.sim.Populate(100)
	began := time.Now()
	b := r.start(nil)
	const attempts = 6
	b.awaitTrouble(connector.CauseRebuild, attempts)
	// A slow machine can only make this longer.
	if took := time.Since(began); took < 500*time.Millisecond {
		t.Errorf("%d attempts took only %s", attempts, took)
	}
	if r.feed.Len() > 0 {
		t.Errorf("%d events were published from snapshots that could not be made exact", r.feed.Len())
	}
	r.sim.Node(0).SetCapacity(roomy, roomy)
	r.verify("initial")
}

func TestRefusalAtFirstContactIsNoVerdictWhileAnotherNodeStarts(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneNATS(t), iggytest.Options{Nodes: 2})
	r.sim.Node(0).Intercept(iggytest.TooOld)
	r.sim.Node(1).SetStarting(true)
	b := r.start(nil)
	b.awaitTrouble(connector.CauseIggy, 2)
	r.sim.Node(1).SetStarting(false)
	r.verify("initial")
	b.awaitLog("refuses the bridge")
	b.awaitLog(r.sim.Node(0).URL())
}

func TestPassingBehindCostsNoListing(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneNATS(t), iggytest.Options{MaxPage: 10, BehindEvery: 2})
	b := r.begin()
	if failures := b.awaitActive().Errors; failures[connector.CauseBehind]+failures[connector.CauseRebuild] > 0 {
		t.Errorf("the bridge counted %v", failures)
	}
}

func TestRecordsBeforeADamagedOneArriveAndItsOpIsNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneNATS(t), iggytest.Options{})
	b := r.begin()
	var damaged uint64
	r.unseen(func() {
		r.sim.ChurnResources(200)
		r.sim.Append("streams", "stream_created", "\"name\":\"\xff\"")
		damaged = r.sim.HeadOp()
		r.sim.ChurnResources(5)
	})
	status := b.await("to name the record", func(s connector.Status) bool {
		return strings.Contains(s.Problem, fmt.Sprint("record of op ", damaged))
	})
	testbed.Eventually(t, "the records before it", func() bool { return r.feed.reached(r.sim.LogID(), damaged-1) })
	b.awaitTrouble(connector.CauseIggy, status.Errors[connector.CauseIggy]+2)
	if r.feed.reached(r.sim.LogID(), damaged) {
		t.Error("the feed has passed the record")
	}
	if _, err := judge.Feed(r.feed.Values(), r.sim, judge.Options{Unfinished: true}); err != nil {
		t.Errorf("the feed is %v", err)
	}
}
