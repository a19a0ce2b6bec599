package e2e

import (
	"fmt"
	"slices"
	"testing"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

func TestGrantsThatGoWithAStreamOrTopicAreRevokedByName(t *testing.T) {
	t.Parallel()
	const shop, orders = 0, 0
	for name, remove := range map[string]func(*iggytest.Server){
		"stream": func(sim *iggytest.Server) { sim.DeleteStream(shop) },
		"topic":  func(sim *iggytest.Server) { sim.DeleteTopic(shop, orders) },
	} {
		t.Run(name, func(t *testing.T) {
			s := natsScene(t)
			s.sim.CreateStream("shop")
			s.sim.CreateTopic(shop, "orders", 1)
			holders := []string{"ann", "ben"}
			for _, user := range holders {
				s.sim.As(iggytest.Root).CreateUser(user, iggytest.OnTopic(shop, orders, "poll_messages"))
			}
			all := s.route("all", nil)
			s.open()

			remove(s.sim)
			s.catchUp(all)

			want := []taleGrant{{Permission: "poll_messages", Stream: "shop", Topic: "orders"}}
			for teller, told := range s.tellers(all) {
				for _, user := range holders {
					e := told.where(func(e tale) bool { return e.Data.Names["user"] == user }).only(t, teller)
					if !slices.Equal(e.Data.Revoked, want) {
						t.Errorf("%s revokes %+v, want %+v", teller, e.Data.Revoked, want)
					}
					testbed.MustHold(t, e.Data.Summary, `topic "orders"`, `stream "shop"`)
				}
			}
		})
	}
}

func TestAnEventOfThousandsOfGrantsArrivesWithFieldsOmitted(t *testing.T) {
	s := natsScene(t)
	warehouse := s.sim.CreateStream("warehouse-events")
	var grants []iggytest.Permission
	for i := range 1500 {
		topic := s.sim.CreateTopic(warehouse, fmt.Sprint("stock-movements-of-site-", i), 1)
		for _, flag := range []string{"manage_topic", "read_topic", "poll_messages", "send_messages"} {
			grants = append(grants, iggytest.OnTopic(warehouse, topic, flag))
		}
	}
	ann := s.sim.CreateUser("ann")
	alerts := s.route("alerts", testbed.Env{"GROUPS": "users", "WHERE": `granted.exists(g, g.permission == "manage_topic")`})
	s.open()

	s.sim.Grant(ann, grants...)
	s.running.awaitRoute("alerts", "to send the grant", func(status connector.Status) bool {
		if status.Errors[connector.CauseTooLarge] > 0 {
			t.Fatalf("the route is held: %s", status.Problem)
		}
		return len(alerts.news()) > 0
	})

	e := alerts.news().only(t, "the route")
	if len(e.body) > 512<<10 {
		t.Errorf("the event has %d bytes", len(e.body))
	}
	// It revokes nothing, so it may or may not call that omitted.
	omitted := slices.DeleteFunc(e.Data.Omitted, func(field string) bool { return field == "revoked" })
	if want := []string{"record", "changes", "granted"}; !slices.Equal(omitted, want) {
		t.Errorf("the event omits %v, want %v", omitted, want)
	}
	if e.Data.Record != nil || e.Data.Changes != nil || e.Data.Granted != nil {
		t.Error("the event has a field that it calls omitted")
	}
	testbed.MustHold(t, string(e.Data.After), `"1499"`)
	testbed.MustHold(t, e.Data.Summary, "granted", `"ann"`)
}
