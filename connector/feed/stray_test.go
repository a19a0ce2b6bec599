package feed_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/feedtest"
	"iggybridge/internal/test/memfeed"
)

func epochsOf(t *testing.T, events [][]byte) (epochs []string) {
	t.Helper()
	for s, err := range feed.All(t.Context(), memfeed.Of(events...)) {
		if err != nil {
			t.Fatal(err)
		}
		epochs = append(epochs, s.Epoch)
	}
	return epochs
}

func TestNoStrayEventHidesASnapshotOrPassesForOne(t *testing.T) {
	if testing.Short() {
		t.Skip("it searches over a thousand feeds")
	}
	b := feedtest.New(t, iggytest.Options{})
	b.Iggy.Churn(20)
	b.Start()
	for _, changes := range []int{100, 3, 40} {
		b.Settle()
		b.Iggy.Churn(changes)
		b.Settle()
		b.Rebuild()
	}
	b.Iggy.Churn(5)
	b.Settle()
	feed := b.Events()
	want := epochsOf(t, feed)
	if len(want) != 4 {
		t.Fatalf("the feed has the snapshots %q", want)
	}
	check := func(what string, at int, strays ...[]byte) {
		t.Helper()
		if got := epochsOf(t, slices.Insert(slices.Clone(feed), at, strays...)); !slices.Equal(got, want) {
			t.Fatalf("with %s at %d of %d, the snapshots are %q, want %q", what, at, len(feed), got, want)
		}
	}
	for i, old := range feed {
		for _, at := range []int{i + 1, (i + len(feed) + 1) / 2, len(feed)} {
			check(fmt.Sprint("event ", i, " again"), at, old)
		}
	}

	firstSnapshot := feed[:1+slices.IndexFunc(feed, func(e []byte) bool { return bytes.Contains(e, []byte(event.KindCompleted)) })]
	var foreign [][]byte
	for _, message := range firstSnapshot {
		e, _ := event.Decode(message)
		e.Source, e.Epoch = "/other", "theirs"
		foreign = append(foreign, e.Encode())
	}
	for at := len(firstSnapshot); at <= len(feed); at++ {
		check("the first snapshot again", at, firstSnapshot...)
		check("another source's snapshot", at, foreign...)
	}
	for end := 0; end < len(feed); end += 3 {
		check("the feed's earlier part again", len(feed), feed[:end]...)
		check("thirty events again", len(feed), feed[max(end-30, 0):end]...)
	}
}
