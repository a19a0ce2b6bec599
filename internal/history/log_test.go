package history_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/history"
	"iggybridge/internal/test/feedtest"
	"iggybridge/internal/test/memfeed"
)

type logged struct {
	ID   string
	Data struct {
		Cause, Reason string
		Names         struct{ Stream string }
	}
}

// story tells a log briefly: a gap by its reason, and a change by its stream and cause.
func story(t *testing.T, feed *memfeed.Feed, w history.Words) string {
	t.Helper()
	var words []string
	for _, line := range lines[logged](t, feed, history.Log, w) {
		words = append(words, strings.TrimSuffix(line.Data.Reason+line.Data.Names.Stream+":"+line.Data.Cause, ":"))
	}
	return strings.Join(words, " ")
}

func TestTheLogShowsItsRangeAndEveryGapThatTouchesIt(t *testing.T) {
	t.Parallel()
	f := lossy(t)
	for w, want := range map[history.Words]string{
		{}:                                    "before:record expired rescued:record lost:snapshot after:record",
		{Since: "1h"}:                         "before:record expired rescued:record lost:snapshot after:record",
		{Since: f.before, Until: f.before}:    "before:record",
		{Until: f.lost}:                       "before:record expired lost:snapshot",
		{Since: f.rescued, Until: f.rescued}:  "expired rescued:record lost:snapshot",
		{Since: f.after}:                      "after:record",
		{Streams: "*o*"}:                      "before:record expired lost:snapshot",
		{Where: `names.stream == "rescued"`}:  "expired rescued:record",
		{Where: `after.no_such_field == "x"`}: "expired",
	} {
		w.Groups = "streams"
		if got := story(t, f.Feed, w); got != want {
			t.Errorf("%+v gives %q, want %q", w, got, want)
		}
	}
	refusal(t, f.Feed, history.Log, history.Words{Until: "1h"}, "before the feed's oldest snapshot")
	if out := text(t, f.Feed, history.Log, history.Words{}); !strings.Contains(out, "Z  op 2  \"iggy\" created stream \"before\"\n") || !strings.Contains(out, "Z  GAP  changes may be missing") {
		t.Errorf("as text:\n%s", out)
	}
	f.Expire(1)
	if got := story(t, f.Feed, history.Words{Since: "1h", Groups: "streams"}); got != "feed_expired before:record rescued:record after:record" {
		t.Errorf("once retention has cut the start: %q", got)
	}
}

func TestALossThatBeganEarlierIsShownToo(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{Now: ticking()})
	b.Iggy.Append("quotas", "quota_set", `"quota":5`)
	b.Iggy.CreateStream("shop")
	for since, want := range map[string]string{lastTime(b): "unknown_record shop:record", "0": "unknown_record"} {
		if got := story(t, memfeed.Of(unmendedFeedOf(b)...), history.Words{Since: since}); got != want {
			t.Errorf("since %s: %q, want %q", since, got, want)
		}
	}
}

func TestFollowingOutlastsABrokerThatFailsOrIsMadeAnew(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{})
	b.Iggy.CreateStream("first")
	feed := feedOf(b)
	ctx, cancel := context.WithCancel(t.Context())
	told, ended := make(chan string, 10), make(chan error)
	go func() {
		f := history.Feed{Reader: feed, Note: func(text string) { told <- text }}
		ended <- f.Follow(ctx, history.Selection{}, func(e history.Entry) error { told <- e.Summary(); return nil })
	}()
	expect := func(phrase string) {
		t.Helper()
		if got := <-told; !strings.Contains(got, phrase) {
			t.Fatalf("got %q, want %q", got, phrase)
		}
	}
	publish := func(name string) {
		b.Iggy.CreateStream(name)
		b.Settle()
		feed.Append(b.Events()[len(b.Events())-1])
	}
	expect("first")
	expect("from the feed's start to the present")
	expect("where its exact history begins")
	expect("its last sign of life")
	publish("second")
	expect("second")
	for name, meanwhile := range map[string]func(){"after an outage": func() {}, "in a new stream": feed.Reset} {
		feed.Fail(errors.New("the broker is down"))
		expect("will be tried again")
		meanwhile()
		publish(name)
		feed.Fail(nil)
		expect(name)
	}
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("it ended with %v", err)
	}
}

func TestThePagesOfASearchAreTheLogBackwards(t *testing.T) {
	t.Parallel()
	f := history.Feed{Reader: memfeed.Of(feedtest.Eventful(t, 4).Events()...)}
	log := func(s history.Selection) (entries []history.Entry) {
		if err := f.Log(t.Context(), s, func(e history.Entry) error { entries = append(entries, e); return nil }); err != nil {
			t.Fatal(err)
		}
		return entries
	}
	all := log(history.Selection{})
	for _, selection := range []history.Selection{{}, {Since: all[len(all)/3].Time, Until: all[2*len(all)/3].Time}} {
		var want, got []string
		for _, e := range slices.Backward(log(selection)) {
			want = append(want, e.ID)
		}
		search := history.Search{Selection: selection, Size: 97, Keep: func(*entity.Event) bool { return true }}
		for more := true; more; search.Depth = 1_000_000 - search.Depth {
			page, err := f.Search(t.Context(), search)
			if err != nil {
				t.Fatal(err)
			}
			for _, e := range page.Entries {
				got = append(got, e.ID)
			}
			search.UpTo, more = page.Older, page.Older != history.Bookmark{}
		}
		if !slices.Equal(got, want) || len(want) < 300 {
			t.Errorf("%+v: the pages hold %d entries, and the log %d, or in another order", selection, len(got), len(want))
		}
	}
}

func TestActivityCountsChangesAndMarksSnapshotsAndLosses(t *testing.T) {
	t.Parallel()
	f := lossy(t)
	a, err := history.Feed{Reader: f.Feed}.Activity(t.Context(), time.Now().Add(-time.Hour), time.Now(), 60)
	if err != nil {
		t.Fatal(err)
	}
	changes := 0
	for _, bucket := range a.Buckets {
		changes += bucket.Resources
	}
	if changes != 4 || len(a.Snapshots) != 2 || len(a.Losses) != 1 ||
		history.FormatTime(a.Losses[0].From) != f.before || !a.Losses[0].To.Equal(a.Snapshots[1].Time) || a.Losses[0].Summary == "" {
		t.Errorf("got %+v", a)
	}
}

func TestASearchFindsWhatItsFirstLookMisses(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{})
	b.Iggy.CreateStream("early")
	b.Iggy.ChurnActivity(1000)
	b.Iggy.CreateStream("late")
	selection := history.Selection{Scope: entity.Scope{Groups: iggy.Streams}}
	search := history.Search{Selection: selection, Size: 1, Keep: func(*entity.Event) bool { return true }}
	page, err := history.Feed{Reader: feedOf(b)}.Search(t.Context(), search)
	if err != nil || len(page.Entries) != 1 || page.Entries[0].Change.Names.Stream != "late" || page.Older.IsZero() {
		t.Errorf("got %+v (%v)", page, err)
	}
}
