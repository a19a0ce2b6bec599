package e2e

import (
	"slices"
	"testing"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
	"iggybridge/internal/test/testbed"
)

var (
	activityGroups = []string{"consumer_group_members", "sessions"}
	allGroups      = []string{
		"streams", "topics", "partitions", "consumer_groups", "consumer_group_members", "users", "personal_access_tokens", "sessions",
	}
)

// wantLost checks the last marker. The judge demands that it hides nothing, and this that it claims no more.
func (r *rig) wantLost(groups ...string) {
	r.t.Helper()
	last := r.feed.scan().completed[len(r.feed.completed)-1]
	if !slices.Equal(last.Data.Lost, groups) {
		r.t.Errorf("the %s marker says that %v were lost, want %v", last.Data.Reason, last.Data.Lost, groups)
	}
}

func TestInterruptedSnapshotIsFollowedByAWholeOne(t *testing.T) {
	inBothModes(t, func(t *testing.T, broker broker, r *rig) {
		b := r.begin()
		r.sim.PadStream(r.sim.CreateStream("large"), large)
		r.verify("initial")
		b.stop()
		broker.limitMessages(small) // which holds the next snapshot in its middle
		b = r.start(nil)
		b.requestRebuild()
		b.awaitTrouble(connector.CauseTooLarge, 1)
		b.Kill()

		broker.limitMessages(2 * large)
		r.sim.Churn(20)
		r.start(nil)
		if saw := r.verify("initial", "requested"); saw.Interrupted != 1 {
			t.Errorf("%d snapshots were interrupted, want 1", saw.Interrupted)
		}
	})
}

func TestEntityDeletedWhileHistoryExpiredIsGone(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, broker broker) {
		r, keys := newRig(t, broker, iggytest.Options{}), state{broker.readState()}
		events, stateSink := broker.sinks()
		r.env["BRIDGE_SINKS"] = events + "," + stateSink
		b := r.begin()
		doomed := r.sim.CreateStream("doomed")
		r.sim.CreateTopic(doomed, "and its child", 3)
		r.verify("initial")
		keys.verify(t, r.sim)
		b.stop()

		r.sim.DeleteStream(doomed)
		r.sim.CreateUser("the only record left")
		r.evict(1, 1)
		r.start(nil)
		r.verify("initial", "expired")
		r.wantLost(allGroups...)
		keys.verify(t, r.sim)
	})
}

func TestExpiryOfActivityLosesNoResourceRecord(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, broker broker) {
		r := newRig(t, broker, iggytest.Options{})
		r.begin()
		r.expireActivity()
		r.verify("initial", "expired")
		r.wantLost(activityGroups...)
	})
}

func TestRecordsAfterARestoreAreNotTakenForRepeats(t *testing.T) {
	inBothModes(t, func(_ *testing.T, _ broker, r *rig) {
		r.begin()
		head := r.sim.HeadOp()
		r.unseen(func() {
			r.sim.Restore(head - 15)
			r.sim.Churn(20)
		})
		r.verify("initial", "reset")
		r.wantLost(allGroups...)

		// After a wipe, even the changes that follow the snapshot have op numbers that the feed has carried.
		r.sim.Wipe()
		r.verify("initial", "reset", "reset")
		r.sim.Churn(2 * int(head))
		r.verify("initial", "reset", "reset")
	})
}

func TestRequestResetsABridgeThatIsAheadOfEveryNode(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneNATS(t), iggytest.Options{Nodes: 2})
	b := r.begin()
	r.sim.Restore(r.sim.HeadOp() - 15)
	b.await("to find every node behind", func(s connector.Status) bool { return s.Errors[connector.CauseBehind] > 0 })
	b.requestRebuild()
	r.verify("initial", "reset")
	r.sim.ChurnResources(30) // with the op numbers of changes that were delivered before
	r.verify("initial", "reset")
}

func TestRepeatedRebuildDeliversEveryItemAgain(t *testing.T) {
	inBothModes(t, func(t *testing.T, _ broker, r *rig) {
		b := r.start(nil)
		rebuilds := []string{"initial"}
		for range 2 {
			r.verify(rebuilds...)
			b.requestRebuild()
			rebuilds = append(rebuilds, "requested")
		}
		if saw, want := r.verify(rebuilds...), 3*len(r.sim.State()); saw.Items != want {
			t.Errorf("%d items arrived, want %d", saw.Items, want)
		}
		r.wantLost()
	})
}

func TestPeriodicRebuildsLoseNoChange(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, broker broker) {
		r := newRig(t, broker, iggytest.Options{MaxPage: 50})
		stopLoad := r.load()
		b := r.start(testbed.Env{"BRIDGE_REBUILD_INTERVAL": "300ms"})
		testbed.Eventually(t, "two periodic rebuilds", func() bool { return len(r.feed.rebuilds()) > 2 })
		b.stop()
		stopLoad()
		r.start(nil).await("to owe nothing", func(s connector.Status) bool { return s.Role == connector.Active && s.Rebuilding == "" })
		r.progress()
		r.verify(append([]string{"initial"}, slices.Repeat([]string{"periodic"}, len(r.feed.rebuilds())-1)...)...)
		r.wantLost()
	})
}

func TestChangeOfGroupsRebuildsAndNamesTheAddedOnes(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, broker broker) {
		r := newRig(t, broker, iggytest.Options{})
		r.opts.Groups = []string{"topics", "users"}
		b := r.start(testbed.Env{"BRIDGE_GROUPS": "topics,users"})
		r.verify("initial")
		b.stop()

		r.sim.Churn(100)
		r.opts.Groups = []string{"topics", "sessions"}
		r.start(testbed.Env{"BRIDGE_GROUPS": "topics,sessions"})
		r.verify("initial", "groups_changed")
		r.wantLost("sessions")
		r.sim.Churn(50)
		r.verify("initial", "groups_changed")
	})
}

func TestDeletedDestinationIsRecreatedAndRebuilt(t *testing.T) {
	inBothModes(t, func(_ *testing.T, broker broker, r *rig) {
		b := r.begin()
		// A checkpoint in a NATS stream goes with it, and only a running bridge remembers.
		if _, nats := broker.(*natsBroker); !nats || r.opts.AtLeastOnce {
			b.stop()
		}
		broker.deleteEvents()
		r.feed = &feed{Reader: broker.readEvents()}
		if b.Exited() {
			r.start(nil)
		}
		r.verify("destination_lost")
		r.wantLost(allGroups...)
		r.progress()
	})
}

func TestStartFromEarliestRescuesOlderResourceRecords(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, broker broker) {
		r := newRig(t, broker, iggytest.Options{})
		r.sim.Churn(200)
		r.evict(roomy, 5)
		r.opts.Start = judge.Earliest()
		r.start(testbed.Env{"BRIDGE_START": "earliest"})
		r.progress()
		r.verify()
		if first, want := open(r.feed.Values()[0]).Data.Op, r.sim.Histories()[0].Records[0].Op; first != want {
			t.Errorf("the feed begins at op %d, want %d", first, want)
		}
	})
}
