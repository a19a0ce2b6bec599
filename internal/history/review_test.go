package history_test

import (
	"bytes"
	"context"
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/history"
	"iggybridge/internal/test/feedtest"
	"iggybridge/internal/test/memfeed"
	"iggybridge/internal/test/testbed"
)

// longReads counts the reads that get further than a search does, for each of which a broker makes a consumer.
type longReads struct {
	*memfeed.Feed
	count atomic.Int32
}

func (r *longReads) ReadFeed(ctx context.Context, from, to int64, visit func(int64, []byte) error) error {
	visited := 0
	return r.Feed.ReadFeed(ctx, from, to, func(offset int64, event []byte) error {
		visited++
		if visited == 65 {
			r.count.Add(1)
		}
		return visit(offset, event)
	})
}

// told returns an answer in any format, and its notes with its error.
func told(t *testing.T, feed *memfeed.Feed, q history.Question, w history.Words, format history.Format) (out, notes string) {
	t.Helper()
	answer, err := q(w, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	var written bytes.Buffer
	reader := &longReads{Feed: feed}
	err = answer(t.Context(), history.Feed{Reader: reader, Note: func(text string) { notes += text + "\n" }}, &written, format)
	if reads := reader.count.Load(); reads > 2 {
		t.Errorf("%+v made %d long reads", w, reads)
	}
	return written.String(), notes + fmt.Sprint(err)
}

func mustLack(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			t.Errorf("%q is in:\n%s", phrase, text)
		}
	}
}

func TestAPeriodHasALineForEachStretchWithItsGranter(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{Now: ticking()})
	root := b.Iggy.As(iggytest.Root)
	shop := b.Iggy.CreateStream("shop")
	bob := root.CreateUser("bob", iggytest.Global("manage_users"))
	ann := root.CreateUser("ann", iggytest.OnStream(shop, "poll_messages"))
	since := lastTime(b)
	b.Iggy.As(bob).Grant(ann, iggytest.OnStream(shop, "send_messages"))
	granted := lastTime(b)
	root.RenameUser(ann, "anna")
	root.RenameStream(shop, "store")
	root.Revoke(ann, iggytest.OnStream(shop, "send_messages"))
	revoked := lastTime(b)

	var got []string
	for _, s := range lines[stretch](t, feedOf(b), history.Access, history.Words{Stream: "shop", User: "ann", Since: since}) {
		got = append(got, fmt.Sprintln(s.Username, s.Stream, s.Can, s.GrantedBy, history.FormatTime(s.From), s.To.IsZero()))
	}
	want := []string{
		fmt.Sprintln("ann shop [poll_messages] iggy", since, false),
		fmt.Sprintln("anna store [poll_messages send_messages] bob", granted, false),
		fmt.Sprintln("anna store [poll_messages] iggy", revoked, true),
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestAUserIsNotTakenForTheNextWithTheirID(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{Now: ticking()})
	root := b.Iggy.As(iggytest.Root)
	alice := root.CreateUser("alice", iggytest.Global("manage_streams"))
	b.Iggy.As(alice).CreateStream("by-alice")
	b.Settle()
	b.Stop()
	root.DeleteUser(alice)
	eve := root.CreateUser("eve", iggytest.Global("manage_streams"))
	b.Iggy.As(eve).CreateStream("rescued")
	b.Iggy.Node(0).SetCapacity(1, 1)
	b.Start()
	b.Settle()
	b.Iggy.As(eve).CreateStream("by-eve")
	feed := feedOf(b)

	out := text(t, feed, history.Log, history.Words{User: "alice"})
	testbed.MustHold(t, out, `created user "alice"`, "by-alice", "GAP", `somebody deleted user "alice"`)
	mustLack(t, out, "rescued", "eve")
	out = text(t, feed, history.Log, history.Words{User: "eve"})
	testbed.MustHold(t, out, "rescued", "by-eve")
	mustLack(t, out, "alice")
}

func TestAMissingNameIsExplainedInTwoLongReads(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{Now: ticking()})
	b.Iggy.Populate(100)
	gone := b.Iggy.CreateStream("payments")
	b.Iggy.CreateStream("payouts")
	b.Iggy.DeleteStream(gone)
	deleted := lastTime(b)
	b.Rebuild()
	b.Iggy.OpenSession()
	since := lastTime(b)
	feed := feedOf(b)

	for _, c := range []struct {
		q history.Question
		w history.Words
	}{
		{history.Show, history.Words{Stream: "payments"}},
		{history.Access, history.Words{Stream: "payments"}},
		{history.Access, history.Words{Stream: "payments", User: "iggy"}},
		{history.Access, history.Words{Stream: "payments", Since: since}},
		{history.Diff, history.Words{Stream: "payments", Since: since}},
		{history.Log, history.Words{Streams: "payments", Since: since, User: "iggy"}},
		{history.Log, history.Words{Where: `names.stream == "payments"`, Since: since}},
	} {
		_, notes := told(t, feed, c.q, c.w, history.Text)
		testbed.MustHold(t, notes, `the nearest names are "payouts"`, "until it was deleted at "+deleted)
		mustLack(t, notes, "No change matches")
	}
}

func TestNothingHappenedIsSaidOnlyWhereTheFeedCanBackIt(t *testing.T) {
	t.Parallel()
	f := lossy(t)
	for w, want := range map[history.Words]string{
		{Since: f.before, Until: f.before}: "No change matches.",
		{Since: f.after}:                   "No change matches up to that sign.",
		{Since: f.lost, Until: f.lost}:     "The feed has a gap between " + f.before,
		{Since: "1h", Until: f.before}:     "cannot speak for the time before",
		{Since: "2101-01-01"}:              "cannot speak for all of that time",
	} {
		w.Groups = "topics"
		_, notes := told(t, f.Feed, history.Log, w, history.Text)
		testbed.MustHold(t, notes, "This is from ", want)
		if !strings.HasPrefix(want, "No change") {
			mustLack(t, notes, "No change matches")
		}
	}
}

func TestANearestMomentCanBeginADiff(t *testing.T) {
	t.Parallel()
	f := lossy(t)
	nearest := refusal(t, f.Feed, history.Diff, history.Words{Since: f.rescued}, "inside a loss")
	nearest = append(nearest, refusal(t, f.Feed, history.Diff, history.Words{Since: "1h"}, "oldest snapshot")...)
	for _, p := range nearest {
		out := text(t, f.Feed, history.Diff, history.Words{Since: history.FormatTime(p.Time)})
		testbed.MustHold(t, out, `created stream "after"`)
	}
}

func TestAGroupIsRefusedOnAFeedFromOp1ThatLacksIt(t *testing.T) {
	t.Parallel()
	b := feedtest.New(t, iggytest.Options{})
	b.Config.Groups, b.Config.From = iggy.Resource, iggy.Earliest
	b.Iggy.CreateStream("shop")
	b.Start()
	feed := feedOf(b)
	refusal(t, feed, history.Log, history.Words{Groups: "sessions,streams"}, "does not carry sessions")
	refusal(t, feed, history.Show, history.Words{Groups: "activity"}, "does not carry")
	testbed.MustHold(t, text(t, feed, history.Log, history.Words{}), `created stream "shop"`)
}

func TestTextLeavesSideEffectsToAll(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{})
	opsOfSeveralRecords(b.Iggy)
	b.Iggy.OpenSession()
	feed := feedOf(b)
	mustLack(t, text(t, feed, history.Log, history.Words{}), "along with its", "gave partition")
	testbed.MustHold(t, text(t, feed, history.Log, history.Words{All: true}), "along with its", "gave partition")
	testbed.MustHold(t, text(t, feed, history.Log, history.Words{Groups: "consumer_groups"}), `deleted consumer group "billing"`)
	mustLack(t, text(t, feed, history.Show, history.Words{}), "session")
	testbed.MustHold(t, text(t, feed, history.Show, history.Words{All: true}), "session")
	testbed.MustHold(t, text(t, feed, history.Show, history.Words{Groups: "sessions"}), "session")
}

func TestASpreadsheetTakesNoNameForAFormulaOrANumber(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{Now: ticking()})
	b.Iggy.OpenSession()
	since := lastTime(b)
	cells := map[string]string{
		"=1+1": "'=1+1", "+a": "'+a", "-a": "'-a", " @a": "' @a", "\t=a": `\t=a`, "a;=b": "a;'=b", "a\n=b": `a\n=b`, //nolint:gocritic // the space is the point
		"007": "'007", "1e5": "'1e5", "mar-1": "'mar-1", "TRUE": "'TRUE", `a,"b"`: `a,"b"`, "größe": "größe", "2nd": "2nd",
	}
	for name := range cells {
		b.Iggy.CreateStream(name)
	}
	feed := feedOf(b)
	for _, q := range []history.Question{history.Log, history.Diff, history.Access} {
		out, _ := told(t, feed, q, history.Words{Since: since}, history.CSV)
		body, isMarked := strings.CutPrefix(out, "\uFEFF")
		rows, err := csv.NewReader(strings.NewReader(body)).ReadAll()
		if err != nil || !isMarked {
			t.Fatalf("%v in\n%s", err, out)
		}
		column := slices.Index(rows[0], "stream")
		for name, want := range cells {
			if !slices.ContainsFunc(rows, func(row []string) bool { return row[column] == want }) {
				t.Errorf("%q is not written as %q in\n%s", name, want, out)
			}
		}
	}
}

func TestAClockThatIsAheadHidesNoGapAndNoChange(t *testing.T) {
	t.Parallel()
	p := newPlay(t, 1, 10*time.Minute)
	p.Start()
	p.live()
	began := history.FormatTime(time.Now())
	p.expire()
	lost := p.facts[len(p.facts)-3].at()
	p.live()
	ended := history.FormatTime(time.Now())
	feed := feedOf(p.Bridge)
	for _, w := range []history.Words{{Since: lost, Until: lost}, {Since: began, Until: ended}} {
		out, notes := told(t, feed, history.Log, w, history.Text)
		testbed.MustHold(t, out+notes, "  GAP  ", "clock was ahead by 9m59s")
	}
	if out, err := ask(t, feed, history.Show, history.Words{At: ended}, false); err == nil {
		t.Errorf("a time of the bridge's clock is answered with\n%s", out)
	}
}
