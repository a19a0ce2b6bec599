package history_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/history"
	"iggybridge/internal/test/feedtest"
	"iggybridge/internal/test/memfeed"
	"iggybridge/internal/test/testbed"
)

func answerOf(t *testing.T, f history.Feed, q history.Question, w history.Words) (string, error) {
	t.Helper()
	answer, err := q(w, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	err = answer(t.Context(), f, &out, history.JSON)
	return out.String(), err
}

func fileFeed(t *testing.T, f history.Feed, text string) history.Feed {
	t.Helper()
	f, err := f.FromFile(t.Context(), feedtest.File(t, []byte(text)), nil)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func timeOfEvent(message []byte) string {
	e, _ := event.Decode(message)
	return history.FormatTime(e.Time)
}

func wantSameAnswer(t *testing.T, file history.Feed, broker *memfeed.Feed, name string, q history.Question, w history.Words) {
	t.Helper()
	want, wantErr := answerOf(t, history.Feed{Reader: broker}, q, w)
	got, err := answerOf(t, file, q, w)
	if got != want || fmt.Sprint(err) != fmt.Sprint(wantErr) {
		t.Errorf("%s %+v: the file gave %d bytes and %v, and the broker %d and %v", name, w, len(got), err, len(want), wantErr)
	}
}

func TestAnswersFromConcatenatedExportsAreThoseFromTheBroker(t *testing.T) {
	t.Parallel()
	events := feedtest.Eventful(t, 3).Events()
	broker := memfeed.Of(events...)
	var times []string
	for i := 1; i < 5; i++ {
		times = append(times, timeOfEvent(events[i*len(events)/5]))
	}
	var nightly string
	bounds := slices.Concat([]string{""}, times, []string{""})
	for i := range len(bounds) - 1 {
		nightly += text(t, broker, history.Export, history.Words{Since: bounds[i], Until: bounds[i+1]})
	}
	file := fileFeed(t, history.Feed{}, nightly)

	wantSameAnswer(t, file, broker, "log", history.Log, history.Words{})
	wantSameAnswer(t, file, broker, "show", history.Show, history.Words{})
	for _, at := range times {
		wantSameAnswer(t, file, broker, "log", history.Log, history.Words{Since: at})
		wantSameAnswer(t, file, broker, "diff", history.Diff, history.Words{Since: at})
		wantSameAnswer(t, file, broker, "access", history.Access, history.Words{Since: at})
		wantSameAnswer(t, file, broker, "show", history.Show, history.Words{At: at})

		alone := fileFeed(t, history.Feed{}, text(t, broker, history.Export, history.Words{Since: at}))
		wantSameAnswer(t, alone, broker, "show from one export", history.Show, history.Words{At: at})
	}
}

func TestAnExportRunsFromTheSnapshotBeforeItsStartToItsEndByteForByte(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{Now: ticking()})
	b.Iggy.CreateStream("too early")
	b.Settle()
	start := len(b.Events())
	b.Rebuild()
	b.Iggy.CreateStream("first")
	since := lastTime(b)
	b.Iggy.CreateStream("last")
	until := lastTime(b)
	b.Settle()
	end := len(b.Events())
	b.Rebuild()
	b.Iggy.CreateStream("too late")
	b.Settle()
	events := b.Events()
	broker := memfeed.Of(slices.Insert(slices.Clone(events), end-1, []byte("no event"))...)

	if got := text(t, broker, history.Export, history.Words{Since: since, Until: until}); got != string(feedtest.Lines(events[start:end])) {
		t.Errorf("the export is:\n%s", got)
	}
	if got := text(t, broker, history.Export, history.Words{Since: "1h"}); got != string(feedtest.Lines(events)) {
		t.Errorf("the export from before the feed's start is:\n%s", got)
	}
	refusal(t, broker, history.Export, history.Words{Until: "1h"}, "the feed holds no event from")
}

func TestAnExportThatEndsInsideALossAnswersAsTheBrokerDoes(t *testing.T) {
	t.Parallel()
	broker := lossy(t)
	for _, until := range []string{broker.before, broker.lost, broker.rescued} {
		exported := text(t, broker.Feed, history.Export, history.Words{Until: until})
		if strings.Contains(exported, `"name":"after"`) || until == broker.before && strings.Contains(exported, `"name":"rescued"`) {
			t.Errorf("the export up to %s goes further than it must:\n%s", until, exported)
		}
		file := fileFeed(t, history.Feed{}, exported)
		wantSameAnswer(t, file, broker.Feed, "log", history.Log, history.Words{Until: until})
		wantSameAnswer(t, file, broker.Feed, "show", history.Show, history.Words{At: until})
	}
}

func TestAnExportShowsThatTheLastEventsBeforeItsEndWereRemoved(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{Now: ticking()})
	b.Iggy.CreateStream("removed")
	until := lastTime(b)
	b.Iggy.CreateStream("later")
	b.Settle()
	events := b.Events()
	broker := memfeed.Of(slices.Delete(events, len(events)-2, len(events)-1)...)

	file := fileFeed(t, history.Feed{}, text(t, broker, history.Export, history.Words{Until: until}))
	if out, err := answerOf(t, file, history.Log, history.Words{Until: until}); !strings.Contains(out, "feed_gap") {
		t.Errorf("want a gap, got %q and %v", out, err)
	}
}

func TestAForgedEventFromTheFutureDoesNotEndAnExport(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{Now: ticking()})
	b.Iggy.CreateStream("first")
	b.Iggy.CreateStream("last")
	until := lastTime(b)
	b.Iggy.CreateStream("too late")
	b.Settle()
	plain := b.Events()
	first := len(plain) - 3
	forged := bytes.Replace(plain[first], []byte(`"time":"2`), []byte(`"time":"3`), 1)

	for name, events := range map[string][][]byte{
		"with a forgery": slices.Insert(feedtest.Signed(t, "key", plain...), first, forged),
		"unsigned":       plain,
	} {
		f := history.Feed{Reader: memfeed.Of(events...), Check: feedtest.Trusting(t, "key")}
		got, err := answerOf(t, f, history.Export, history.Words{Until: until})
		if got != string(feedtest.Lines(events[:len(events)-1])) {
			t.Errorf("the export of a feed %s gave %v and:\n%s", name, err, got)
		}
	}
}

func TestAnAnswerFromAFileNeverSpeaksOfThePresent(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{})
	b.Iggy.CreateStream("orders")
	var said string
	file := fileFeed(t, history.Feed{Note: func(note string) { said += note + "\n" }}, text(t, feedOf(b), history.Export, history.Words{}))
	testbed.MustHold(t, said, "The file covers ")

	for _, c := range []struct {
		question history.Question
		words    history.Words
	}{
		{history.Log, history.Words{}},
		{history.Show, history.Words{}},
		{history.Show, history.Words{Stream: "odrers"}},
		{history.Diff, history.Words{Since: lastTime(b)}},
		{history.Access, history.Words{}},
		{history.Access, history.Words{Since: lastTime(b)}},
	} {
		said = ""
		_, err := answerOf(t, file, c.question, c.words)
		said += fmt.Sprint(err)
		if strings.Contains(said, "present") || !strings.Contains(said, "the file's end") {
			t.Errorf("%+v said:\n%s", c.words, said)
		}
	}
}

// notesOnFile returns what is said of a file before any answer from it.
func notesOnFile(t *testing.T, events [][]byte, check feed.Check) (said string, err error) {
	f := history.Feed{Note: func(note string) { said += note + "\n" }}
	_, err = f.FromFile(t.Context(), feedtest.File(t, feedtest.Lines(events)), check)
	return said, err
}

func TestAnAnswerFromASignedFileSaysWhichSignaturesItChecks(t *testing.T) {
	t.Parallel()
	plain := running(t, iggytest.Options{}).Events()
	signed := feedtest.Signed(t, "key", plain...)

	said, _ := notesOnFile(t, signed, nil)
	testbed.MustHold(t, said, "not checked", "BRIDGE_TRUSTED_KEYS_FILE")
	said, _ = notesOnFile(t, signed, feedtest.Trusting(t, "key"))
	testbed.MustHold(t, said, "verify --file checks them all")
	said, _ = notesOnFile(t, plain, nil)
	if strings.Contains(said, "signatures") {
		t.Errorf("of an unsigned file it said:\n%s", said)
	}
}

func TestARoutesEventOnTheFirstLineDoesNotChangeWhatAFileCovers(t *testing.T) {
	t.Parallel()
	events := running(t, iggytest.Options{}).Events()
	ofRoute := bytes.Replace(events[0], []byte(event.TypePrefix), []byte(event.EntityPrefix), 1)

	covers, _ := notesOnFile(t, events, nil)
	said, _ := notesOnFile(t, slices.Insert(events, 0, ofRoute), nil)
	testbed.MustHold(t, said, covers, "1 in all, from line 1 on")
	_, err := notesOnFile(t, [][]byte{ofRoute}, nil)
	testbed.MustHold(t, fmt.Sprint(err), "holds a route's events")
}

func TestNoAnswerRestsOnAnEventThatIsNotTrusted(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{Now: ticking()})
	b.Iggy.ChurnResources(100) // more than are checked one by one
	b.Settle()
	plain := b.Events()
	heartbeat := event.Heartbeat{Op: b.Iggy.HeadOp(), LastSeq: uint64(len(plain))}.Event()
	last, _ := event.Decode(plain[len(plain)-1])
	heartbeat.Source, heartbeat.LogID, heartbeat.Epoch = last.Source, last.LogID, last.Epoch
	plain = append(plain, heartbeat.Encode())
	signed, check := feedtest.Signed(t, "key", plain...), feedtest.Trusting(t, "key")
	questions := []history.Question{history.Log, history.Show, history.Diff, history.Access}
	wordsOf := func(question int) history.Words {
		if question == 2 {
			return history.Words{Since: timeOfEvent(plain[20])}
		}
		return history.Words{}
	}

	for i, q := range questions {
		want, _ := answerOf(t, history.Feed{Reader: memfeed.Of(plain...)}, q, wordsOf(i))
		got, err := answerOf(t, history.Feed{Reader: feed.Strict(memfeed.Of(signed...), check)}, q, wordsOf(i))
		if got != want || err != nil {
			t.Errorf("question %d has another answer from a signed feed (%v)", i, err)
		}
		for _, at := range []int{0, 1, 80, len(plain) - 1} {
			for _, forged := range [][]byte{plain[at], feedtest.Signed(t, "another", plain[at])[0]} {
				events := slices.Clone(signed)
				events[at] = forged
				_, err := answerOf(t, history.Feed{Reader: feed.Strict(memfeed.Of(events...), check)}, q, wordsOf(i))
				if untrusted, ok := errors.AsType[*feed.UntrustedError](err); !ok || untrusted.Offset != int64(at) {
					t.Errorf("question %d with a forgery at %d gave %v", i, at, err)
				}
			}
		}
	}
}

func TestFollowingEndsAtAnEventThatIsNotTrusted(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{})
	broker := memfeed.Of(feedtest.Signed(t, "key", b.Events()...)...)
	b.Iggy.CreateStream("forged")
	b.Settle()
	events := b.Events()
	f := history.Feed{Reader: feed.Strict(broker, feedtest.Trusting(t, "key"))}
	f.Note = func(string) { broker.Append(events[len(events)-1]) } // the notes come once the stored events are read
	out, err := answerOf(t, f, history.Log, history.Words{Follow: true})
	if _, ok := errors.AsType[*feed.UntrustedError](err); !ok || strings.Contains(out, "forged") {
		t.Errorf("got %q and %v", out, err)
	}
}

func TestAFeedThatWasOnceUnsignedAnswersForLaterTimesWithoutReadingTheRest(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{Now: ticking()})
	b.Iggy.CreateStream("unsigned")
	before := lastTime(b)
	b.Iggy.ChurnResources(2000)
	b.Settle()
	unsigned := len(b.Events())
	b.Rebuild()
	b.Iggy.CreateStream("signed")
	b.Settle()
	events := b.Events()
	broker := memfeed.Of(slices.Concat(events[:unsigned], feedtest.Signed(t, "key", events[unsigned:]...))...)
	f := history.Feed{Reader: feed.Strict(broker, feedtest.Trusting(t, "key"))}

	out, err := answerOf(t, f, history.Log, history.Words{Since: lastTime(b)})
	if err != nil || !strings.Contains(out, `"signed"`) {
		t.Errorf("the signed part gave %q and %v", out, err)
	}
	if limit := len(events) - unsigned/2; broker.Visits() > limit {
		t.Errorf("it read %d events of %d", broker.Visits(), len(events))
	}
	for _, w := range []history.Words{{}, {Since: before}, {Until: before}} {
		_, err := answerOf(t, f, history.Log, w)
		if _, ok := errors.AsType[*feed.UntrustedError](err); !ok {
			t.Errorf("%+v gave %v", w, err)
		}
	}
}
