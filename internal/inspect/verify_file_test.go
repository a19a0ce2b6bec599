package inspect

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/signature"
	"iggybridge/internal/test/feedtest"
	"iggybridge/internal/test/testbed"
	"iggybridge/internal/test/testkey"
)

func verifyLines(t *testing.T, lines [][]byte, check feed.Check) (string, error) {
	var out strings.Builder
	err := VerifyFile(t.Context(), feedtest.File(t, feedtest.Lines(lines)), check, time.UTC, &out)
	return out.String(), err
}

// An archive is a feed that has been through every mishap and a change of key.
type archive struct {
	// whole is all that the sink took. lines has only the numbered events, each once.
	whole, lines [][]byte
	// openers are the indexes in lines at which an epoch begins.
	openers []int
}

func newArchive(t *testing.T, seed uint64) (a archive) {
	events := feedtest.Eventful(t, seed).Events()
	half := len(events) / 2
	a.whole = slices.Concat(feedtest.Signed(t, "old", events[:half]...), feedtest.Signed(t, "new", events[half:]...))
	seen := map[string]bool{}
	for i, line := range a.whole {
		e, _ := event.Decode(line)
		if e.Seq == 0 || seen[string(events[i])] {
			continue
		}
		seen[string(events[i])] = true
		if e.Seq == 1 {
			a.openers = append(a.openers, len(a.lines))
		}
		a.lines = append(a.lines, line)
	}
	return a
}

// isVouchedFor reports whether a later event counts the one at an index. A crash
// with a checkpoint in a file leaves a few that the next epoch does not know of.
func (a archive) isVouchedFor(index int) bool {
	next, _ := slices.BinarySearch(a.openers, index+1)
	if next == len(a.openers) {
		return true
	}
	e, _ := event.Decode(a.lines[index])
	opener, _ := event.Decode(a.lines[a.openers[next]])
	return opener.PrevEpoch == e.Epoch && e.Seq <= opener.PrevSeq
}

// tamper returns the lines after one random change, and the number of the first line that is wrong.
func (a archive) tamper(random *rand.Rand, other archive) (lines [][]byte, how string, wrong int) {
	lines = slices.Clone(a.lines)
	at := 1 + random.IntN(len(lines)-2)
	if random.IntN(3) == 0 { // the ends of an epoch are the hard places
		at = a.openers[1+random.IntN(len(a.openers)-1)] - random.IntN(2)
	}
	for !a.isVouchedFor(at) {
		at--
	}
	later := at + 1 + random.IntN(len(lines)-at-1)
	epoch := 1 + random.IntN(len(a.openers)-2)
	for !a.isVouchedFor(a.openers[epoch]) {
		epoch = 1 + random.IntN(len(a.openers)-2)
	}
	from, to := a.openers[epoch], a.openers[epoch+1]

	switch random.IntN(9) {
	case 0:
		lines[at] = bytes.Clone(lines[at])
		lines[at][random.IntN(len(lines[at]))] ^= 1
		return lines, "a changed bit", at + 1
	case 1:
		return slices.Delete(lines, at, at+1), "a dropped line", at + 1
	case 2:
		return slices.Delete(lines, at, later), "dropped lines", at + 1
	case 3:
		lines[at], lines[later] = lines[later], lines[at]
		return lines, "swapped lines", at + 1
	case 4:
		lines[0], lines[1] = lines[1], lines[0]
		return lines, "the first lines swapped", 2
	case 5:
		edited := bytes.Replace(lines[at], []byte(`"data":{`), []byte(`"data":{"x":1,`), 1)
		return slices.Insert(lines, later, edited), "a line repeated with an edit", later + 1
	case 6:
		return slices.Insert(lines, at, other.lines[1+random.IntN(len(other.lines)-1)]), "a line of another feed with the same key", at + 1
	case 7:
		return slices.Delete(lines, from, to), "a dropped epoch", from + 1
	}
	return slices.Concat(lines[from:], lines[:from]), "the first epochs moved to the end", len(lines) - from + 1
}

// overlap returns the whole feed as exports that overlap, with single lines repeated too.
func (a archive) overlap(random *rand.Rand) (lines [][]byte) {
	for end := 0; end < len(a.whole); {
		start := max(0, end-random.IntN(300))
		end = min(len(a.whole), end+1+random.IntN(500))
		lines = append(lines, a.whole[start:end]...)
		lines = append(lines, a.whole[random.IntN(end)])
	}
	return lines
}

func TestEveryChangeToAFileIsNamedAndNoOverlapCrashOrNewKeyIsTakenForOne(t *testing.T) {
	t.Parallel()
	check := feedtest.Trusting(t, "old", "new")
	archives := []archive{newArchive(t, 1), newArchive(t, 2)}
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		a, other := archives[seed%2], archives[(seed+1)%2]

		if seed < 8 {
			honest := a.overlap(random)
			if _, err := verifyLines(t, honest, check); err != nil {
				t.Errorf("seed %d: overlapping exports gave %v", seed, err)
			}
			if _, err := verifyLines(t, a.whole[random.IntN(len(a.whole)/2):], nil); err != nil {
				t.Errorf("seed %d: a feed that retention has cut gave %v", seed, err)
			}
		}

		lines, how, wrong := a.tamper(random, other)
		_, err := verifyLines(t, lines, check)
		if named, ok := errors.AsType[*feed.LineError](err); !ok || named.Line != int64(wrong) {
			t.Errorf("seed %d: %s at line %d gave %v", seed, how, wrong, err)
		}
	}
}

func TestVerifyingAFileSaysWhatIsWrongOrElseWhatItCovers(t *testing.T) {
	t.Parallel()
	b := feedtest.New(t, iggytest.Options{ResourceCapacity: 2})
	b.Start()
	b.Settle()
	b.Iggy.CreateStream("a")
	b.Settle()
	b.Stop()
	for _, name := range []string{"lost", "b", "c"} {
		b.Iggy.CreateStream(name)
	}
	b.Start()
	b.Settle()
	plain := b.Events()
	signed, check := feedtest.Signed(t, "key", plain...), feedtest.Trusting(t, "key")

	out, err := verifyLines(t, signed, check)
	if err != nil || strings.Count(out, "gap: ") != 1 {
		t.Errorf("want one gap, got %v and:\n%s", err, out)
	}
	testbed.MustHold(t, out, "covers: 20", fmt.Sprintf(" to %d\n", b.Iggy.HeadOp()), "signatures: all are by a trusted key")
	out, _ = verifyLines(t, signed, nil)
	testbed.MustHold(t, out, "signatures: NOT checked")

	// Questions pass over what belongs before the first line, so the file must not be said to cover that.
	repeated, err := verifyLines(t, slices.Concat(plain[3:4], plain), nil)
	cut, _ := verifyLines(t, plain[3:], nil)
	covers, _, _ := strings.Cut(cut, "\n")
	if err != nil || !strings.HasPrefix(repeated, covers+"\n") {
		t.Errorf("a file that begins among events which a crash has repeated gave %v and:\n%swant: %s", err, repeated, covers)
	}

	// Iggy is restored after a crash, and another change gets the seq of the last.
	restored := append(slices.Clone(plain[:4]), bytes.Replace(plain[3], []byte(`"id":"`), []byte(`"id":"1`), 1))
	out, _ = verifyLines(t, feedtest.Signed(t, "key", restored...), check)
	testbed.MustHold(t, out, "gap: line 5, ")

	edited := bytes.Replace(plain[1], []byte(`"data":{`), []byte(`"data":{"x":1,`), 1)
	otherFeed := bytes.Replace(plain[1], []byte(`"/iggy"`), []byte(`"/other"`), 1)
	for want, c := range map[string]struct {
		lines [][]byte
		check feed.Check
	}{
		"it is not signed":                    {plain, check},
		"not by a trusted key":                {signed, feedtest.Trusting(t, "another")},
		"the file lacks seq 2 of":             {slices.Concat(plain[:1], plain[2:]), nil},
		"which is on line 3":                  {[][]byte{plain[0], plain[2], plain[1]}, nil},
		"one of them was edited or inserted":  {slices.Concat(plain[:2], [][]byte{edited}), nil},
		"was inserted: it is of another feed": {[][]byte{plain[0], otherFeed}, nil},
		"were not concatenated oldest first":  {slices.Concat(plain[len(plain)-2:], plain), nil},
		"the file holds no event":             {nil, nil},
	} {
		if _, err := verifyLines(t, c.lines, c.check); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestAChangeThatLeavesNoTraceInTheStateIsHeldAgainstTheServersRecord(t *testing.T) {
	t.Parallel()
	b := feedtest.New(t, iggytest.Options{})
	b.Start()
	b.Settle()
	first := len(b.Messages())
	b.Iggy.DeleteStream(b.Iggy.CreateStream("short-lived"))
	b.Iggy.CreateStream("last")
	b.Settle()
	replacedAt := func(index int, from, to string) messages {
		held := b.Messages()
		held[index].Body = bytes.ReplaceAll(held[index].Body, []byte(from), []byte(to))
		return held
	}
	expect(t, b, b.Messages(), "equal")
	expect(t, b, replacedAt(first, "short-lived", "innocent"), "altered: change")
	expect(t, b, replacedAt(first, `"op":`, `"op": `), "altered: change")
	expect(t, b, replacedAt(first, `"time":"20`, `"time":"19`), "altered: change")
	created, _ := event.Decode(b.Events()[first])
	checksum := created.ID[strings.LastIndexByte(created.ID, '-')+1:]
	expect(t, b, replacedAt(first, checksum, strings.Repeat("f", 32)), "unknown: change")

	renumbered := replacedAt(first+2, fmt.Sprintf(`"seq":"%d"`, first+3), fmt.Sprintf(`"seq":"%d"`, first+1))
	expect(t, b, slices.Delete(renumbered, first, first+2), "left out: the feed lacks 2")
}

func BenchmarkVerifyASignedFile(b *testing.B) {
	bridge := feedtest.New(b, iggytest.Options{})
	bridge.Start()
	for range 20 {
		bridge.Settle()
		bridge.Iggy.Churn(500)
	}
	bridge.Settle()
	bridge.Stop()
	events := feedtest.Signed(b, "key", bridge.Events()...)
	file := feedtest.File(b, feedtest.Lines(events))
	keys, err := signature.ParseKeys(testkey.Named("key").Public)
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if err := VerifyFile(b.Context(), file, keys.Check, time.UTC, io.Discard); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.N*len(events))/b.Elapsed().Seconds(), "events/s")
}
