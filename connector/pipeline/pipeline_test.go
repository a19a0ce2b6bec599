package pipeline_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
	"iggybridge/internal/test/testbed"
)

func is(role connector.Role) func(connector.Status) bool {
	return func(s connector.Status) bool { return s.Role == role && s.Ready }
}

func TestAStandbyTakesOverAtOnceAfterACleanStop(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	r.cfg.Lease, r.cfg.Instance = time.Hour, "a"
	first := r.catchUp(r.start())
	r.cfg.Instance = "b"
	second := r.start()
	second.await("the standby", is(connector.Standby))
	if err := second.RequestRebuild(); err == nil || !strings.Contains(err.Error(), first.Status().Holder) {
		t.Errorf("got %v, want an error that names the holder", err)
	}
	first.Stop()
	r.sim.Churn(20)
	r.catchUp(second)
	r.wantOutline("initial")
	r.judge(judge.Options{})
}

func TestAFencedBridgeKeepsOutOnlyUntilItsSuccessorShows(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	r.cfg.Lease = time.Hour
	first := r.catchUp(r.start())
	r.inject(func([]connector.Message) (bool, error) { return false, connector.ErrFenced })
	r.sim.ChurnResources(1)
	first.await("to keep out", is(connector.Standby))
	r.inject(nil)
	second := r.catchUp(r.start())
	first.await("to see its successor", func(s connector.Status) bool { return s.Holder == second.Status().Holder })
	second.Stop()
	r.catchUp(first)
}

func TestTwoProcessesOfOneNameDoNotFight(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	r.cfg.Lease = time.Hour
	first := r.catchUp(r.start())
	second := r.catchUp(r.start())
	first.await("the first to stand by", is(connector.Standby))
	r.sim.Churn(20)
	if s := r.catchUp(second).Status(); s.Errors[connector.CauseSink] > 0 {
		t.Errorf("the successor was disturbed: %+v", s)
	}
	r.judge(judge.Options{})
}

// A pausableSession commits only while its mutex is free.
type pausableSession struct {
	connector.Destination
	sync.Mutex
}

func (s *pausableSession) Commit(ctx context.Context, messages []connector.Message, next checkpoint.Checkpoint) error {
	s.Lock()
	defer s.Unlock()
	return s.Destination.Commit(ctx, messages, next)
}

func TestADeposedBridgeNeitherConfirmsNorKeepsARebuildRequest(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	r.cfg.Lease = time.Hour
	log, connect, session := r.captureLog(), r.connect, &pausableSession{Destination: r.connect()}
	r.connect = func() connector.Destination { return session }
	first := r.catchUp(r.start())
	session.Lock()
	r.connect = connect
	second := r.catchUp(r.start()) // it has the holder's name, and so does not wait

	accepted := first.RequestRebuild()
	session.Unlock()
	must(t, accepted)
	if err := first.ConfirmRebuild(t.Context()); err == nil || !strings.Contains(err.Error(), second.Status().Holder) {
		t.Errorf("got %v, want an error that names the holder", err)
	}
	second.Stop()
	r.catchUp(first).Stop()
	r.wantOutline("initial")
	if !strings.Contains(log.String(), "dropped a request for a rebuild") {
		t.Errorf("the request was dropped in silence:\n%s", log)
	}
}

func TestAConfirmedRebuildRequestOutlastsItsBridge(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	session := &pausableSession{Destination: r.connect()}
	r.connect = func() connector.Destination { return session }
	b := r.catchUp(r.start())
	r.onListing(iggytest.Busy)

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	session.Lock()
	accepted, early := b.RequestRebuild(), b.ConfirmRebuild(ended)
	r.inject(func([]connector.Message) (bool, error) { // one failed commit does not lose the request
		r.fault = nil
		return false, errInjected
	})
	session.Unlock()
	must(t, accepted)
	if !errors.Is(early, context.Canceled) {
		t.Errorf("before the request was stored, got %v, want the context's error", early)
	}
	must(t, b.ConfirmRebuild(t.Context()))
	b.Stop()
	r.sim.Node(0).Intercept(nil)
	r.start().await("the rebuild", func(s connector.Status) bool { return s.Rebuilds[event.Requested] == 1 })
	r.wantOutline("initial", "requested")
}

func TestAHolderThatCannotReachIggyLetsGo(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	r.cfg.Lease = 50 * time.Millisecond
	b := r.catchUp(r.start())
	r.sim.Node(0).SetDown(true)
	testbed.Eventually(t, "the lease to be released", func() bool {
		c, err := r.connect().Look(t.Context())
		return err == nil && c.Lease.Holder == "" && !b.Status().Ready
	})
	r.sim.Churn(20)
	r.sim.Node(0).SetDown(false)
	r.catchUp(b)
	r.judge(judge.Options{})
}

func TestACheckpointThatIsNotOursStopsThePipeline(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	r.deliver()
	r.cfg.Source = "/other"
	r.start().wantStop("BRIDGE_SOURCE")
	r.stored = r.stored[:len(r.stored)/2]
	r.start().wantStop("damaged")
	r.wantOutline("initial")
}

func TestARefusalIsFatalOnlyAtFirstContact(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	b := r.catchUp(r.start())
	r.sim.SetPermitted(false)
	b.await("the refusal", failing(connector.CauseIggy))
	if err := r.start().result(); !errors.Is(err, connector.ErrRefused) {
		t.Errorf("a new pipeline returned %v, want ErrRefused", err)
	}
	r.sim.SetPermitted(true)
	r.catchUp(b)
}

func TestAnOversizeEventHoldsUntilTheLimitIsRaised(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	r.deliver()
	r.sim.ChurnResources(5)
	r.sim.PadStream(r.sim.CreateStream("large"), 10_000)
	large := r.sim.HeadOp()
	r.sim.ChurnResources(5)
	r.inject(func(messages []connector.Message) (bool, error) {
		if i := slices.IndexFunc(messages, func(m connector.Message) bool { return len(m.Body) > 10_000 }); i >= 0 {
			return false, &connector.TooLargeError{Index: i, Limit: 10_000, Setting: "the knob"}
		}
		return true, nil
	})
	b := r.start()
	b.await("a second offer", func(s connector.Status) bool { return s.Errors[connector.CauseTooLarge] >= 2 })
	if s := b.Status(); s.Ready || s.Op != large-2 && s.Op != large-1 || !strings.Contains(s.Problem, "stream_updated") || !strings.Contains(s.Problem, "the knob") {
		t.Errorf("before op %d, the status is %+v", large, s)
	}
	r.inject(nil)
	r.catchUp(b)
	r.wantOutline("initial")
	r.judge(judge.Options{})
}

func TestHeartbeatsNeedAFreshAnswer(t *testing.T) {
	slow(t, "retries that have backed off")
	r := newRig(t, iggytest.Options{})
	r.cfg.HeartbeatInterval = time.Millisecond
	b := r.start()
	beats := func() uint64 { return b.Status().Messages[string(event.KindHeartbeat)] }
	testbed.Eventually(t, "heartbeats", func() bool { return beats() > 2 })
	r.sim.Node(0).SetDown(true)
	b.await("the outage", func(s connector.Status) bool { return s.Errors[connector.CauseIggy] > 3 })
	before := beats()
	b.await("more of the outage", func(s connector.Status) bool { return s.Errors[connector.CauseIggy] > 6 })
	if got := beats(); got != before {
		t.Errorf("%d heartbeats were sent without an answer", got-before)
	}
	r.judge(judge.Options{})
}

// A flakySink stores half of every third batch, and then fails.
type flakySink struct {
	*broker
	calls atomic.Int64
}

func (s *flakySink) Publish(_ context.Context, messages []connector.Message) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls.Add(1)%3 == 1 && s.calls.Load() < 8 {
		messages, err = messages[:(len(messages)+1)/2], errInjected
	}
	s.messages = append(s.messages, messages...)
	return err
}

func TestAtLeastOnceRepeatsEventsUnderTheSameNumbers(t *testing.T) {
	r := newRig(t, iggytest.Options{MaxPage: 20})
	r.sim.Churn(200)
	folder, err := checkpoint.OpenFolder(t.TempDir())
	must(t, err)
	t.Cleanup(func() { _ = folder.Close() })
	sink := &flakySink{broker: r.broker}
	r.cfg.From, r.connect = iggy.Earliest, func() connector.Destination { return connector.AtLeastOnce(sink, folder.File("sink")) }
	r.deliver()
	if summary := r.judge(judge.Options{AtLeastOnce: true, Start: judge.AfterOp(0)}); summary.Repeats == 0 || summary.Epochs != 1 {
		t.Errorf("got %+v, want repeats within one epoch", summary)
	}
}

// Otherwise a restart could begin it earlier, on a node that retains more, under the same numbers.
func TestARescueIsPlacedBeforeItsFirstEvent(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	folder, err := checkpoint.OpenFolder(t.TempDir())
	must(t, err)
	t.Cleanup(func() { _ = folder.Close() })
	sink := &flakySink{broker: r.broker}
	sink.calls.Store(100)
	r.connect = func() connector.Destination { return connector.AtLeastOnce(sink, folder.File("sink")) }
	r.deliver()
	r.sim.ChurnResources(20)
	r.sim.Node(0).SetCapacity(5, 5)
	sink.calls.Store(6) // the rescue's first event is stored, and not acknowledged
	r.sim.Node(0).Intercept(func(w http.ResponseWriter, req *http.Request) bool {
		return sink.calls.Load() > 6 && iggytest.Busy(w, req)
	})
	b := r.start()
	b.await("the failure", failing(connector.CauseSink))
	b.Stop()
	if saved, err := folder.File("sink").Load(); err != nil || saved.Position.Done != r.sim.HeadOp()-5 || saved.Rebuild.Lost != iggy.Known {
		t.Errorf("the checkpoint does not say where the rescue began: %+v, %v", saved, err)
	}
}
