package pipeline_test

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
)

func TestWhatHappensWhileAwayIsAnnounced(t *testing.T) {
	t.Parallel()
	restore := func(s *iggytest.Server) { s.Restore(s.HeadOp() - 8) }
	for name, c := range map[string]struct {
		meanwhile func(*iggytest.Server)
		want      []string
	}{
		"nothing is lost":  {func(s *iggytest.Server) { s.Churn(10) }, nil},
		"activity expires": {func(s *iggytest.Server) { s.ChurnResources(5); s.ChurnActivity(60) }, []string{"changes", "expired activity"}},
		"all expires":      {func(s *iggytest.Server) { s.ChurnResources(300) }, []string{"changes", "expired all"}},
		"a wipe":           {func(s *iggytest.Server) { s.Wipe(); s.Churn(5) }, []string{"reset all"}},
		"a restore":        {func(s *iggytest.Server) { restore(s); s.ChurnResources(20) }, []string{"reset all"}},
		"a restore behind an expiry": {
			func(s *iggytest.Server) { restore(s); s.ChurnResources(20); s.ChurnActivity(60) }, []string{"reset all"},
		},
		"a restore after the last resource record, behind an expiry": {
			func(s *iggytest.Server) { s.Restore(s.HeadOp() - 2); s.ChurnResources(5); s.ChurnActivity(60) }, []string{"reset all"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, iggytest.Options{ResourceCapacity: 100, ActivityCapacity: 30, MaxPage: 9})
			b := r.catchUp(r.start())
			r.sim.ChurnResources(10)
			r.sim.ChurnActivity(4)
			r.catchUp(b).Stop()
			c.meanwhile(r.sim)
			r.deliver()
			r.wantOutline(append([]string{"initial"}, c.want...)...)
			r.judge(judge.Options{})
		})
	}
}

func TestARestoreBehindAnExpiryIsNoticedWithNoResourceRecordToCompare(t *testing.T) {
	r := newRig(t, iggytest.Options{ActivityCapacity: 30})
	r.sim.CreateUser("someone")
	b, began := r.catchUp(r.start()), r.sim.HeadOp()
	r.sim.ChurnActivity(10)
	r.catchUp(b).Stop()
	r.sim.Restore(began)
	r.sim.CreateStream("unseen")
	r.sim.ChurnActivity(60)
	r.deliver()
	r.wantOutline("initial", "reset all")
	r.judge(judge.Options{})
}

func TestAStaleNodeDoesNotHideAnExpiry(t *testing.T) {
	slow(t, "the 15 s in which the stale node may catch up")
	r := newRig(t, iggytest.Options{Nodes: 2, ResourceCapacity: 20})
	r.deliver()
	r.sim.Node(0).Freeze()
	r.sim.ChurnResources(50)
	r.deliver()
	r.wantOutline("initial", "changes", "expired all")
	r.judge(judge.Options{})
}

func TestARestoreInsideAHalfPublishedPageIsAReset(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	r.deliver()
	head := r.sim.HeadOp()
	r.sim.ChurnResources(5)
	r.sim.Append("200", "1", `"body":"AA=="`)
	r.cfg.StopOnUnknown = true
	r.start().wantStop("does not understand")
	r.sim.Restore(head + 1)
	r.sim.ChurnResources(10)
	r.deliver()
	r.wantOutline("initial", "reset all")
	r.judge(judge.Options{})
}

func TestVoluntaryRebuildsLoseNothing(t *testing.T) {
	r := newRig(t, iggytest.Options{MaxPage: 20, Drift: 2})
	r.sim.Churn(200)
	r.cfg.Groups = iggy.Topics
	b := r.catchUp(r.start())
	must(t, b.RequestRebuild())
	b.await("the rebuild", func(s connector.Status) bool { return s.Rebuilds[event.Requested] == 1 })
	b.Stop()

	r.sim.Churn(50)
	r.cfg.Groups = iggy.Streams | iggy.Users
	r.deliver()
	r.wantOutline("initial", "requested", "groups_changed users")
	r.judge(judge.Options{Groups: r.cfg.Groups.Names()})
}

func TestTheRebuildIntervalIsCountedAcrossRestarts(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	r.cfg.RebuildInterval = time.Hour
	r.deliver()
	c, err := r.connect().Look(t.Context())
	must(t, err)
	c.Rebuild.Last = c.Rebuild.Last.Add(-time.Hour)
	r.stored = c.Encode()
	r.deliver()
	r.deliver()
	r.wantOutline("initial", "periodic")
	r.judge(judge.Options{})
}

func TestAnInterruptedSnapshotIsRepeatedAfterItsChanges(t *testing.T) {
	r := newRig(t, iggytest.Options{ActivityCapacity: 10})
	r.maxBatch = 1
	r.deliver()
	r.sim.CreateUser("rescued")
	r.sim.ChurnActivity(30)
	r.inject(func(messages []connector.Message) (bool, error) {
		store, err := refuse(event.KindCompleted)(messages)
		if !store {
			r.fault = nil
			r.sim.ChurnResources(3)
			err = connector.Stop("a crash")
		}
		return store, err
	})
	r.start().wantStop("a crash")
	r.deliver()
	r.wantOutline("initial", "changes", "expired activity", "changes", "expired activity")
	if summary := r.judge(judge.Options{}); summary.Interrupted != 1 {
		t.Errorf("got %d interrupted snapshots, want 1", summary.Interrupted)
	}
}

func TestNoHeartbeatFollowsAnInterruptedSnapshot(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	r.maxBatch, r.cfg.HeartbeatInterval = 1, time.Nanosecond
	r.inject(refuse(event.KindCompleted))
	for range 2 {
		b := r.start()
		b.await("an attempt", failing(connector.CauseSink))
		b.Stop()
		if n := b.Status().Messages[string(event.KindHeartbeat)]; n > 0 {
			t.Errorf("%d heartbeats were sent", n)
		}
		r.onListing(func(http.ResponseWriter, *http.Request) bool { r.sim.Churn(1); return false })
	}
}

// onListing calls f before the node answers each request for the current state.
func (r *rig) onListing(f func(w http.ResponseWriter, req *http.Request) (handled bool)) {
	r.sim.Node(0).Intercept(func(w http.ResponseWriter, req *http.Request) bool {
		return req.URL.Query().Get("from") == "current" && f(w, req)
	})
}

func TestASnapshotThatCannotBeFinishedIsTakenAgain(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*iggytest.Server){
		"its anchor expires":     func(s *iggytest.Server) { s.ChurnActivity(30) },
		"a record is of no kind": func(s *iggytest.Server) { s.Append("streams", "stream_archived", `"stream_id":0`) },
		"the server is wiped":    func(s *iggytest.Server) { s.Wipe(); s.Churn(5) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, iggytest.Options{ActivityCapacity: 10})
			r.sim.Populate(1500)
			var spoiled atomic.Bool
			r.onListing(func(_ http.ResponseWriter, req *http.Request) bool {
				if req.URL.Query().Has("current_after") && !spoiled.Swap(true) {
					spoil(r.sim)
				}
				return false
			})
			if s := r.catchUp(r.start()).Status(); s.Errors[connector.CauseRebuild] == 0 {
				t.Errorf("no attempt failed: %+v", s)
			}
			r.wantOutline("initial")
			r.judge(judge.Options{})
		})
	}
}

func TestAHiccupDoesNotCostAHalfReadSnapshot(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	r.sim.Populate(1500)
	var begun, continued atomic.Int64
	r.onListing(func(w http.ResponseWriter, req *http.Request) bool {
		if !req.URL.Query().Has("current_after") {
			begun.Add(1)
			return false
		}
		return continued.Add(1) <= 3 && iggytest.Busy(w, req)
	})
	r.deliver()
	if begun.Load() != 1 {
		t.Errorf("the listing was begun %d times", begun.Load())
	}
}

func TestAFailingVoluntaryRebuildDoesNotHoldUpTheFeed(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	b := r.catchUp(r.start())
	r.onListing(iggytest.Busy)
	must(t, b.RequestRebuild())
	b.await("a failed attempt", failing(connector.CauseRebuild))
	r.sim.Churn(20)
	b.await("the changes", func(s connector.Status) bool { return s.Op == r.sim.HeadOp() })
	r.wantOutline("initial")
	r.sim.Node(0).Intercept(nil)
	r.catchUp(b)
	r.wantOutline("initial", "requested")
	r.judge(judge.Options{})
}

func TestBehindWaitsUntilARebuildIsRequested(t *testing.T) {
	slow(t, "the 5 s before Behind counts against readiness")
	r := newRig(t, iggytest.Options{})
	r.sim.Churn(30)
	b := r.catchUp(r.start())
	r.sim.Restore(10)
	b.await("behind to count", func(s connector.Status) bool { return !s.Ready && s.Errors[connector.CauseBehind] > 0 })
	r.wantOutline("initial")
	must(t, b.RequestRebuild())
	r.catchUp(b)
	r.wantOutline("initial", "reset all")
	r.judge(judge.Options{})
}
