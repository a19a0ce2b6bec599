package history_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/base/rawjson"
	"iggybridge/internal/history"
	"iggybridge/internal/test/feedtest"
	"iggybridge/internal/test/memfeed"
)

type shown struct {
	Subject string
	Names   map[string]string
	Item    json.RawMessage
}

func TestEveryMomentIsShownAsTheServerHadItOrRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("it asks about many moments of three long feeds")
	}
	t.Parallel()
	for seed := range uint64(3) {
		b := feedtest.Eventful(t, seed)
		feed, histories := memfeed.Of(b.Events()...), b.Iggy.Histories()
		var answered, refused int
		check := func(w history.Words, want map[string]json.RawMessage) {
			out, err := ask(t, feed, history.Show, w, true)
			if _, ok := errors.AsType[*history.Refusal](err); ok {
				refused++
				return
			}
			if at, _ := w.Moment(time.Now()); err == nil {
				state, _ := history.Feed{Reader: feed}.StateAt(t.Context(), at, iggy.Resource)
				want = maps.Clone(want)
				maps.DeleteFunc(want, func(subject string, _ json.RawMessage) bool { return state.Lost.Has(iggy.GroupOf(subject)) })
			}
			got := map[string]json.RawMessage{}
			for _, line := range decodeLines[shown](t, out) {
				got[line.Subject] = line.Item
			}
			answered++
			if err != nil || !maps.EqualFunc(got, want, func(a, b json.RawMessage) bool { return rawjson.Equal(a, b) }) {
				t.Fatalf("seed %d, %+v: %v, and %d items that differ from the server's %d", seed, w, err, len(got), len(want))
			}
		}
		random := rand.New(rand.NewPCG(seed, 0))
		for _, h := range histories {
			for range 15 {
				i := random.IntN(len(h.Records))
				for i+1 < len(h.Records) && h.Records[i+1].Timestamp == h.Records[i].Timestamp {
					i++
				}
				check(history.Words{At: timeOf(h.Records[i])}, h.StateAt(h.Records[i].Op))
			}
		}
		newest := histories[len(histories)-1]
		for range 15 {
			op := newest.HeadOp - random.Uint64N(150)
			check(history.Words{Op: fmt.Sprint(op)}, newest.StateAt(op))
		}
		check(history.Words{}, b.Iggy.State())
		if answered < 10 || refused < 5 {
			t.Errorf("seed %d: %d moments were answered and %d refused, which tests too little", seed, answered, refused)
		}
	}
}

func TestNoMomentOfAWholeFeedIsRefused(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{Now: ticking()})
	for range 3 {
		b.Iggy.Churn(15)
		b.Rebuild()
	}
	feed, h := feedOf(b), b.Iggy.Histories()[0]
	for _, r := range h.Records[1:] {
		for _, w := range []history.Words{{At: timeOf(r)}, {Op: fmt.Sprint(r.Op)}} {
			if got, want := len(lines[shown](t, feed, history.Show, w)), len(h.StateAt(r.Op)); got != want {
				t.Fatalf("%+v: %d items, want %d", w, got, want)
			}
		}
	}
}

func TestARefusalNamesMomentsThatCanBeShown(t *testing.T) {
	t.Parallel()
	f := lossy(t)
	for w, phrase := range map[history.Words]string{
		{At: f.lost}:       "inside a loss",
		{At: f.rescued}:    "inside a loss",
		{Op: "3"}:          "inside a loss",
		{At: "2001-01-01"}: "before the feed's oldest snapshot",
		{Op: "99"}:         "has not reached",
	} {
		nearest := refusal(t, f.Feed, history.Show, w, phrase)
		if len(nearest) == 0 || phrase == "inside a loss" && (len(nearest) != 2 || history.FormatTime(nearest[0].Time) != f.before) {
			t.Errorf("%+v: the nearest are %v", w, nearest)
		}
		for _, p := range nearest {
			text(t, f.Feed, history.Show, history.Words{At: history.FormatTime(p.Time)})
			text(t, f.Feed, history.Show, history.Words{Op: fmt.Sprint(p.Op)})
		}
	}
	refusal(t, new(memfeed.Feed), history.Show, history.Words{}, "empty or does not exist")
	_, end, _ := f.Offsets(t.Context())
	f.Expire(end - 2)
	refusal(t, f.Feed, history.Show, history.Words{}, "no whole snapshot")
}

func TestAHoleOrAnUnknownRecordSpoilsOnlyWhatFollows(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{Now: ticking()})
	b.Iggy.CreateStream("one")
	b.Iggy.CreateStream("two")
	b.Iggy.CreateStream("three")
	b.Iggy.Append("quotas", "quota_set", `"quota":5`)
	feed, records := memfeed.Of(unmendedFeedOf(b)...), b.Iggy.Histories()[0].Records
	text(t, feed, history.Show, history.Words{At: history.FormatTime(time.UnixMicro(int64(records[4].Timestamp)).Add(-1))})
	refusal(t, feed, history.Show, history.Words{}, "the present is inside a loss")

	holed := memfeed.Of(slices.DeleteFunc(unmendedFeedOf(b), func(e []byte) bool { return strings.Contains(string(e), `"two"`) })...)
	text(t, holed, history.Show, history.Words{At: timeOf(records[1])})
	refusal(t, holed, history.Show, history.Words{At: timeOf(records[2])}, "inside a loss")
}

func TestAnOpIsOfTheNewestHistory(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{})
	b.Iggy.CreateStream("old")
	b.Iggy.CreateStream("older")
	b.Settle()
	b.Stop()
	b.Iggy.Wipe()
	b.Iggy.CreateStream("new")
	b.Start()
	feed := feedOf(b)
	text(t, feed, history.Show, history.Words{Stream: "new", Op: "2"})
	refusal(t, feed, history.Show, history.Words{Op: "1"}, "newest history")
	refusal(t, feed, history.Show, history.Words{Op: "3"}, "has not reached")
}

func TestARecentMomentReadsOnlyFromItsSnapshot(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{})
	b.Iggy.Churn(4000)
	b.Rebuild()
	b.Iggy.CreateStream("late")
	feed := feedOf(b)
	text(t, feed, history.Show, history.Words{At: lastTime(b)})
	text(t, feed, history.Log, history.Words{Since: lastTime(b)})
	if feed.Visits() > 2000 {
		t.Errorf("two answers read %d of %d events", feed.Visits(), len(b.Events()))
	}
}

func TestTheTreeKeepsNamesOnTheirLines(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{})
	stream := b.Iggy.CreateStream("shop")
	topic := b.Iggy.CreateTopic(stream, "a\nstream \x1b[2J", 2)
	b.Iggy.SetTopicOptions(stream, topic, iggytest.Option{Name: "note", Value: "x\ny"})
	b.Iggy.CreateConsumerGroup(stream, topic, "billing")
	b.Iggy.CreateTopic(stream, "b", 1)
	user := b.Iggy.As(iggytest.Root).CreateUser("zoe", iggytest.OnStream(stream, "read_stream"))
	b.Iggy.As(user).CreateToken("ci", time.Time{})
	feed := feedOf(b)

	const shop = `stream "shop"
├─ topic "a\nstream \x1b[2J"  note="x\ny"
│  ├─ partitions: 2
│  └─ consumer group "billing"
└─ topic "b"
   └─ partitions: 1
`
	const zoe = `user "zoe"  active
├─ on stream "shop": read_stream
└─ token "ci"  never expires
`
	withGrants := strings.Replace(shop, "\n", "\n├─ granted to user \"zoe\": read_stream\n", 1)
	if got := text(t, feed, history.Show, history.Words{Stream: "shop"}); got != withGrants {
		t.Errorf("the stream is shown as\n%s", got)
	}
	if got := text(t, feed, history.Show, history.Words{}); !strings.HasPrefix(got, shop) || !strings.HasSuffix(got, zoe) {
		t.Errorf("the server is shown as\n%s", got)
	}
	if last := lines[shown](t, feed, history.Show, history.Words{Stream: "shop"})[5]; last.Names["stream"] != "shop" || last.Names["topic"] != "b" {
		t.Errorf("the last line is %+v", last)
	}
}

func TestANameThatDidNotExistGetsTheNearest(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{})
	for _, name := range []string{"audit", "metrics", "orders", "telemetry"} {
		b.Iggy.CreateTopic(b.Iggy.CreateStream(name), "payments", 1)
	}
	feed := feedOf(b)
	for w, want := range map[history.Words]string{
		{Stream: "Ordres"}:                   `there is no stream "Ordres": the nearest names are "orders", `,
		{Stream: "orders", Op: "2"}:          `there was no stream "orders" at op 2: the nearest names are "audit"`,
		{Stream: "orders", Topic: "payment"}: `there is no topic "payment": the nearest names are "payments"`,
	} {
		if _, err := ask(t, feed, history.Access, w, false); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%+v: %v, want %s", w, err, want)
		}
	}
}

func TestAStateAboveTheLimitIsNotHeld(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{})
	b.Iggy.Populate(20)
	if _, err := (history.Feed{Reader: feedOf(b), MaxItems: 10}).StateAt(t.Context(), history.Moment{}, iggy.Known); !errors.Is(err, history.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestAGroupThatTheFeedLacksIsNotTakenForEmpty(t *testing.T) {
	t.Parallel()
	b := feedtest.New(t, iggytest.Options{})
	b.Config.Groups = iggy.Streams
	b.Iggy.CreateStream("shop")
	b.Start()
	refusal(t, feedOf(b), history.Access, history.Words{Stream: "shop"}, "does not carry users")
}

func TestBadWordsAreNamed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		q    history.Question
		w    history.Words
		name string
	}{
		{history.Show, history.Words{At: "tuesday"}, "at"},
		{history.Show, history.Words{At: "1h", Op: "4"}, "op"},
		{history.Show, history.Words{Op: "0"}, "op"},
		{history.Access, history.Words{Topic: "orders"}, "stream"},
		{history.Access, history.Words{Until: "1h"}, "since"},
		{history.Access, history.Words{Since: "1h", Op: "4"}, "since"},
		{history.Diff, history.Words{}, "since"},
		{history.Show, history.Words{Stream: "shop", Groups: "sessions"}, "groups"},
		{history.Log, history.Words{Since: "1h", Until: "2h"}, "since"},
		{history.Log, history.Words{Groups: "topic"}, "groups"},
		{history.Log, history.Words{Groups: "users", Streams: "shop"}, "groups"},
		{history.Log, history.Words{Streams: ","}, "streams"},
		{history.Log, history.Words{Groups: "consumer-groups", Where: "action =="}, "where"},
	} {
		_, err := c.q(c.w, time.Now())
		if wrong, ok := errors.AsType[*history.WordError](err); !ok || wrong.Name != c.name {
			t.Errorf("%+v: %v, want an error about %s", c.w, err, c.name)
		}
	}
}
