package e2e

import (
	"fmt"
	"slices"
	"testing"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

func TestResourcesStayExactWhenOnlySessionsWereLost(t *testing.T) {
	t.Parallel()
	for name, changeFirst := range map[string]bool{"after a change": true, "straight after the snapshot": false} {
		t.Run(name, func(t *testing.T) {
			s := natsScene(t)
			shop := s.sim.CreateStream("shop")
			ann := s.sim.CreateUser("ann")
			s.sim.OpenSession()
			all := s.route("all", nil)
			s.open()
			if changeFirst {
				s.catchUp(all)
			}
			s.running.stop()

			s.sim.OpenSession()
			s.sim.Grant(ann, iggytest.OnStream(shop, "read_stream"))
			inTheLoss := fmt.Sprint(s.sim.HeadOp())
			s.sim.As(ann).CreateTopic(shop, "orders", 1)
			s.evictSessions()
			release := s.holdListings()
			s.running = s.start(nil)
			all.await("the rescued topic", func(sent tales) bool { return len(sent.ofKind("topic_created")) > 0 })

			testbed.MustHold(t, s.ask("access", "shop"), "ann")
			testbed.MustHold(t, s.ask("show", "shop"), "orders")
			release()
			s.awaitSynced(2)
			testbed.MustHold(t, s.ask("access", "shop", "--op", inTheLoss), "ann")

			for teller, told := range s.tellers(all) {
				if inexact := told.where(func(e tale) bool { return e.Data.Kind != "" && !e.Data.Exact }); len(inexact) > 0 {
					t.Errorf("%s calls these not exact:%s", teller, inexact)
				}
				if actor := told.ofKind("topic_created").only(t, teller).Data.Actor; actor.Username != "ann" {
					t.Errorf("%s says that %q created the topic", teller, actor.Username)
				}
				if lost := told.ofType("gap").only(t, teller).Data.Lost; !slices.Equal(lost, []string{"consumer_group_members", "sessions"}) {
					t.Errorf("%s calls %v lost", teller, lost)
				}
			}
		})
	}
}

func TestAFeedThatBeginsAtTheFirstOpNeedsNoSnapshot(t *testing.T) {
	s := natsScene(t)
	s.env = s.env.With(testbed.Env{"BRIDGE_START": "earliest"})
	shop := s.sim.CreateStream("shop")
	s.sim.As(iggytest.Root).CreateUser("ann", iggytest.OnStream(shop, "read_stream"))
	beforeRename := fmt.Sprint(s.sim.HeadOp())
	s.sim.RenameStream(shop, "store")
	wantHistory := func(teller string, told tales) {
		t.Helper()
		told.wantTypes(t, teller, "users.created", "streams.created", "users.created", "streams.updated")
		if inexact := told.where(func(e tale) bool { return !e.Data.Exact }); len(inexact) > 0 {
			t.Errorf("%s calls these not exact:%s", teller, inexact)
		}
	}
	wantAnswers := func(when string) {
		t.Helper()
		wantHistory("log "+when, s.log())
		testbed.MustHold(t, s.ask("show"), "store")
		testbed.MustHold(t, s.ask("access", "store"), "ann")
		testbed.MustHold(t, s.ask("show", "--op", beforeRename), "shop")
	}

	s.open()
	testbed.Eventually(t, "the feed to hold every change", func() bool { return s.feed.reached(s.sim.LogID(), s.sim.HeadOp()) })
	wantAnswers("with no snapshot")
	s.running.stop()

	early := s.route("early", testbed.Env{"START": "earliest"})
	s.open()
	s.catchUp(early)
	wantHistory("a route that began with no snapshot", early.news())
	if rebuilds := s.feed.rebuilds(); len(rebuilds) > 0 {
		t.Errorf("the route caused the snapshots %v", rebuilds)
	}

	s.snapshot()
	wantAnswers("after a snapshot")
	s.running.stop()

	late := s.route("late", testbed.Env{"START": "earliest"})
	s.open()
	s.catchUp(early, late)
	wantHistory("a route that met the snapshot", early.news())
	wantHistory("a route that began after the snapshot", late.news())
}
