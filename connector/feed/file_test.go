package feed_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"iggybridge/connector/feed"
	"iggybridge/internal/test/feedtest"
)

func indexed(t *testing.T, text []byte) (*feed.File, error) {
	file := feedtest.File(t, text)
	return file, file.Index(t.Context(), nil, func(*feed.Line) error { return nil })
}

func TestAFileHasTheSameEventsAtTheSameOffsetsHoweverItWasSavedOrJoined(t *testing.T) {
	t.Parallel()
	events := feedtest.Eventful(t, 1).Events()
	// A crash has repeated some, which the file leaves out.
	seen := map[string]bool{}
	want := slices.DeleteFunc(slices.Clone(events), func(e []byte) bool {
		defer func() { seen[string(e)] = true }()
		return seen[string(e)]
	})
	clean, third := feedtest.Lines(events), len(events)/3
	for name, text := range map[string][]byte{
		"clean":           clean,
		"Windows":         append([]byte("\uFEFF"), bytes.ReplaceAll(clean, []byte("\n"), []byte("\r\n"))...),
		"blank lines":     bytes.ReplaceAll(clean, []byte("\n"), []byte(" \n\n\t\r\n")),
		"no last newline": bytes.TrimSpace(clean),
		"twice":           slices.Concat(clean, clean),
		"overlaps":        slices.Concat(feedtest.Lines(events[:2*third]), []byte("\uFEFF"), feedtest.Lines(events[third:]), feedtest.Lines(events[2*third:])),
		"a new key":       slices.Concat(clean, feedtest.Lines(feedtest.Signed(t, "next", events[third:]...))),
	} {
		file, err := indexed(t, text)
		if _, end, _ := file.Offsets(t.Context()); err != nil || end != int64(len(want)) {
			t.Fatalf("%s: %d events and %v, want %d", name, end, err, len(want))
		}
		random := rand.New(rand.NewPCG(1, 2))
		for range 20 {
			from := random.IntN(len(want))
			to := from + random.IntN(300)
			var got [][]byte
			err := file.ReadFeed(t.Context(), int64(from), int64(to), func(_ int64, e []byte) error {
				got = append(got, bytes.Clone(e))
				return nil
			})
			if err != nil || !slices.EqualFunc(got, want[from:min(to, len(want))], bytes.Equal) {
				t.Fatalf("%s: offsets %d to %d hold other events (%v)", name, from, to, err)
			}
		}
	}
}

func TestALineThatIsNoEventIsNamedWithItsCause(t *testing.T) {
	t.Parallel()
	const good = `{"specversion":"1.0","id":"a","type":"iggy.metadata.item.users","epoch":"e","seq":"1","data":{}}`
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + good + "\r\n")) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, c := range []struct {
		text  string
		line  int64
		cause string
	}{
		{good + "\n\n" + good[:40] + "\n" + good, 3, "not a JSON object"},
		{good + "\n" + `{"level":"INFO"}`, 2, "not an event of the feed"},
		{good + good, 1, "two events"},
		{good + "\r" + good, 1, "carriage return"},
		{string(wide), 1, "UTF-16"},
		{string(wide[2:]), 1, "UTF-16"},
		{"\x1f\x8b\x08", 1, "compressed"},
		{good + "\n" + strings.Repeat("x", 65<<20), 2, "longer than 64 MiB"},
	} {
		_, err := indexed(t, []byte(c.text))
		wrong, ok := errors.AsType[*feed.LineError](err)
		if !ok || wrong.Line != c.line || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("want line %d and %q, got %v", c.line, c.cause, err)
		}
	}
}

func TestChecksOnAllCoresKeepTheOrderAndStopAtTheFirstError(t *testing.T) {
	t.Parallel()
	const total, bad = 3000, 1700
	forged := errors.New("forged")
	check := func(message []byte) error {
		if string(message) >= fmt.Sprint(bad) {
			return forged
		}
		return nil
	}
	read := func(take func(int, []byte) error) error {
		var lent []byte
		for i := range total {
			lent = fmt.Appendf(lent[:0], "%04d", i)
			if err := take(i, lent); err != nil {
				return err
			}
		}
		return nil
	}
	visited := 0
	err := feed.CheckEach(check, read, func(place int, message []byte, distrust error) error {
		if place != visited || string(message) != fmt.Sprintf("%04d", place) {
			t.Fatalf("visit %d has %q at %d", visited, message, place)
		}
		visited++
		return distrust
	})
	if !errors.Is(err, forged) || visited != bad+1 {
		t.Errorf("got %v after %d visits", err, visited)
	}
}
