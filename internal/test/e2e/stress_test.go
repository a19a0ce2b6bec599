package e2e

import (
	"strings"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

// newStressRig has small rings, and the default lease, which a slow link can renew.
func newStressRig(t *testing.T, b broker, items int) *rig {
	r := newRig(t, b, iggytest.Options{ActivityCapacity: smallRing})
	r.sim.Populate(items)
	delete(r.env, "BRIDGE_LEASE")
	return r
}

func TestHistoryOutlastsTheRingsWhileASnapshotIsPublished(t *testing.T) {
	on(t, ownBrokers, func(t *testing.T, broker broker) {
		r := newStressRig(t, broker, 12_000)
		b := r.begin()
		setLink(broker, oneMegabit, 100*time.Millisecond)
		b.requestRebuild()
		testbed.Eventually(t, "the snapshot to be listed", func() bool { return strings.Contains(b.Stderr(), `"reason":"requested"`) })
		stopLoad := r.wrapRings()
		setLink(broker, 0, 100*time.Millisecond)
		testbed.Eventually(t, "the snapshot", func() bool { return len(r.feed.rebuilds()) > 1 })
		stopLoad()
		r.verify("initial", "requested")
	})
}

func TestChangesFlowAndNoneIsLostWhileADistantIggyIsListed(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, broker broker) {
		r := newStressRig(t, broker, 1000)
		b := r.begin()
		r.sim.Node(0).SetDelay(100 * time.Millisecond)
		begun, release := r.slowListings()
		b.requestRebuild()
		testbed.Eventually(t, "the listing to begin", begun)
		stopLoad := r.wrapRings()
		r.progress()
		if len(r.feed.scan().started) > 1 {
			t.Fatal("changes waited for the listing")
		}
		release()
		r.feed.awaitMarker(t, 1)
		stopLoad()
		r.verify("initial", "requested")
		if failed := b.awaitActive().Errors[connector.CauseRebuild]; failed > 0 {
			t.Errorf("%d listings were given up", failed)
		}
	})
}

func TestOutageThatOutlastsTheRingsLosesNothingWithinTheBuffer(t *testing.T) {
	on(t, ownBrokers, func(t *testing.T, broker broker) {
		r := newRig(t, broker, iggytest.Options{ActivityCapacity: smallRing})
		r.begin()
		setDown(broker, true)
		r.wrapRings()()
		setDown(broker, false)
		r.verify("initial")
	})
}

func TestBacklogMovesOverASlowLink(t *testing.T) {
	on(t, ownBrokers, func(t *testing.T, broker broker) {
		r := newRig(t, broker, iggytest.Options{})
		delete(r.env, "BRIDGE_LEASE")
		r.begin().stop()
		r.sim.Churn(4000)
		setLink(broker, oneMegabit, 0)
		before, b := r.feed.Len(), r.start(nil)
		const someSeconds = 600 // events
		status := b.await("to move, or fail", func(s connector.Status) bool {
			return r.feed.Len() > before+someSeconds || s.Errors[connector.CauseSink] > 0
		})
		if status.Errors[connector.CauseSink] > 0 {
			t.Fatalf("after %d events, the slow link was taken for a fault: %s", r.feed.Len()-before, status.Problem)
		}
		setLink(broker, 0, 0)
		r.verify("initial")
	})
}

func TestSnapshotSurvivesCommitsThatFail(t *testing.T) {
	on(t, ownBrokers, func(t *testing.T, broker broker) {
		r := newStressRig(t, broker, 6000)
		setLink(broker, 8*oneMegabit, 0)
		r.start(nil)
		r.feed.awaitMarker(t, 0)
		loseAcknowledgement(t, broker)
		seen := r.feed.Len()
		testbed.Eventually(t, "the feed to go on", func() bool { return r.feed.Len() > seen })
		for _, proxy := range broker.proxies() {
			proxy.Cut()
		}
		setLink(broker, 0, 0)
		if saw := r.verify("initial"); saw.Interrupted > 0 {
			t.Errorf("%d snapshots were begun again", saw.Interrupted)
		}
	})
}

func TestSnapshotThatTheBrokerKeepsRefusingStaysOneProblem(t *testing.T) {
	on(t, ownBrokers, func(t *testing.T, broker broker) {
		r := newRig(t, broker, iggytest.Options{})
		b := r.begin()
		r.sim.Populate(100)
		// NATS is left room for half of this. The other items must fit in it, or the bridge rightly recovers with a smaller batch of them.
		const refused = 3 * large
		r.sim.PadStream(r.sim.CreateStream("large"), refused)
		r.verify("initial")
		relent := broker.refuse(refused)
		earlier := b.Stderr() // which may tell of a recovery while the broker was starting
		b.requestRebuild()
		b.await("to be refused again and again", func(s connector.Status) bool {
			return s.Errors[connector.CauseSink]+s.Errors[connector.CauseTooLarge] >= 6
		})
		log := strings.TrimPrefix(b.Stderr(), earlier)
		if listed := strings.Count(log, `"reason":"requested"`); listed > 3 || strings.Contains(log, `"recovered"`) {
			t.Errorf("the snapshot was listed %d times, and a recovery logged %d times", listed, strings.Count(log, `"recovered"`))
		}
		relent()
		r.verify("initial", "requested")
	})
}

func TestLossesAreAnnouncedWhileIggyOutrunsTheBroker(t *testing.T) {
	on(t, ownBrokers, func(t *testing.T, broker broker) {
		const ring = 8000 // which wraps while the broker takes what it holds
		r := newRig(t, broker, iggytest.Options{ResourceCapacity: ring, ActivityCapacity: ring})
		r.env["BRIDGE_BUFFER"], r.env["BRIDGE_LEASE"] = "64KiB", "10s"
		b := r.begin()
		setLink(broker, 8*oneMegabit, 0) // about 1,500 events a second
		var matched int
		stopLoad := r.repeat(func() { // three ops for each event, however slow the machine is
			taken := r.feed.Len()
			r.sim.ChurnResources(max(3*(taken-matched), 30))
			matched = taken
		})
		testbed.Eventually(t, "a loss to be announced under the load", func() bool { return len(r.feed.rebuilds()) > 1 })
		stopLoad()
		setLink(broker, 0, 0)
		rebuilds := r.settle(b)
		r.verify(rebuilds...)
		wantOnly(t, rebuilds[1:], "expired")
		if warnings := strings.Count(b.Stderr(), `"level":"WARN"`); warnings > 4*len(rebuilds) {
			t.Errorf("%d warnings were logged for %d rebuilds", warnings, len(rebuilds))
		}
	})
}

func TestBridgeThatDropsChangesIsNotReadyAndLags(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, broker broker) {
		r := newRig(t, broker, iggytest.Options{})
		b := r.begin()
		whole := b.awaitActive()
		allowListings := r.refuseListings()
		r.expireActivity()
		expired := time.Now()
		for range 10 {
			r.sim.ChurnActivity(5)
			r.progress() // resource records are still rescued
			s := b.await("to see the head", func(s connector.Status) bool { return s.HeadOp == r.sim.HeadOp() })
			if s.Ready || b.Ready() || s.Op >= s.HeadOp || s.CompleteAt.After(expired) {
				t.Fatalf("the feed is whole only up to op %d, but the bridge reports %+v", whole.Op, s)
			}
		}
		allowListings()
		r.verify("initial", "expired")
		testbed.Eventually(t, "the bridge to be ready again", b.Ready)
	})
}
