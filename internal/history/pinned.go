package history

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/internal/base/rawjson"
)

// A pinnedFeed keeps the offsets that the feed had when a question was asked,
// so that all the reads for one answer agree. It finds the snapshots to read between.
type pinnedFeed struct {
	reader     connector.FeedReader
	first, end int64
}

func (f Feed) pin(ctx context.Context) (pinnedFeed, error) {
	first, end, err := f.Reader.Offsets(ctx)
	return pinnedFeed{reader: f.Reader, first: first, end: end}, err
}

// Offsets implements [connector.FeedReader].
func (p pinnedFeed) Offsets(context.Context) (first, end int64, err error) {
	return p.first, p.end, nil
}

// ReadFeed implements [connector.FeedReader].
func (p pinnedFeed) ReadFeed(ctx context.Context, from, to int64, visit func(int64, []byte) error) error {
	return p.reader.ReadFeed(ctx, from, to, visit)
}

// oldestSnapshot returns a [*Refusal] if there is none.
func (p pinnedFeed) oldestSnapshot(ctx context.Context) (feed.Snapshot, error) {
	oldest, err := feed.Oldest(ctx, p)
	if !errors.Is(err, feed.ErrNone) {
		return oldest, err
	}
	if p.end == 0 {
		return oldest, &Refusal{Reason: "the feed is empty or does not exist: start the bridge, or check that these settings name its stream or topic"}
	}
	return oldest, &Refusal{Reason: "the feed holds no whole snapshot: wait for the one under way, or ask the bridge for one with POST /rebuild"}
}

// snapshotBefore returns the last snapshot at or before a moment, or a [*Refusal].
func (p pinnedFeed) snapshotBefore(ctx context.Context, at Moment) (found feed.Snapshot, err error) {
	switch {
	case at.Op != 0:
		found, err = feed.AtOp(ctx, p, at.Op)
	case !at.Time.IsZero():
		found, err = feed.AtTime(ctx, p, at.Time)
	default:
		found, err = feed.Newest(ctx, p)
	}
	if !errors.Is(err, feed.ErrNone) {
		return found, err
	}

	// A search that fails may still name the oldest snapshot that it saw.
	oldest := found
	if oldest.Epoch == "" {
		oldest, err = p.oldestSnapshot(ctx)
		if err != nil {
			return feed.Snapshot{}, err
		}
	}
	reason := fmt.Sprintf("%s is before the feed's oldest snapshot", at)
	if at.Op != 0 {
		reason += " of the server's newest history"
	}
	return feed.Snapshot{}, &Refusal{Reason: reason, Nearest: []Point{pointOf(oldest)}}
}

// slowestSnapshot is the longest time that is expected between a snapshot's two markers.
const slowestSnapshot = 10 * time.Minute

// startFor returns the snapshot from which to fold the changes since a time. If the
// feed does not go back so far, or the time is zero, that is its oldest, and tooEarly is set.
func (p pinnedFeed) startFor(ctx context.Context, since time.Time) (start feed.Snapshot, tooEarly bool, err error) {
	if since.IsZero() {
		start, err = p.oldestSnapshot(ctx)
		return start, true, err
	}
	start, err = feed.AtTime(ctx, p, since.Add(-time.Nanosecond))
	if errors.Is(err, feed.ErrNone) {
		start, err = p.oldestSnapshot(ctx)
		return start, true, err
	}
	if err != nil {
		return start, false, err
	}

	// The differences that a snapshot finds after a loss have the time of its end
	// marker, which may be after since. Only a fold from the snapshot before shows them.
	mayMendLater := len(start.Lost) > 0 && since.Sub(start.Time) < slowestSnapshot
	if !mayMendLater {
		return start, false, nil
	}
	earlier, err := feed.AtOffset(ctx, p, start.Offset-1)
	if errors.Is(err, feed.ErrNone) {
		return start, false, nil
	}
	return earlier, false, err
}

// A stretch is the part of the feed in which a moment lies: from one snapshot to the next.
type stretch struct {
	at Moment
	// base is the last snapshot at or before the moment.
	base feed.Snapshot
	// next is the snapshot after base, or nil.
	next *feed.Snapshot
	// end is the offset after the last event that can matter.
	end int64
}

func (p pinnedFeed) stretchAround(ctx context.Context, at Moment) (stretch, error) {
	base, err := p.snapshotBefore(ctx, at)
	if err != nil {
		return stretch{}, err
	}
	s := stretch{at: at, base: base, end: p.end}
	if at.IsPresent() {
		return s, nil
	}
	next, err := feed.After(ctx, p, base.Offset)
	if errors.Is(err, feed.ErrNone) {
		return s, nil
	}
	if err != nil {
		return stretch{}, err
	}
	s.next = &next
	s.end = next.Offset + 1
	return s, nil
}

// isAfterMoment reports whether e comes after the moment.
func (s stretch) isAfterMoment(e *feed.Stored) bool {
	if s.next != nil && e.Offset >= s.next.Offset {
		return true
	}
	if s.at.Op != 0 && (e.Kind() == event.KindChange || e.Kind() == event.KindStarted) {
		op, _ := strconv.ParseUint(string(rawjson.Get(e.Data, "op")), 10, 64)
		return op > s.at.Op || e.LogID != s.base.LogID
	}
	// Only the time of a change tells: the changes that follow a marker or a heartbeat can be older than it.
	isLater := !s.at.Time.IsZero() && e.Time.After(s.at.Time)
	return isLater && e.Kind() == event.KindChange
}

// refuse offers the given points before the moment, and the snapshot after it.
func (s stretch) refuse(reason string, before ...Point) *Refusal {
	refusal := &Refusal{Reason: reason, Nearest: before}
	if s.next != nil {
		refusal.Nearest = append(refusal.Nearest, pointOf(*s.next))
	}
	return refusal
}
