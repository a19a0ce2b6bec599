package history_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/base/rawjson"
	"iggybridge/internal/history"
	"iggybridge/internal/test/memfeed"
)

// opsOfSeveralRecords commits one of each sort.
func opsOfSeveralRecords(sim *iggytest.Server) {
	root := sim.As(iggytest.Root)
	shop := sim.CreateStream("shop")
	orders := sim.CreateTopic(shop, "orders", 4)
	billing := sim.CreateConsumerGroup(shop, orders, "billing")
	var users []uint32
	var sessions []iggytest.Session
	for _, name := range []string{"ann", "bob", "cyd"} {
		user := root.CreateUser(name, iggytest.OnStream(shop, "read_stream"), iggytest.OnTopic(shop, orders, "send_messages"))
		users = append(users, user)
		for _, token := range []string{"ci", "laptop"} {
			sim.As(user).CreateToken(token, time.Time{})
			session := sim.As(user).OpenSession()
			session.Join(shop, orders, billing)
			sessions = append(sessions, session)
		}
	}
	sessions[0].Logout()
	root.DeleteUser(users[0])
	root.SetActive(users[1], false)
	root.DeleteTopic(shop, orders)
	root.DeleteStream(shop)
}

func TestAnAnswerSaysSoIfTheFeedEndsInsideAnOp(t *testing.T) {
	b := running(t, iggytest.Options{Now: ticking()})
	opsOfSeveralRecords(b.Iggy)
	b.Settle()
	events, past := b.Events(), b.Iggy.Histories()[0]
	cuts := 0
	for i, message := range events {
		last, _ := event.Decode(message)
		if last.Kind() != event.KindChange {
			continue
		}
		saysSo := false
		cut := history.Feed{Reader: memfeed.Of(events[:i+1]...), Note: func(text string) {
			saysSo = saysSo || strings.Contains(text, "ends inside op")
		}}
		state, err := cut.Browse(t.Context(), history.Moment{})
		if err != nil {
			t.Fatal(err)
		}
		lacks := ""
		for group := range iggy.Resource.Each() {
			lacks += differenceOf(state, past, state.Known.Op, group)
		}
		if saysSo != (lacks != "") {
			t.Errorf("after %s the note is %t, and the difference is %.200q", last.Type, saysSo, lacks)
		}
		if saysSo {
			cuts++
		}
	}
	if cuts == 0 {
		t.Error("no feed ended inside an op")
	}
}

func TestAnOpThatALossCutShortIsNotTakenForWhole(t *testing.T) {
	if testing.Short() {
		t.Skip("it cuts a feed after each of its records")
	}
	t.Parallel()
	b := running(t, iggytest.Options{Now: ticking()})
	opsOfSeveralRecords(b.Iggy)
	b.Iggy.Churn(60)
	b.Iggy.CreateStream("last")
	b.Settle()
	events, past := b.Events(), b.Iggy.Histories()[0]

	refused := 0
	for i, message := range events[:len(events)-2] {
		last, _ := event.Decode(message)
		if last.Kind() != event.KindChange {
			continue
		}
		record, _ := iggy.ParseRecord(last.Data)
		holed := history.Feed{Reader: memfeed.Of(append(slices.Clone(events[:i+1]), events[len(events)-1])...)}
		for _, at := range []history.Moment{{Op: record.Op}, {Time: last.Time}} {
			for group := range iggy.Known.Each() {
				op := record.Op
				state, err := holed.StateAt(t.Context(), at, group)
				if refusal, ok := errors.AsType[*history.Refusal](err); ok {
					refused++
					op = refusal.Nearest[0].Op
					state, err = holed.StateAt(t.Context(), history.Moment{Time: refusal.Nearest[0].Time}, group)
				}
				if err != nil || op < record.Op-1 {
					t.Fatalf("%s after %s: %v, at op %d for %d", group, record.Kind, err, op, record.Op)
				}
				if problem := differenceOf(state, past, op, group); problem != "" {
					t.Fatalf("with a loss after %s, %s", record.Kind, problem)
				}
			}
		}
	}
	if refused == 0 {
		t.Error("no op was cut short")
	}
}

func differenceOf(state *history.State, past iggytest.History, op uint64, group iggy.Groups) string {
	want := past.StateAt(op)
	for _, e := range state.List(history.Server, group) {
		if !rawjson.Equal(e.Raw, want[e.Subject]) {
			return fmt.Sprintf("%s is %s, want %s", e.Subject, e.Raw, want[e.Subject])
		}
		delete(want, e.Subject)
	}
	for subject := range maps.Keys(want) {
		if iggy.GroupOf(subject) == group {
			return subject + " is missing"
		}
	}
	return ""
}
