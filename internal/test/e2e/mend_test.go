package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/promise"
	"iggybridge/internal/test/testbed"
)

// wantMended waits for the snapshot that follows a gap, and demands that the present is known again.
func (s *scene) wantMended(route *sceneRoute, reason string) {
	s.t.Helper()
	route.await("a gap", func(sent tales) bool { return len(sent.ofType("gap")) > 0 })
	s.awaitSnapshots(2)
	s.awaitSynced(2)
	wantRouteGaps(s.t, route.read, reason)
	if got, want := s.feed.rebuilds(), []string{"initial", "requested"}; !slices.Equal(got, want) {
		s.t.Errorf("the feed was rebuilt for %v, want %v", got, want)
	}
	testbed.MustHold(s.t, s.ask("show"), "shop")
	testbed.MustHold(s.t, s.ask("access", "shop"), iggytest.Username)
	s.running.awaitRoute(route.name, "to be ready", routeIsReady)
}

// appendUnknownRecord commits what only a newer Iggy would.
func (s *scene) appendUnknownRecord() { s.sim.Append("sessions", "session_renewed", `"session":7`) }

func TestASnapshotFollowsARecordThatCannotBeApplied(t *testing.T) {
	s := natsScene(t)
	s.sim.CreateStream("shop")
	all := s.route("all", nil)
	s.open()

	s.appendUnknownRecord()
	s.wantMended(all, "unknown_record")
}

func TestASnapshotFollowsAnUnknownRecordInABridgeWithoutRoutes(t *testing.T) {
	s := natsScene(t)
	s.sim.CreateStream("shop")
	s.open()
	s.awaitSnapshots(1)

	s.appendUnknownRecord()
	s.awaitSnapshots(2)
	testbed.MustHold(t, s.ask("show"), "shop")
}

// makeHole has a bridge without routes publish the stream "shop", and takes that event out of the middle of the feed.
// It returns that bridge, which still runs.
func (s *scene) makeHole() bridge {
	s.t.Helper()
	s.running.stop()
	writer := s.start(testbed.Env{"BRIDGE_ROUTES": ""})
	s.sim.CreateStream("shop")
	s.sim.CreateUser("ann")
	s.awaitCommitted(writer)

	stream, err := s.broker.(*natsBroker).JetStream().Stream(s.t.Context(), natsStream)
	must(s.t, err)
	created, err := stream.GetLastMsgForSubject(s.t.Context(), "iggy.metadata.change.streams.stream_created")
	must(s.t, err)
	testbed.Eventually(s.t, "the feed to be read", func() bool { return s.feed.reached(s.sim.LogID(), s.sim.HeadOp()) })
	must(s.t, stream.DeleteMsg(s.t.Context(), created.Sequence))
	return writer
}

func TestASnapshotFollowsAHoleThatARouteMeets(t *testing.T) {
	s := natsScene(t)
	all := s.route("all", nil)
	s.open()

	s.makeHole().stop()
	s.running = s.start(nil)
	s.wantMended(all, "feed_gap")
	s.awaitPromise(promise.Route{}, all.read)
}

func TestARouteThatMeetsAHoleInAnotherBridgesFeedIsNotReadyAndNamesTheCure(t *testing.T) {
	s := natsScene(t)
	s.env = s.env.With(testbed.Env{"BRIDGE_LEASE": "10s"}) // so that a starved writer keeps the feed
	all := s.route("all", nil)
	s.open()

	writer := s.makeHole()
	s.running = s.start(testbed.Env{"BRIDGE_INSTANCE": "second"})
	all.await("a gap", func(sent tales) bool { return len(sent.ofType("gap")) > 0 })
	s.running.awaitRoute("all", "not to be ready, and to name POST /rebuild", func(status connector.Status) bool {
		return !status.Ready && strings.Contains(status.Problem, "POST /rebuild")
	})
	if code, _ := s.running.Get("/readyz"); code != http.StatusServiceUnavailable {
		t.Errorf("/readyz answers %d", code)
	}

	writer.requestRebuild()
	s.wantMended(all, "feed_gap")
}
