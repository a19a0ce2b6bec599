package history_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/history"
	"iggybridge/internal/test/feedtest"
	"iggybridge/internal/test/memfeed"
)

// running returns a bridge that has published its first snapshot.
func running(t *testing.T, opts iggytest.Options) *feedtest.Bridge {
	b := feedtest.New(t, opts)
	b.Start()
	b.Settle()
	return b
}

func feedOf(b *feedtest.Bridge) *memfeed.Feed {
	b.Settle()
	return memfeed.Of(b.Events()...)
}

// unmendedFeedOf leaves out the snapshot that the bridge takes after a record that it cannot apply.
func unmendedFeedOf(b *feedtest.Bridge) (events [][]byte) {
	b.Settle()
	for _, m := range b.BeforeLastSnapshot() {
		events = append(events, m.Body)
	}
	return events
}

func ask(t *testing.T, feed *memfeed.Feed, q history.Question, w history.Words, asJSON bool) (string, error) {
	var out bytes.Buffer
	answer, err := q(w, time.Now())
	if err == nil {
		format := history.Text
		if asJSON {
			format = history.JSON
		}
		err = answer(t.Context(), history.Feed{Reader: feed}, &out, format)
	}
	return out.String(), err
}

func text(t *testing.T, feed *memfeed.Feed, q history.Question, w history.Words) string {
	t.Helper()
	out, err := ask(t, feed, q, w, false)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func decodeLines[T any](t *testing.T, out string) (values []T) {
	t.Helper()
	for line := range strings.Lines(out) {
		var value T
		if err := json.Unmarshal([]byte(line), &value); err != nil {
			t.Fatalf("%v in %s", err, line)
		}
		values = append(values, value)
	}
	return values
}

func lines[T any](t *testing.T, feed *memfeed.Feed, q history.Question, w history.Words) []T {
	t.Helper()
	out, err := ask(t, feed, q, w, true)
	if err != nil {
		t.Fatal(err)
	}
	return decodeLines[T](t, out)
}

func refusal(t *testing.T, feed *memfeed.Feed, q history.Question, w history.Words, phrase string) (nearest []history.Point) {
	t.Helper()
	out, err := ask(t, feed, q, w, true)
	refused, ok := errors.AsType[*history.Refusal](err)
	if !ok || out != "" || !strings.Contains(err.Error(), phrase) {
		t.Fatalf("%+v gave %q and %v, want a refusal that says %q", w, out, err, phrase)
	}
	return refused.Nearest
}

// lastTime returns the time of the server's last record.
func lastTime(b *feedtest.Bridge) string {
	histories := b.Iggy.Histories()
	records := histories[len(histories)-1].Records
	return timeOf(records[len(records)-1])
}

func timeOf(r iggytest.Record) string { return history.FormatTime(time.UnixMicro(int64(r.Timestamp))) }

// ticking returns a clock that never gives the same microsecond twice.
func ticking() func() time.Time {
	return func() time.Time {
		for began := time.Now().UnixMicro(); time.Now().UnixMicro() == began; { //nolint:revive // a microsecond at most
		}
		return time.Now()
	}
}

// A lossyFeed has the streams "before", "lost", "rescued" and "after", of which the second's record expired.
type lossyFeed struct {
	*memfeed.Feed
	before, lost, rescued, after string // when each was created
}

func lossy(t *testing.T) (f lossyFeed) {
	b := running(t, iggytest.Options{ResourceCapacity: 2, Now: ticking()})
	create := func(name string) string {
		b.Iggy.CreateStream(name)
		return lastTime(b)
	}
	f.before = create("before")
	b.Settle()
	b.Stop()
	f.lost = create("lost")
	f.rescued = create("rescued")
	b.Iggy.ChangePassword(iggytest.Root, iggytest.Password)
	b.Start()
	b.Settle()
	f.after = create("after")
	f.Feed = feedOf(b)
	return f
}
