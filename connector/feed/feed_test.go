package feed_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/internal/test/feedtest"
	"iggybridge/internal/test/memfeed"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// A script writes a feed, and notes where its whole snapshots are.
type script struct {
	events [][]byte
	whole  []int64
	now    time.Time
	logID  string
	epoch  int
	seq    uint64
}

func newScript() *script { return &script{now: noon, logID: "a"} }

func (s *script) feed() *memfeed.Feed { return memfeed.Of(s.events...) }

func (s *script) add(e event.Event) {
	if e.Kind() != event.KindHeartbeat {
		s.seq++
		e.Seq = s.seq
	}
	e.Epoch, e.Time = fmt.Sprint("e", s.epoch), s.now
	s.events = append(s.events, e.Encode())
}

func (s *script) open() { s.epoch, s.seq = s.epoch+1, 0 }

func (s *script) repeat(n int, eventType string) {
	for range n {
		s.add(event.Event{Type: event.TypePrefix + eventType, Data: []byte("{}")})
	}
}

func (s *script) changes(n int) { s.repeat(n, "change.streams.stream_created") }

func (s *script) interrupted(reason event.Reason, op uint64, items int) {
	s.open()
	s.add(event.Started{Reason: reason, LogID: s.logID, Op: op}.Event())
	s.repeat(items, "item.streams")
}

func (s *script) snapshot(reason event.Reason, op uint64, items int) int64 {
	at := int64(len(s.events))
	s.whole = append(s.whole, at)
	s.interrupted(reason, op, items)
	s.add(event.Completed{LogID: s.logID, Op: op, Items: items}.Event())
	return at
}

func (s *script) idle(heartbeats, emptyOffsets int) {
	for range heartbeats {
		s.add(event.Heartbeat{LastSeq: s.seq}.Event())
		s.events = append(s.events, make([][]byte, emptyOffsets)...)
	}
}

func offsets(t *testing.T, reader *memfeed.Feed) (found []int64) {
	t.Helper()
	for s, err := range feed.All(t.Context(), reader) {
		if err != nil {
			t.Fatal(err)
		}
		found = append(found, s.Offset)
	}
	slices.Reverse(found)
	return found
}

func TestEveryWholeSnapshotIsFoundAndNoOther(t *testing.T) {
	for seed := range uint64(150) {
		random, s := rand.New(rand.NewPCG(seed, 0)), newScript()
		some := func() int { return random.IntN(1 << random.IntN(9)) }
		for range random.IntN(8) {
			switch random.IntN(4) {
			case 0:
				s.interrupted(event.Periodic, 1, some())
				continue
			case 1:
				s.open()
			default:
				s.snapshot(event.Periodic, 1, some())
			}
			for range random.IntN(5) {
				n := some()
				s.changes(n)
				switch random.IntN(5) {
				case 0:
					s.idle(some(), random.IntN(100))
				case 1: // sent again after a crash
					s.events = append(s.events, s.events[len(s.events)-n:]...)
				case 2: // rolled back by the broker
					s.seq += uint64(some())
				case 3:
					s.events = append(s.events, []byte("not an event"))
				}
			}
		}
		feed, cut := s.feed(), random.Int64N(int64(len(s.events)+1))*int64(seed%2)
		feed.Expire(cut)
		want := slices.DeleteFunc(s.whole, func(offset int64) bool { return offset < cut })
		if got := offsets(t, feed); !slices.Equal(got, want) {
			t.Fatalf("seed %d: found snapshots at %v, want %v", seed, got, want)
		}
	}
}

func TestTheSnapshotsOfARealFeedAreFound(t *testing.T) {
	events := feedtest.Eventful(t, 1).Events()
	var want []int64
	began := map[string]int64{}
	for offset, message := range events {
		switch e, _ := event.Decode(message); e.Kind() {
		case event.KindStarted:
			began[e.Epoch] = int64(offset)
		case event.KindCompleted:
			want = append(want, began[e.Epoch])
		}
	}
	if got := offsets(t, memfeed.Of(events...)); !slices.Equal(got, want) || len(want) < 5 {
		t.Errorf("found snapshots at %v, want %v", got, want)
	}
}

func TestWhatLiesBetweenSnapshotsIsNotRead(t *testing.T) {
	s := newScript()
	for range 3 {
		s.snapshot(event.Periodic, 1, 5000)
		s.changes(10_000)
		s.snapshot(event.Periodic, 1, 3)
		s.idle(10_000, 9)
	}
	feed := s.feed()
	if got := offsets(t, feed); !slices.Equal(got, s.whole) || feed.Visits() > 2500 {
		t.Errorf("read %d of 75,000 events to find %v, want %v", feed.Visits(), got, s.whole)
	}
}

func TestEachQuestionGetsItsSnapshot(t *testing.T) {
	s := newScript()
	first := s.snapshot(event.Initial, 10, 2)
	s.now = noon.Add(70 * time.Second) // Iggy's clock is ahead
	s.changes(1)
	s.now = noon.Add(50 * time.Second)
	s.idle(200, 3)
	s.snapshot(event.Requested, 20, 2)
	s.now = noon.Add(time.Minute)
	skewed := s.snapshot(event.Requested, 20, 2)
	s.now = noon.Add(2 * time.Minute)
	restored := s.snapshot(event.Reset, 15, 2)
	newest := s.snapshot(event.Periodic, 30, 2)
	s.interrupted(event.Periodic, 40, 1)
	ctx, reader := t.Context(), s.feed()

	expect := func(name string, offset int64, wantErr error) func(feed.Snapshot, error) {
		return func(got feed.Snapshot, err error) {
			t.Helper()
			if got.Offset != offset || !errors.Is(err, wantErr) {
				t.Errorf("%s: got offset %d and %v, want %d and %v", name, got.Offset, err, offset, wantErr)
			}
		}
	}
	expect("oldest", first, nil)(feed.Oldest(ctx, reader))
	expect("after a marker", newest, nil)(feed.After(ctx, reader, restored))
	expect("after the last", 0, feed.ErrNone)(feed.After(ctx, reader, newest))
	expect("newest", newest, nil)(feed.Newest(ctx, reader))
	expect("at a marker", restored, nil)(feed.AtOffset(ctx, reader, restored))
	expect("before a marker", skewed, nil)(feed.AtOffset(ctx, reader, restored-1))
	expect("at an op", newest, nil)(feed.AtOp(ctx, reader, 30))
	expect("before an op", restored, nil)(feed.AtOp(ctx, reader, 29))
	expect("an op of an earlier history", restored, feed.ErrNone)(feed.AtOp(ctx, reader, 12))
	expect("too early", 0, feed.ErrNone)(feed.AtTime(ctx, reader, noon.Add(-1)))
	expect("at a time", first, nil)(feed.AtTime(ctx, reader, noon))
	expect("before a change that later markers hold", first, nil)(feed.AtTime(ctx, reader, noon.Add(65*time.Second)))
	expect("at that change", skewed, nil)(feed.AtTime(ctx, reader, noon.Add(70*time.Second)))
	expect("no feed", 0, feed.ErrNone)(feed.Oldest(ctx, new(memfeed.Feed)))

	down := errors.New("the broker is down")
	reader.Fail(down)
	expect("oldest, down", 0, down)(feed.Oldest(ctx, reader))
	expect("at a time, down", 0, down)(feed.AtTime(ctx, reader, noon))
}

func TestASnapshotServesForTheChangesThatFollowItHoweverLateItWasSent(t *testing.T) {
	for _, heartbeats := range []int{0, 300} {
		s := newScript()
		s.snapshot(event.Initial, 10, 200)
		s.idle(heartbeats, 2)
		s.now = noon.Add(-time.Minute)
		s.changes(1)
		s.now = noon.Add(-time.Second)
		s.changes(500)
		s.idle(heartbeats, 2)
		if _, err := feed.AtTime(t.Context(), s.feed(), noon.Add(-time.Minute)); err != nil {
			t.Errorf("at the first change: %v", err)
		}
		if _, err := feed.AtTime(t.Context(), s.feed(), noon.Add(-time.Minute-1)); !errors.Is(err, feed.ErrNone) {
			t.Errorf("before the first change: %v", err)
		}
	}
}
