package feed_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/internal/test/memfeed"
)

// A chronicle writes a feed whose epochs name one another as a bridge's do, and notes what a search should find.
type chronicle struct {
	events [][]byte
	whole  []written
	now    time.Time
	// skew is how far Iggy's clock is ahead.
	skew    time.Duration
	op      uint64
	history int
	epoch   int
	seq     uint64
	// changes are in the order of the feed.
	changes []written
}

// A written is a snapshot or a change.
type written struct {
	offset         int64
	time           time.Time
	op             uint64
	history, epoch int
}

func (c *chronicle) add(e event.Event) written {
	c.now = c.now.Add(time.Millisecond)
	e.Source, e.LogID, e.Epoch, e.Time = "/iggy", "log", fmt.Sprint("e", c.epoch), c.now
	if e.Kind() == event.KindChange {
		e.Time = c.now.Add(c.skew)
	}
	if e.Kind() != event.KindHeartbeat {
		c.seq++
		e.Seq = c.seq
	}
	c.events = append(c.events, e.Encode())
	return written{offset: int64(len(c.events) - 1), time: e.Time, op: c.op, history: c.history, epoch: c.epoch}
}

func (c *chronicle) interrupted(reason event.Reason, items int) written {
	marker := event.Started{Reason: reason, LogID: "log", Op: c.op}.Event()
	if c.epoch > 0 {
		marker.PrevEpoch, marker.PrevSeq = fmt.Sprint("e", c.epoch), c.seq
	}
	c.epoch++
	c.seq = 0
	started := c.add(marker)
	for range items {
		c.add(event.Event{Type: event.TypePrefix + "item.streams", Data: []byte("{}")})
	}
	return started
}

func (c *chronicle) snapshot(reason event.Reason, items int) {
	c.whole = append(c.whole, c.interrupted(reason, items))
	c.add(event.Completed{LogID: "log", Op: c.op, Items: items}.Event())
	c.events = append(c.events, nil) // a checkpoint
}

func (c *chronicle) change(count int) {
	for range count {
		c.op++
		change := event.Event{
			ID:   fmt.Sprint(c.op, "-0"),
			Type: event.TypePrefix + "change.streams.stream_created",
			Data: fmt.Appendf(nil, `{"op":%d}`, c.op),
		}
		c.changes = append(c.changes, c.add(change))
	}
}

func (c *chronicle) idle(heartbeats int) {
	for range heartbeats {
		c.add(event.Heartbeat{Op: c.op, LastSeq: c.seq}.Event())
		c.events = append(c.events, nil, nil)
	}
}

// stray publishes some earlier events again, as they were or as another source's.
func (c *chronicle) stray(random *rand.Rand) {
	from := random.IntN(len(c.events))
	earlier := slices.Clone(c.events[from:min(from+1+random.IntN(20), len(c.events))])
	isForeign := random.IntN(2) == 0
	for _, message := range earlier {
		if e, err := event.Decode(message); err == nil && isForeign {
			e.Source, e.Epoch, e.PrevEpoch = "/other", "theirs", ""
			e.Time = e.Time.AddDate(random.IntN(3)-1, 0, 0)
			message = e.Encode()
		}
		c.events = append(c.events, message)
	}
}

// none is the offset of no snapshot.
const none = -1

// last returns the offset of the last snapshot that fits.
func (c *chronicle) last(fits func(written) bool) int64 {
	for _, s := range slices.Backward(c.whole) {
		if fits(s) {
			return s.offset
		}
	}
	return none
}

func (c *chronicle) atTime(t time.Time) int64 {
	return c.last(func(s written) bool {
		holdsLater := func(change written) bool { return change.offset < s.offset && change.time.After(t) }
		followsInTime := func(change written) bool { return change.epoch == s.epoch && !change.time.After(t) }
		isEarly := !s.time.After(t) || slices.ContainsFunc(c.changes, followsInTime)
		return isEarly && !slices.ContainsFunc(c.changes, holdsLater)
	})
}

func (c *chronicle) atOp(op uint64) int64 {
	return c.last(func(s written) bool { return s.history == c.history && s.op <= op })
}

func (c *chronicle) after(offset int64) int64 {
	for _, s := range c.whole {
		if s.offset > offset {
			return s.offset
		}
	}
	return none
}

func wantOffset(t *testing.T, what string, want int64) func(feed.Snapshot, error) {
	return func(got feed.Snapshot, err error) {
		t.Helper()
		if errors.Is(err, feed.ErrNone) {
			got.Offset = none
		} else if err != nil {
			t.Fatal(err)
		}
		if got.Offset != want {
			t.Fatalf("%s: got offset %d, want %d", what, got.Offset, want)
		}
	}
}

func randomChronicle(random *rand.Rand) *chronicle {
	skew := time.Duration(random.IntN(3)-1) * 400 * time.Millisecond
	c := &chronicle{now: noon, skew: skew, op: 1000}
	busyOneIn := 1 + random.IntN(3)*10
	c.snapshot(event.Initial, 10)
	for range 80 {
		reason := event.Periodic
		if random.IntN(60) == 0 {
			reason = event.Reset
			c.history++
			c.op -= uint64(random.IntN(100))
		}
		if reason != event.Reset && random.IntN(10) == 0 {
			c.interrupted(reason, random.IntN(10))
		}
		c.snapshot(reason, 10+random.IntN(50))
		if random.IntN(busyOneIn) == 0 {
			c.change(1 + random.IntN(20))
		}
		c.idle(random.IntN(10))
		if random.IntN(12) == 0 {
			c.stray(random)
		}
	}
	return c
}

func TestALeapFindsTheRightSnapshotAmongStraysRestoresAndSkewedClocks(t *testing.T) {
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := randomChronicle(random)
		ctx, reader := t.Context(), memfeed.Of(c.events...)
		for range 10 {
			at := noon.Add(time.Duration(random.Int64N(int64(c.now.Sub(noon)))))
			wantOffset(t, fmt.Sprint("seed ", seed, " at ", at), c.atTime(at))(feed.AtTime(ctx, reader, at))

			op := c.whole[random.IntN(len(c.whole))].op - uint64(random.IntN(2))
			wantOffset(t, fmt.Sprint("seed ", seed, " at op ", op), c.atOp(op))(feed.AtOp(ctx, reader, op))

			offset := random.Int64N(int64(len(c.events)))
			before := c.last(func(s written) bool { return s.offset <= offset })
			wantOffset(t, fmt.Sprint("seed ", seed, " at offset ", offset), before)(feed.AtOffset(ctx, reader, offset))
			wantOffset(t, fmt.Sprint("seed ", seed, " after ", offset), c.after(offset))(feed.After(ctx, reader, offset))
		}
	}
}

// A meter counts reads, and the messages of the longest.
type meter struct {
	connector.FeedReader
	reads, messages, longest int
}

func (m *meter) ReadFeed(ctx context.Context, from, to int64, visit func(int64, []byte) error) error {
	m.reads++
	before := m.messages
	return m.FeedReader.ReadFeed(ctx, from, to, func(offset int64, message []byte) error {
		m.messages++
		m.longest = max(m.longest, m.messages-before)
		return visit(offset, message)
	})
}

func TestASnapshotAmongHundredsIsFoundInFewShortReads(t *testing.T) {
	const snapshots = 700
	for name, changes := range map[string]int{"busy": 5, "idle": 0} {
		c := &chronicle{now: noon, op: 1000}
		for range snapshots {
			c.snapshot(event.Periodic, 150)
			c.change(changes)
			c.idle(2)
		}
		ctx, stored := t.Context(), memfeed.Of(c.events...)
		measure := func(what string, want written, mostReads int, search func(*meter) (feed.Snapshot, error)) {
			t.Helper()
			m := &meter{FeedReader: stored}
			what = fmt.Sprintf("%s, %s, epoch %d", name, what, want.epoch)
			wantOffset(t, what, want.offset)(search(m))
			if m.reads > mostReads || m.longest > 64 {
				t.Errorf("%s: %d reads of up to %d messages", what, m.reads, m.longest)
			}
		}
		measure("newest", c.whole[snapshots-1], 40, func(m *meter) (feed.Snapshot, error) { return feed.Newest(ctx, m) })
		measure("oldest", c.whole[0], 40, func(m *meter) (feed.Snapshot, error) { return feed.Oldest(ctx, m) })
		for _, s := range []written{c.whole[1], c.whole[snapshots/2], c.whole[snapshots-2]} {
			measure("by time", s, 300, func(m *meter) (feed.Snapshot, error) { return feed.AtTime(ctx, m, s.time) })
			measure("by offset", s, 80, func(m *meter) (feed.Snapshot, error) { return feed.AtOffset(ctx, m, s.offset) })
			if changes > 0 {
				mostReads := 80 + 3*(snapshots-s.epoch)
				measure("by op", s, mostReads, func(m *meter) (feed.Snapshot, error) { return feed.AtOp(ctx, m, s.op) })
			}
		}
	}
}
