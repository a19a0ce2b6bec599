package e2e

import (
	"bytes"
	"testing"

	"iggybridge/internal/test/promise"
	"iggybridge/internal/test/testbed"
)

const salesStreams = "sales-*"

// wantNothingOfHR demands that the sales team learns nothing of the stream "hr" and its topic "salaries", and ends up with its own.
func (s *scene) wantNothingOfHR(sales *sceneRoute) {
	s.t.Helper()
	for teller, told := range s.tellers(sales, "--streams", salesStreams) {
		leaks := told.where(func(e tale) bool {
			return bytes.Contains(e.body, []byte("salaries")) || bytes.Contains(e.body, []byte(`"hr`))
		})
		if len(leaks) > 0 {
			s.t.Errorf("%s shows another team's stream:%s", teller, leaks)
		}
	}
	if !s.t.Failed() {
		s.awaitPromise(promise.Route{Streams: []string{salesStreams}}, sales.read)
	}
}

func TestAScopedRouteGetsNothingOfAStreamThatLeftItUnseen(t *testing.T) {
	s := natsScene(t)
	stream := s.sim.CreateStream("sales-eu")
	sales := s.route("sales", testbed.Env{"STREAMS": salesStreams})
	s.open()

	s.lose(
		func() { s.sim.RenameStream(stream, "hr") },
		func() { s.sim.CreateTopic(stream, "salaries", 1) },
	)
	s.wantNothingOfHR(sales)
}

// The bridge has published no resource record since its snapshot, so it has none whose absence would give the restore away.
func TestAScopedRouteGetsNothingOfAnotherTeamAfterARestoreThatLooksLikeAnExpiry(t *testing.T) {
	t.Parallel()
	const stream = 0
	for name, c := range map[string]struct{ backedUp, undone, redone func(*scene) }{
		"the id is used again at another op": {
			backedUp: func(*scene) {},
			undone:   func(s *scene) { s.sim.CreateStream("sales-eu") },
			redone: func(s *scene) {
				s.sim.OpenSession()
				s.sim.CreateStream("hr")
			},
		},
		"the id is used again at the same op": {
			backedUp: func(*scene) {},
			undone:   func(s *scene) { s.sim.CreateStream("sales-eu") },
			redone:   func(s *scene) { s.sim.CreateStream("hr") },
		},
		"a rename is undone": {
			backedUp: func(s *scene) { s.sim.CreateStream("hr") },
			undone:   func(s *scene) { s.sim.RenameStream(stream, "sales-eu") },
			redone:   func(*scene) {},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := natsScene(t)
			c.backedUp(s)
			backup := s.sim.HeadOp()
			c.undone(s)
			s.sim.OpenSession()
			s.sim.OpenSession()
			sales := s.route("sales", testbed.Env{"STREAMS": salesStreams})
			s.open()
			s.running.stop()

			cursor := s.sim.HeadOp()
			s.sim.Restore(backup)
			c.redone(s)
			for s.sim.HeadOp() < cursor {
				s.sim.OpenSession()
			}
			s.sim.CreateTopic(stream, "salaries", 1)
			s.evictSessions()
			s.running = s.start(nil)
			s.awaitSynced(2)
			s.wantNothingOfHR(sales)
		})
	}
}

func TestNothingIsToldOfAGroupThatTheFeedLacks(t *testing.T) {
	s := natsScene(t)
	s.env = s.env.With(testbed.Env{"BRIDGE_GROUPS": "streams,topics,users"})
	shop := s.sim.CreateStream("shop")
	all := s.route("all", nil)
	s.open()

	s.sim.CreateTopic(shop, "orders", 2)
	s.catchUp(all)
	s.snapshot()
	s.catchUp(all)

	for teller, told := range s.tellers(all) {
		told.wantTypes(t, teller, "topics.created")
	}
}

func TestARouteOfResourcesIsSilentWhileAConsumerGroupRebalances(t *testing.T) {
	s := natsScene(t)
	shop := s.sim.CreateStream("shop")
	orders := s.sim.CreateTopic(shop, "orders", 4)
	readers := s.sim.CreateConsumerGroup(shop, orders, "readers")
	resources := s.route("resources", testbed.Env{"GROUPS": "resource"})
	all := s.route("all", nil)
	s.open()

	leaving := s.sim.OpenSession()
	leaving.Join(shop, orders, readers)
	s.sim.OpenSession().Join(shop, orders, readers)
	leaving.Leave(shop, orders, readers)
	s.catchUp(resources, all)

	for teller, told := range s.tellers(resources, "--groups", "resource") {
		told.wantTypes(t, teller)
	}
	if handovers := all.news().ofKind("consumer_group_partition_handed_over"); len(handovers) != 4 {
		t.Errorf("a route of everything should tell 4 handovers, and tells:%s", handovers)
	}
}
