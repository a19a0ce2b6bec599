package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"iggybridge/connector/consumer"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

func TestALostGrantFiresItsAlertAndIsNotBlamedOnTheNextActor(t *testing.T) {
	s := natsScene(t)
	shop := s.sim.CreateStream("shop")
	bob := s.sim.CreateUser("bob")
	mallory := s.sim.CreateUser("mallory")
	const onGrant = `granted.exists(g, g.permission == "manage_users")`
	alerts := s.route("alerts", testbed.Env{"WHERE": onGrant})
	s.open()

	s.lose(
		func() { s.sim.As(mallory).Grant(mallory, iggytest.Global("manage_users")) },
		func() { s.sim.As(bob).Grant(mallory, iggytest.OnStream(shop, "read_stream")) },
	)

	for teller, told := range s.tellers(alerts, "--where", onGrant) {
		alert := told.ofType("users.updated").only(t, teller)
		if alert.Data.Exact || strings.Contains(alert.Data.Summary, "granted") {
			t.Errorf("%s is sure of who granted what: %s", teller, alert.Data.Summary)
		}
		testbed.MustHold(t, alert.Data.Summary, "mallory")
	}
}

func TestARescuedChangeComesAfterItsGapAndNamesNoWrongActor(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, b broker) {
		s := newScene(t, b)
		shop := s.sim.CreateStream("shop")
		alice := s.sim.CreateUser("alice")
		all := s.route("all", nil)
		s.open()

		var eve uint32
		s.lose(
			func() {
				s.sim.DeleteUser(alice)
				eve = s.sim.CreateUser("eve")
			},
			func() { s.sim.As(eve).DeleteStream(shop) },
		)
		if eve != alice {
			t.Fatal("the id was not used again")
		}

		for teller, told := range s.tellers(all) {
			deleted := told.ofKind("stream_deleted").only(t, teller)
			if deleted.Data.Actor.Username != "" || strings.Contains(deleted.Data.Summary, "alice") {
				t.Errorf("%s names an actor that it cannot know: %s", teller, deleted.Data.Summary)
			}
			if first := told[0]; first.tail() != "gap" || !slices.Contains(first.Data.Lost, "streams") {
				t.Errorf("%s does not begin with a gap of the streams:%s", teller, told)
			}
		}
	})
}

func TestAnAlertByActorStillFiresDuringALoss(t *testing.T) {
	s := natsScene(t)
	alice := s.sim.CreateUser("alice")
	ci := s.sim.CreateUser("ci")
	const (
		byAlice  = `actor.username == "alice"`
		byPeople = `!(actor.username in ["", "ci"])`
	)
	ofAlice := s.route("alice", testbed.Env{"WHERE": byAlice})
	ofPeople := s.route("people", testbed.Env{"WHERE": byPeople})
	s.open()

	var heir, newcomer uint32
	s.lose(
		func() {
			s.sim.DeleteUser(ci)
			heir = s.sim.CreateUser("eve")
			newcomer = s.sim.CreateUser("nina")
		},
		func() {
			s.sim.As(alice).CreateStream("by alice")
			s.sim.As(heir).CreateStream("by the heir of ci's id")
			s.sim.As(newcomer).CreateStream("by a newcomer")
		},
	)

	wantStreams := func(tellers map[string]tales, want ...string) {
		t.Helper()
		for teller, told := range tellers {
			var got []string
			for _, e := range told.ofKind("stream_created") {
				got = append(got, e.Data.Names["stream"])
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s selects the streams %q, want %q", teller, got, want)
			}
		}
	}
	wantStreams(s.tellers(ofAlice, "--where", byAlice), "by alice")
	wantStreams(s.tellers(ofPeople, "--where", byPeople), "by alice", "by the heir of ci's id", "by a newcomer")
}

func TestATokenThatWasMadeAgainIsDeletedAndCreated(t *testing.T) {
	t.Parallel()
	for name, rescued := range map[string]bool{"shown by the snapshot": false, "shown by a rescued record": true} {
		t.Run(name, func(t *testing.T) {
			s := natsScene(t)
			owner := s.sim.As(s.sim.CreateUser("deployer"))
			owner.CreateToken("ci", time.Now().Add(time.Hour))
			tokens := s.route("tokens", testbed.Env{"GROUPS": "personal_access_tokens"})
			s.open()

			makeAgain := func() { owner.CreateToken("ci", time.Time{}) }
			if rescued {
				s.lose(func() { owner.DeleteToken("ci") }, makeAgain)
			} else {
				s.lose(
					func() {
						owner.DeleteToken("ci")
						makeAgain()
					},
					func() { s.sim.CreateStream("shop") },
				)
			}

			for teller, told := range s.tellers(tokens, "--groups", "personal_access_tokens") {
				told.wantTypes(t, teller, "gap", "personal_access_tokens.deleted", "personal_access_tokens.created")
			}
			s.awaitSnapshots(2)
			if got, want := mirroredTokens(s.feed.Values()), []string{"added", "deleted", "added"}; !slices.Equal(got, want) {
				t.Errorf("a mirror tells %v, want %v", got, want)
			}
		})
	}
}

// mirroredTokens lists the callbacks that a mirror of the feed makes for tokens.
func mirroredTokens(feed [][]byte) (calls []string) {
	var m consumer.Mirror
	consumer.Watch(&m, consumer.Callbacks[consumer.Token]{
		Added:   func(consumer.Token) { calls = append(calls, "added") },
		Updated: func(_, _ consumer.Token) { calls = append(calls, "updated") },
		Deleted: func(consumer.Token) { calls = append(calls, "deleted") },
	})
	for _, body := range feed {
		_ = m.Apply(body) // it reports the loss, and goes on at the snapshot
	}
	return calls
}
