package e2e

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/promise"
	"iggybridge/internal/test/testbed"
)

func TestEachReleaseAndThisOneTakeOverFromEachOther(t *testing.T) {
	t.Parallel()
	for _, released := range testbed.ReleasedBinaries(t) {
		t.Run(filepath.Base(released), func(t *testing.T) {
			takeTurns(t, [2]string{released, testbed.Binary(t)})
		})
	}
}

func takeTurns(t *testing.T, binaries [2]string) {
	on(t, bothBrokers, func(t *testing.T, broker broker) {
		r, keys := newRig(t, broker, iggytest.Options{}), state{broker.readState()}
		events, stateSink := broker.sinks()
		r.env["BRIDGE_SINKS"], r.env["BRIDGE_LEASE"] = events+","+stateSink, "2s"
		start := func(i int) bridge {
			return bridge{testbed.StartBinary(t, binaries[i], r.env.With(testbed.Env{"BRIDGE_INSTANCE": []string{"released", "this"}[i]})), t}
		}
		awaitRole := func(b bridge, role connector.Role) {
			for _, sink := range []string{events, stateSink} {
				b.await("to be "+string(role)+" for "+sink, func(s connector.Status) bool { return s.Name == sink && s.Role == role && s.Ready })
			}
		}
		holder, stopLoad, rebuilds := start(0), r.load(), []string{"initial"}
		awaitRole(holder, connector.Active)
		for turn, leave := range []func(bridge){bridge.stop, bridge.stop, bridge.Kill, bridge.Kill} {
			successor := start((turn + 1) % 2)
			awaitRole(successor, connector.Standby)
			r.progress()
			leave(holder)
			holder = successor
			awaitRole(holder, connector.Active)
			r.progress()
			if turn < 2 { // so that each also goes on from the other's snapshot
				holder.requestRebuild()
				rebuilds = append(rebuilds, "requested")
				testbed.Eventually(t, "the rebuild", func() bool { return len(r.feed.rebuilds()) >= len(rebuilds) })
			}
		}
		stopLoad()
		r.verify(rebuilds...)
		keys.verify(t, r.sim)
	})
}

func TestRoutesGoOnWithoutAGapAfterAnUpgradeOrARollback(t *testing.T) {
	inBothDirections(t, func(t *testing.T, r *routedRig, from, to string) {
		running := r.startBinary(from)
		r.awaitPromises()
		r.sim.RenameTopic(r.sales, 0, "invoices")
		r.sim.ChurnActivity(20)
		r.awaitPromises()
		running.stop()

		r.sim.DeleteStream(r.sales)
		r.sim.Churn(50)
		running = r.startBinary(to)
		r.awaitPromises()
		running.requestRebuild()
		r.verify("initial", "requested")
		r.changeOnceMore()
		r.awaitPromises()
		wantRouteGaps(t, r.all)
		wantRouteGaps(t, r.team)
	})
}

// Two releases may make different things of a loss, so a resync is allowed here.
func TestRoutesKeepThePromiseAfterAnUpgradeOrARollbackDuringALoss(t *testing.T) {
	inBothDirections(t, func(_ *testing.T, r *routedRig, from, to string) {
		running := r.startBinary(from)
		r.awaitPromises()
		running.stop()

		// The rename out of the team's scope is lost, and only the last three records are rescued.
		r.sim.RenameStream(r.sales, "hr")
		r.sim.ChurnActivity(10)
		r.sim.CreateUser("lost")
		r.sim.CreateTopic(r.sales, "salaries", 1)
		r.sim.DeleteTopic(r.sales, 0)
		r.sim.CreateStream("sales-rescued")
		r.evict(3, 1)
		allowListings := r.refuseListings()
		running = r.startBinary(from)
		r.awaitLastRecord()
		running.stop()

		r.sim.CreateTopic(r.sales, "reviews", 1)
		r.sim.CreateStream("sales-later")
		r.startBinary(to)
		r.awaitLastRecord()
		allowListings()
		r.verify("initial", "expired")
		r.changeOnceMore()
		r.awaitPromises()
	})
}

// inBothDirections runs a test from the last release to this version, and the other way round.
func inBothDirections(t *testing.T, test func(t *testing.T, r *routedRig, from, to string)) {
	releases := testbed.ReleasedBinaries(t)
	last := releases[len(releases)-1]
	t.Parallel()
	t.Run("upgrade", func(t *testing.T) {
		t.Parallel()
		test(t, newRoutedRig(t), last, testbed.Binary(t))
	})
	t.Run("rollback", func(t *testing.T) {
		t.Parallel()
		test(t, newRoutedRig(t), testbed.Binary(t), last)
	})
}

const teamStreams = "sales-*"

// A routedRig has a feed on NATS, a route of everything, and one of a team's streams.
type routedRig struct {
	*rig
	all, team func() [][]byte
	// sales is the id of one of the team's streams. It has a topic with a consumer group.
	sales uint32
}

func newRoutedRig(t *testing.T) *routedRig {
	b := oneNATS(t)
	r := &routedRig{rig: newRig(t, b, iggytest.Options{})}
	r.all = r.withBrokerRoute(b, "all", nil)
	r.team = r.withBrokerRoute(b, "team", testbed.Env{"STREAMS": teamStreams})
	r.sales = r.sim.CreateStream("sales-eu")
	topic := r.sim.CreateTopic(r.sales, "orders", 2)
	r.sim.CreateConsumerGroup(r.sales, topic, "billing")
	return r
}

func (r *routedRig) startBinary(path string) bridge {
	r.t.Helper()
	return bridge{testbed.StartBinary(r.t, path, r.env), r.t}
}

func (r *routedRig) awaitPromises() {
	r.t.Helper()
	r.awaitPromise(promise.Route{}, r.all)
	r.awaitPromise(promise.Route{Streams: []string{teamStreams}}, r.team)
}

// awaitLastRecord also works during a loss, when no route can equal the server.
func (r *routedRig) awaitLastRecord() {
	r.t.Helper()
	op := fmt.Appendf(nil, `"cause":"record","op":%d,`, r.sim.HeadOp())
	for _, sent := range []func() [][]byte{r.all, r.team} {
		testbed.Eventually(r.t, "a route to send the last record", func() bool {
			return slices.ContainsFunc(sent(), func(e []byte) bool { return bytes.Contains(e, op) })
		})
	}
}

// changeOnceMore gives both routes an event, so that neither seems to have caught up before it has read all that came earlier.
func (r *routedRig) changeOnceMore() { r.sim.CreateStream("sales-last") }
