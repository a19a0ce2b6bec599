package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/promise"
	"iggybridge/internal/test/testbed"
)

// changeAndEvict makes changes, and has Iggy evict them once the bridges have read them.
func (s *site) changeAndEvict(bridges ...bridge) {
	s.t.Helper()
	for range 3 { // a bridge that knows of a later head has had time to read up to the earlier one
		s.sim.ChurnResources(10)
		s.sim.ChurnActivity(10)
		for _, b := range bridges {
			b.await("to read the log", func(status connector.Status) bool { return status.HeadOp == s.sim.HeadOp() })
		}
	}
	s.evict(20, 20)
}

func (b bridge) awaitEvicted() {
	b.t.Helper()
	b.await("to hold evicted changes", func(s connector.Status) bool { return s.EvictedChanges > 0 })
}

func TestARolloutDuringAnOutageLosesNothing(t *testing.T) {
	on(t, ownBrokers, func(t *testing.T, broker broker) {
		r := newRig(t, broker, iggytest.Options{})
		old := r.begin()
		setDown(broker, true)
		r.sim.Churn(20)
		fresh := r.start(testbed.Env{"BRIDGE_INSTANCE": "second"})
		r.changeAndEvict(old, fresh)
		fresh.awaitEvicted()

		old.awaitEvicted()
		status := testbed.StartBridge(t, testbed.Env{"BRIDGE_HTTP_ADDR": old.Addr()}, "status")
		testbed.MustHold(t, status.Finish(1), "Changes that Iggy has evicted", "do not stop it")
		old.HangUp()
		testbed.MustHold(t, old.Finish(0), "Iggy has evicted", `"evicted_changes":`)

		r.changeAndEvict(fresh)
		setDown(broker, false)
		r.verify("initial")
		fresh.await("to have nothing to lose", func(s connector.Status) bool { return s.Ready && s.EvictedChanges == 0 })
	})
}

func TestANewBridgeLeavesTheFeedToTheOneThatHasTheOnlyCopy(t *testing.T) {
	on(t, ownBrokers, func(t *testing.T, broker broker) {
		r := newRig(t, broker, iggytest.Options{})
		old := r.begin()
		setDown(broker, true)
		r.changeAndEvict(old)
		fresh := r.start(testbed.Env{"BRIDGE_INSTANCE": "second"})
		fresh.await("to reach Iggy", func(s connector.Status) bool { return s.HeadOp > 0 })
		for began := time.Now(); time.Since(began) <= time.Second; { // a shorter wait for the broker is no outage
			r.changeAndEvict(old, fresh)
		}
		if code, _ := fresh.Get("/readyz?routes=false"); code != http.StatusServiceUnavailable {
			t.Errorf("the new bridge answers %d during the outage", code)
		}

		// The old bridge is the later one to notice that the broker is back.
		old.Pause()
		setDown(broker, false)
		fresh.await("to outwait the lease", func(s connector.Status) bool { return s.LogID != "" && s.Role != connector.Standby })
		old.Resume()

		fresh.AwaitReady()
		old.stop()
		r.progress()
		r.verify("initial")
	})
}

func TestStoppingTheOnlyCopyCostsNoChangeThatTheNewBridgeCouldRead(t *testing.T) {
	on(t, ownBrokers, func(t *testing.T, broker broker) {
		r := newRig(t, broker, iggytest.Options{})
		route := r.withBrokerRoute(broker, "all", nil)
		old := r.begin()
		r.awaitPromise(promise.Route{}, route)
		setDown(broker, true)
		r.changeAndEvict(old)
		old.stop()

		started := r.sim.HeadOp()
		fresh := r.start(nil)
		r.changeAndEvict(fresh)
		r.changeAndEvict(fresh)
		setDown(broker, false)
		r.verify("initial", "expired")
		r.awaitPromise(promise.Route{}, route)

		feed := string(bytes.Join(r.feed.Values(), nil))
		for _, record := range r.sim.Histories()[0].Records {
			if record.Op > started {
				testbed.MustHold(t, feed, fmt.Sprintf("%d-%d-%s", record.Op, record.Ordinal, record.Checksum))
			}
		}
		wantRouteGaps(t, route, "expired")
	})
}

// rollOutDuringOutage replaces every bridge while the target is down, and then evicts what only the new ones have read.
// It is over before the round's other faults strike: a bridge that is killed rightly loses what only it still had.
func (s *suite) rollOutDuringOutage() {
	for _, b := range s.bridges { // one that the last round has just started may not catch signals yet
		b.await("to answer", func(connector.Status) bool { return true })
	}
	setDown(s.target, true)
	s.evict(smallRing, smallRing) // so that the new bridges soon have read it all
	for i := range s.bridges {
		s.bridges[i].Terminate()
	}
	for i, old := range s.bridges {
		old.Finish(0)
		s.startBridge(i)
	}

	events, _ := s.target.sinks()
	s.awaitHeadOnEachBridge(s.sim.HeadOp() + smallRing/2)
	for _, other := range s.sides {
		if other != s.target {
			op := s.sim.HeadOp()
			testbed.Eventually(s.t, "the other feed to catch up", func() bool { return other.feed.reached(s.sim.LogID(), op) })
		}
	}
	s.eachNode(func(n *iggytest.Node) { n.SetCapacity(smallRing/4, smallRing/4) })
	for _, b := range s.bridges {
		b.await("to hold evicted changes", func(status connector.Status) bool { return status.Name == events && status.EvictedChanges > 0 })
	}
	s.eachNode(func(n *iggytest.Node) { n.SetCapacity(roomy, roomy) })

	setDown(s.target, false)
	s.awaitProgress()
	s.victim = s.holder(events)
}

func (s *suite) awaitHeadOnEachBridge(op uint64) {
	for _, b := range s.bridges {
		b.await(fmt.Sprint("to see op ", op), func(status connector.Status) bool { return status.HeadOp >= op })
	}
}
