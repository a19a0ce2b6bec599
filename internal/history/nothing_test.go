package history_test

import (
	"strings"
	"testing"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/history"
	"iggybridge/internal/test/testbed"
)

func TestNoAccessIsClaimedOnlyUpToTheLastSignOfLife(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{Now: ticking()})
	b.Iggy.CreateUser("ann")
	created := lastTime(b)
	b.Iggy.CreateStream("shop")
	feed := feedOf(b)
	for until, want := range map[string]string{created: "There was no such access.", "": "There was no such access up to that sign."} {
		_, notes := told(t, feed, history.Access, history.Words{User: "ann", Since: created, Until: until}, history.Text)
		testbed.MustHold(t, notes, want)
	}
}

func TestAMistypedNameIsNotedThoughAnotherMatches(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{})
	b.Iggy.CreateStream("orders")
	b.Iggy.CreateStream("payments")
	feed := feedOf(b)
	for _, w := range []history.Words{
		{Streams: "orders,paymnts"},
		{Streams: "orders,paymnts", User: "iggy"},
		{Where: `names.stream == "orders" || names.stream == "paymnts"`},
	} {
		out, notes := told(t, feed, history.Log, w, history.Text)
		testbed.MustHold(t, out, `created stream "orders"`)
		testbed.MustHold(t, notes, `no stream "paymnts" in that time: the nearest names are "payments"`)
	}
	_, notes := told(t, feed, history.Log, history.Words{Streams: "orders,payments"}, history.Text)
	mustLack(t, notes, "Check the name", "No change")
}

func TestANameInAnExpressionGetsTheNearestHoweverItIsCompared(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{})
	b.Iggy.CreateUser("maria")
	feed := feedOf(b)
	for _, where := range []string{
		`actor.username == 'Maria'`, `"Maria" == actor.username`, `actor.username in ["maria", "Maria"]`, `names.user in ['Maria']`,
	} {
		_, notes := told(t, feed, history.Log, history.Words{Where: where}, history.Text)
		testbed.MustHold(t, notes, `no user "Maria" in that time: the nearest names are "maria"`)
		mustLack(t, notes, "No change matches", `no user "maria"`)
	}
}

func TestATopicIsRememberedAfterItsStreamIsMadeAgain(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{Now: ticking()})
	shop := b.Iggy.CreateStream("shop")
	b.Iggy.CreateTopic(shop, "orders", 1)
	b.Iggy.DeleteStream(shop)
	deleted := lastTime(b)
	b.Iggy.CreateStream("shop")
	b.Iggy.CreateStream("other")
	since := lastTime(b)
	feed := feedOf(b)
	for _, since := range []string{"", since} {
		_, notes := told(t, feed, history.Access, history.Words{Stream: "shop", Topic: "orders", Since: since}, history.Text)
		testbed.MustHold(t, notes, "a topic had that name until it was deleted at "+deleted)
		_, notes = told(t, feed, history.Access, history.Words{Stream: "other", Topic: "orders", Since: since}, history.Text)
		mustLack(t, notes, "had that name")
	}
}

func TestAnOpOfAnEarlierHistoryIsNotRecommended(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{Now: ticking()})
	b.Iggy.DeleteStream(b.Iggy.CreateStream("shop"))
	b.Settle()
	b.Iggy.Wipe()
	b.Iggy.CreateStream("other")
	feed := feedOf(b)

	_, notes := told(t, feed, history.Show, history.Words{Stream: "shop"}, history.Text)
	_, advice, _ := strings.Cut(notes, "so ask about ")
	at := strings.TrimSuffix(advice, " or earlier")
	mustLack(t, at, "op ")
	testbed.MustHold(t, text(t, feed, history.Show, history.Words{Stream: "shop", At: at}), `stream "shop"`)
}
