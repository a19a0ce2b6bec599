package pipeline_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
)

// An outage is a time in which the broker does not answer at all.
type outage struct {
	*session
	lasts *atomic.Bool
}

func (o outage) Look(ctx context.Context) (checkpoint.Checkpoint, error) {
	for o.lasts.Load() {
		if ctx.Err() != nil {
			return checkpoint.Checkpoint{}, ctx.Err()
		}
		time.Sleep(time.Millisecond)
	}
	return o.session.Look(ctx)
}

// startInOutage returns once the bridge, which can see no checkpoint until the outage ends, has read what Iggy has.
func (r *rig) startInOutage() (b *bridge, end func()) {
	r.t.Helper()
	lasts := new(atomic.Bool)
	lasts.Store(true)
	r.connect = func() connector.Destination { return outage{&session{broker: r.broker}, lasts} }
	b = r.start()
	r.awaitPolls(b)
	return b, func() { lasts.Store(false) }
}

// awaitPolls returns once b has asked Iggy often enough to have read it all.
func (r *rig) awaitPolls(b *bridge) {
	r.t.Helper()
	r.awaitRequests(b, 30)
}

func (r *rig) awaitRequests(b *bridge, more int) {
	r.t.Helper()
	goal := r.sim.Node(0).Requests() + more
	b.await("to read the log", func(connector.Status) bool { return r.sim.Node(0).Requests() > goal })
}

// evictedAfter counts the records after op that rings of this size no longer serve. An op goes as a whole.
func (r *rig) evictedAfter(op uint64, capacity int) (evicted int) {
	rings := map[bool][]uint64{}
	for _, record := range r.sim.Histories()[0].Records {
		isActivity := iggy.Activity.Has(iggy.GroupNamed(record.Group))
		rings[isActivity] = append(rings[isActivity], record.Op)
	}
	for _, ops := range rings {
		if len(ops) <= capacity {
			continue
		}
		lastEvicted := ops[len(ops)-capacity-1]
		for _, recordOp := range ops {
			if op < recordOp && recordOp <= lastEvicted {
				evicted++
			}
		}
	}
	return evicted
}

func standsBy(s connector.Status) bool { return s.Role == connector.Standby }

func TestABridgeThatStartsDuringAnOutageLosesNothing(t *testing.T) {
	t.Parallel()
	for _, groups := range []iggy.Groups{iggy.All, iggy.Resource} {
		for _, earlier := range []int{0, 200} {
			t.Run(fmt.Sprint(groups, " after ", earlier), func(t *testing.T) {
				r := newRig(t, smallRings)
				r.cfg.Groups = groups
				r.sim.Churn(earlier)
				r.deliver()
				r.sim.Churn(5)
				b, end := r.startInOutage()
				r.outlastRings(b)
				end()
				r.catchUp(b)
				r.wantOutline("initial")
				r.judge(judge.Options{Groups: groups.Names()})
			})
		}
	}
}

func TestANewFeedFromTheEarliestRecordOutlastsAnOutage(t *testing.T) {
	r := newRig(t, smallRings)
	r.cfg.From = iggy.Earliest
	b, end := r.startInOutage()
	r.outlastRings(b)
	end()
	r.catchUp(b)
	r.wantEveryChangeAfter(0)
}

func TestALossBeforeTheStartCostsNoLaterChange(t *testing.T) {
	t.Parallel()
	for lost, lose := range map[string]func(*iggytest.Server){
		"activity": func(sim *iggytest.Server) { sim.ChurnResources(5); sim.ChurnActivity(100) },
		"all":      func(sim *iggytest.Server) { sim.Churn(400) },
	} {
		t.Run(lost, func(t *testing.T) {
			r := newRig(t, smallRings)
			r.deliver()
			lose(r.sim)
			started := r.sim.HeadOp()
			b, end := r.startInOutage()
			r.outlastRings(b)
			end()
			r.catchUp(b)
			r.wantOutline("initial", "changes", "changes", "expired "+lost)
			r.wantEveryChangeAfter(started)
			r.judge(judge.Options{})
		})
	}
}

func TestWhatWasDeliveredLongAgoMakesRoomForWhatWasNot(t *testing.T) {
	r := newRig(t, iggytest.Options{ResourceCapacity: 600, MaxPage: 50})
	r.cfg.Groups = iggy.Resource
	r.buffer = 200 << 10
	r.sim.ChurnResources(1000)
	r.deliver()
	b, end := r.startInOutage()
	for before := r.sim.HeadOp(); r.evictedAfter(before, 600) < 50; {
		r.sim.ChurnResources(25)
		r.awaitPolls(b)
	}
	end()
	r.catchUp(b)
	r.wantOutline("initial")
}

func TestKeptChangesOfARestoredHistoryDoNotContinueTheFeed(t *testing.T) {
	r := newRig(t, smallRings)
	backup := r.sim.HeadOp()
	r.sim.CreateStream("undone")
	r.deliver()
	r.sim.Restore(backup)
	r.sim.CreateStream("in-its-place")
	b, end := r.startInOutage()
	r.outlastRings(b)
	end()
	r.catchUp(b)
	r.wantOutline("initial", "reset all")
	r.judge(judge.Options{})
}

func TestEvictedChangesAreCountedAndAStopWarnsOfThem(t *testing.T) {
	r := newRig(t, smallRings)
	log := r.captureLog()
	b := r.catchUp(r.start())
	delivered := r.sim.HeadOp()
	r.inject(refuseAll)
	r.clog(b)
	r.outlastRings(b)
	want := r.evictedAfter(delivered, 50)
	b.await("to count them", func(s connector.Status) bool { return s.EvictedChanges == want })
	b.Stop()
	if !strings.Contains(log.String(), fmt.Sprint("evicted_changes=", want)) {
		t.Errorf("no warning of %d changes in: %s", want, log)
	}
}

func TestAStandbyIsNotReadyWhileOnlyTheHolderHasChanges(t *testing.T) {
	r := newRig(t, smallRings)
	r.cfg.Lease = time.Hour
	r.cfg.Instance = "first"
	first := r.catchUp(r.start())
	r.cfg.Instance = "early"
	early := r.start()
	early.await("the standby", is(connector.Standby))
	r.inject(func(messages []connector.Message) (bool, error) {
		if len(messages) > 0 {
			return false, &connector.BusyError{Wait: 10 * time.Millisecond, Err: errInjected}
		}
		return true, nil
	})
	r.outlastRings(early)
	early.await("to be ready, with its own copy", func(s connector.Status) bool { return s.Ready && s.EvictedChanges > 0 })

	r.cfg.Instance = "late"
	late := r.start()
	late.await("the standby", standsBy)
	if s := late.Status(); s.Ready || !strings.Contains(s.Problem, "only the holder, first/") {
		t.Errorf("a standby without the changes reports %+v", s)
	}
	r.inject(nil)
	for _, b := range []*bridge{first, early, late} {
		b.await("to be ready, with nothing to lose", func(s connector.Status) bool { return s.Ready && s.EvictedChanges == 0 })
	}
	r.wantOutline("initial")
}

// crashAtEndOfPage leaves a checkpoint whose cursor alone says how much of its last op was published.
func (r *rig) crashAtEndOfPage() {
	r.t.Helper()
	r.maxBatch = 1
	var crashed atomic.Bool
	r.inject(func([]connector.Message) (bool, error) {
		saved, _ := checkpoint.Decode(r.stored)
		at := saved.Position
		isAtEndOfPage := at.Cursor != "" && at.SkipTo == progress.Mark{} && at.Seen > at.Done
		if isAtEndOfPage && !saved.Feed.Closed {
			crashed.Store(true)
			return false, errInjected
		}
		return true, nil
	})
	b := r.start()
	b.await("to crash", func(connector.Status) bool { return crashed.Load() })
	b.Stop()
	r.inject(nil)
	r.maxBatch = 100
}

func TestACheckpointAtTheEndOfAPageRepeatsNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		activity, resources int
		outline             []string
	}{
		"following": {20, 0, []string{"initial"}},
		"rescuing":  {100, 30, []string{"initial", "changes", "changes", "expired activity"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, iggytest.Options{ResourceCapacity: 80, ActivityCapacity: 50, MaxPage: 12})
			r.cfg.Instance = "restarted"
			r.deliver()
			r.sim.ChurnActivity(c.activity)
			r.sim.ChurnResources(c.resources)
			r.crashAtEndOfPage()
			b, end := r.startInOutage()
			r.outlastRings(b)
			end()
			r.catchUp(b)
			r.wantOutline(c.outline...)
			r.judge(judge.Options{})
		})
	}
}

func TestAnInterruptedRescueGoesOnFromWhatWasKept(t *testing.T) {
	r := newRig(t, iggytest.Options{ResourceCapacity: 80, ActivityCapacity: 50, MaxPage: 12})
	r.cfg.Instance = "restarted"
	r.deliver()
	r.sim.ChurnResources(30)
	r.sim.ChurnActivity(100)
	r.crashAtEndOfPage()
	b, end := r.startInOutage()
	r.outlastRings(b)
	end()
	r.catchUp(b)
	r.wantOutline("initial", "changes", "changes", "expired activity")
	r.judge(judge.Options{})
}

func TestKeptChangesOutlastAnIggyThatIsBehind(t *testing.T) {
	r := newRig(t, smallRings)
	r.deliver()
	r.sim.Churn(5)
	b, end := r.startInOutage()
	r.outlastRings(b)
	r.sim.Node(0).SetStarting(true)
	r.awaitRequests(b, 3)
	end()
	b.await("the term", is(connector.Active))
	r.sim.Node(0).SetStarting(false)
	r.catchUp(b)
	r.wantOutline("initial")
	r.judge(judge.Options{})
}

func TestKeptChangesOutlastAWipe(t *testing.T) {
	r := newRig(t, smallRings)
	r.deliver()
	before := len(r.sim.Histories()[0].Records)
	b, end := r.startInOutage()
	r.outlastRings(b)
	r.awaitPolls(b)
	records := len(r.sim.Histories()[0].Records)
	r.sim.Wipe()
	b.await("to count all that it holds", func(s connector.Status) bool { return s.EvictedChanges == records })
	end()
	r.catchUp(b)
	r.wantOutline("initial", "reset all")
	if got, want := r.judge(judge.Options{}).Changes, records-before; got != want {
		t.Errorf("got %d changes, want %d", got, want)
	}
}

func TestLatestIsWhenTheBridgeStartedAndNotWhenTheOutageEnded(t *testing.T) {
	r := newRig(t, smallRings)
	r.cfg.From = iggy.Latest
	r.sim.Churn(100)
	started := r.sim.HeadOp()
	b, end := r.startInOutage()
	r.outlastRings(b)
	end()
	r.catchUp(b)
	r.wantOutline("changes")
	r.judge(judge.Options{Start: judge.AfterOp(started)})
}

// An outageOfKeys is an outage of a state destination.
type outageOfKeys struct {
	outage
	connector.Loader
}

func TestKeysKeepNoHistoryDuringAnOutage(t *testing.T) {
	r := newRig(t, smallRings)
	var pages atomic.Int64
	r.sim.Node(0).Intercept(func(_ http.ResponseWriter, req *http.Request) bool {
		if req.URL.Query().Get("from") == string(iggy.Earliest) {
			pages.Add(1)
		}
		return false
	})
	lasts := new(atomic.Bool)
	lasts.Store(true)
	keys := &session{broker: r.broker}
	r.connect = func() connector.Destination { return outageOfKeys{outage{keys, lasts}, stateSession{keys}} }
	b := r.start()
	newRigBeside(t, smallRings).startInOutage() // a feed that started later has begun to keep the log by now
	if pages.Load() > 0 {
		t.Error("it read the log from the earliest record")
	}
	lasts.Store(false)
	r.catchUp(b)
	r.judgeState(nil)
}
