package pipeline_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
	"iggybridge/internal/test/testbed"
)

var smallRings = iggytest.Options{ResourceCapacity: 50, ActivityCapacity: 50}

// clog gives the bridge more than its queue holds, so that only the buffer can keep what follows.
func (r *rig) clog(b *bridge) {
	id := r.sim.CreateStream("large")
	for range 12 {
		r.sim.PadStream(id, 300_000)
		head := r.sim.HeadOp()
		b.await("to read the log", func(s connector.Status) bool { return s.HeadOp >= head })
	}
	r.sim.DeleteStream(id)
}

func TestAnOutageThatOutlastsTheRingsLosesNothing(t *testing.T) {
	r := newRig(t, smallRings)
	b := r.catchUp(r.start())
	r.inject(refuseAll)
	r.clog(b)
	r.outlastRings(b)
	r.inject(nil)
	r.catchUp(b)
	r.wantOutline("initial")
	r.judge(judge.Options{})
}

func TestAFullBufferIsAnAnnouncedLoss(t *testing.T) {
	r := newRig(t, smallRings)
	r.buffer = 1
	b := r.catchUp(r.start())
	r.inject(refuseAll)
	r.clog(b)
	r.outlastRings(b)
	r.inject(nil)
	r.catchUp(b)
	r.wantOutline("initial", "changes", "expired all")
	r.judge(judge.Options{})
}

func TestAStandbyLosesNothingThatExpiredBeforeItsTurn(t *testing.T) {
	r := newRig(t, smallRings)
	r.cfg.Lease, r.cfg.Instance, r.maxBatch = time.Hour, "first", 7
	first := r.catchUp(r.start())
	r.cfg.Instance = "second"
	second := r.start()
	second.await("the standby", is(connector.Standby))
	r.inject(refuseAll)
	r.outlastRings(second)
	// The holder gets a little further, to a cursor that the standby has never seen.
	r.inject(func(messages []connector.Message) (bool, error) {
		if len(r.messages) > 20 {
			return refuseAll(messages)
		}
		return true, nil
	})
	second.await("to see the holder's progress", func(s connector.Status) bool { return s.Seq > 20 })
	r.inject(func(messages []connector.Message) (bool, error) {
		if len(messages) > 0 {
			r.fault = nil
			return false, connector.Stop("a crash")
		}
		return true, nil
	})
	first.wantStop("a crash")
	r.catchUp(second)
	r.wantOutline("initial")
	r.judge(judge.Options{})
}

func TestAHolderThatLetsGoGetsTheLeaseBackFromAStandbyThatWouldLoseHistory(t *testing.T) {
	slow(t, "the holder to let go twice")
	r := newRig(t, smallRings)
	r.cfg.Lease, r.cfg.Instance = time.Second, "first"
	first := r.catchUp(r.start())
	r.inject(func(messages []connector.Message) (bool, error) {
		if len(messages) > 0 {
			return false, &connector.BusyError{Wait: 100 * time.Millisecond, Err: errInjected}
		}
		return true, nil
	})
	r.outlastRings(first)
	first.await("to let go", func(s connector.Status) bool { return s.Role == connector.Waiting })
	first.await("to hold again", func(s connector.Status) bool { return s.Role == connector.Active })
	r.cfg.Instance = "second"
	second := r.start()
	second.await("the standby", standsBy)
	second.await("to leave the free lease alone", func(s connector.Status) bool { return s.Role != connector.Standby })
	r.inject(nil)
	r.catchUp(first)
	r.wantOutline("initial")
}

func TestChangesBeforeAMarkerAreKeptUntilTheyAreStored(t *testing.T) {
	slow(t, "retries that have backed off")
	r := newRig(t, smallRings)
	b, op := r.catchUp(r.start()), r.sim.HeadOp()
	b.Stop()
	saved := check(r.connect().Look(t.Context()))
	saved.Rebuild.Owe(event.Requested, 0)
	r.stored = saved.Encode()
	var outage atomic.Bool
	r.onListing(func(w http.ResponseWriter, req *http.Request) bool { return !outage.Load() && iggytest.Busy(w, req) })
	b = r.start()
	b.await("to follow", is(connector.Active))
	r.inject(refuseAll)
	r.outlastRings(b)
	listings, failures := r.sim.Node(0).Requests(), b.Status().Errors[connector.CauseSink]
	outage.Store(true)
	b.await("the listing to have had its time", func(s connector.Status) bool {
		return r.sim.Node(0).Requests() > listings+100 && s.Errors[connector.CauseSink] > failures+1
	})
	r.inject(func(messages []connector.Message) (bool, error) { // half a batch, which ends the term
		if len(messages) < 2 {
			return true, nil
		}
		r.messages, r.fault = append(r.messages, messages[0]), nil
		return false, errInjected
	})
	r.catchUp(b)
	r.wantEveryChangeAfter(op)
}

func TestASnapshotThatOutlastsTheRingsLosesNothing(t *testing.T) {
	t.Parallel()
	for _, slowly := range []string{"listed", "published"} {
		t.Run(slowly, func(t *testing.T) {
			r := newRig(t, iggytest.Options{ActivityCapacity: 50})
			r.sim.Populate(4000)
			r.sim.Churn(300)
			b := r.catchUp(r.start())
			var stalled atomic.Bool
			gate := make(chan struct{})
			r.onListing(func(_ http.ResponseWriter, req *http.Request) bool {
				if slowly == "listed" && req.URL.Query().Has("current_after") {
					stalled.Store(true)
					<-gate
				}
				return false
			})
			if slowly == "published" {
				r.inject(refuse(event.KindItem))
			}
			must(t, b.RequestRebuild())
			b.await("the snapshot to stall", func(s connector.Status) bool { return stalled.Load() || s.Errors[connector.CauseSink] > 0 })
			r.outlastRings(b)
			if slowly == "listed" {
				b.await("the changes to flow meanwhile", func(s connector.Status) bool { return s.Op == r.sim.HeadOp() && s.Ready })
			}
			close(gate)
			r.inject(nil)
			if s := r.catchUp(b).Status(); s.Errors[connector.CauseRebuild] > 0 {
				t.Errorf("a snapshot was given up: %+v", s)
			}
			r.wantOutline("initial", "requested")
			r.judge(judge.Options{})
		})
	}
}

// Iggy refuses to go on with a listing whose anchor has left a ring that it selects.
func TestAVoluntarySnapshotEndsAlthoughEveryWholeListingExpires(t *testing.T) {
	t.Parallel()
	for _, keys := range []bool{false, true} {
		t.Run(fmt.Sprint("keys ", keys), func(t *testing.T) {
			r := newRig(t, iggytest.Options{ActivityCapacity: 50})
			r.sim.Populate(1500)
			r.sim.ChurnActivity(200)
			if keys {
				r.keepState()
			}
			b := r.catchUp(r.start())
			r.expireWholeListings(b)
			must(t, b.RequestRebuild())
			b.await("the rebuild", func(s connector.Status) bool { return s.Rebuilds[event.Requested] == 1 })
			r.catchUp(b)
			if keys {
				r.judgeState(nil)
			} else {
				r.wantOutline("initial", "requested")
				r.judge(judge.Options{})
			}
		})
	}
}

func TestASnapshotSurvivesFailedCommits(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	r.sim.Populate(600)
	commits := 0
	r.maxBatch = 20
	r.inject(func([]connector.Message) (bool, error) {
		commits++
		if commits%10 == 0 {
			return commits%20 == 0, errInjected
		}
		return true, nil
	})
	r.deliver()
	r.wantOutline("initial")
	r.judge(judge.Options{})
}

func TestSnapshotsThatKeepBeingInterruptedWaitLonger(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	r.cfg.Lease, r.maxBatch = 50*time.Millisecond, 1
	r.inject(func(messages []connector.Message) (bool, error) {
		if store, _ := refuse(event.KindCompleted)(messages); !store {
			return false, connector.ErrFenced
		}
		return true, nil
	})
	r.start().await("to hold off", func(s connector.Status) bool {
		return !s.Ready && strings.Contains(s.Problem, "4 snapshots in a row were interrupted: the next begins in 2s")
	})
}

func TestEachLossIsAnnouncedAlthoughTheSinkNeverCatchesUp(t *testing.T) {
	r := newRig(t, iggytest.Options{ResourceCapacity: 200, ActivityCapacity: 200})
	r.buffer = 1
	b := r.catchUp(r.start())
	r.inject(func(messages []connector.Message) (bool, error) {
		r.sim.Churn(min(3*len(messages), 500) + 1)
		return true, nil
	})
	r.sim.Churn(1000)
	b.await("three markers", func(s connector.Status) bool { return s.Rebuilds[event.Expired] >= 3 })
	r.inject(nil)
	r.catchUp(b)
	r.judge(judge.Options{})
}

func TestASinkThatWithholdsChangesIsNotReadyAndItsLagGrows(t *testing.T) {
	t.Parallel()
	for name, arrange := range map[string]func(*rig){
		"a feed after an expiry": func(r *rig) { r.deliver(); r.sim.ChurnActivity(60) },
		"restarted keys":         func(r *rig) { r.keepState(); r.cfg.StopOnReset = true; r.deliver() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, smallRings)
			arrange(r)
			r.onListing(iggytest.Busy)
			restarted := time.Now()
			b := r.start()
			b.await("a failed snapshot", failing(connector.CauseRebuild))
			before := b.Status()
			if lacksChanges := before.Op < r.sim.HeadOp(); lacksChanges && before.CompleteAt.After(restarted) {
				t.Errorf("the lag began again at the restart: %+v", before)
			}
			r.sim.ChurnResources(5)
			b.await("to read on", func(s connector.Status) bool {
				return s.HeadOp == r.sim.HeadOp() && s.Errors[connector.CauseRebuild] > before.Errors[connector.CauseRebuild]+1
			})
			if s := b.Status(); s.Ready || s.Op != before.Op || s.CompleteAt != before.CompleteAt || !strings.Contains(s.Problem, "consumers lack changes") {
				t.Errorf("it went from %+v to %+v", before, s)
			}
			r.sim.Node(0).Intercept(nil)
			r.catchUp(b)
		})
	}
}

func TestTheRebuildIntervalFitsTheRetentionUnlessItWasChosen(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	log := r.captureLog()
	r.retention, r.cfg.RebuildInterval = 200*time.Millisecond, time.Hour
	r.deliver()
	if !strings.Contains(log.String(), "retention is below BRIDGE_REBUILD_INTERVAL") {
		t.Errorf("no warning in: %s", log)
	}
	r.wantOutline("initial")
	r.cfg.RebuildWithinRetention = true
	r.start().await("snapshots", func(s connector.Status) bool { return s.Rebuilds[event.Periodic] > 1 })
}

func TestTheRecordsBeforeADamagedOneArrive(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	r.deliver()
	r.sim.ChurnResources(20)
	good := r.sim.Histories()[0].Records
	r.sim.Append("streams", "stream_updated", `"name":"broken\x"`)
	damaged := r.sim.HeadOp()
	r.sim.ChurnResources(5)
	b := r.start()
	testbed.Eventually(t, "the good records, and the error", func() bool {
		s, feed := b.Status(), r.snapshot()
		return !s.Ready && strings.Contains(s.Problem, fmt.Sprint("op ", damaged)) && strings.HasSuffix(feed[len(feed)-1].ID, good[len(good)-1].Checksum)
	})
}
