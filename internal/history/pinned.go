package history

import (
	"context"
	"errors"
	"fmt"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/feed"
	"iggybridge/connector/iggy"
)

// A pinnedFeed keeps the offsets that the feed had when a question was asked,
// so that all the reads for one answer agree. It finds the places to read between, and folds nothing.
type pinnedFeed struct {
	reader     connector.FeedReader
	first, end int64
	zone       *time.Location
	// showsNoEvent means that there are messages, but that neither end has one that the reader takes for an event.
	showsNoEvent bool
	isFile       bool
}

// pin returns a [*Refusal] for what is no feed.
func (f Feed) pin(ctx context.Context) (pinnedFeed, error) {
	first, end, err := f.Reader.Offsets(ctx)
	if err != nil {
		return pinnedFeed{}, err
	}
	if end == 0 {
		return pinnedFeed{}, &Refusal{Reason: "the feed is empty or does not exist: start the bridge, or check that these settings name its stream or topic"}
	}
	p := pinnedFeed{reader: f.Reader, first: first, end: end, zone: f.zone(), isFile: f.isFile}
	err = p.glanceAtEnds(ctx)
	return p, err
}

// Offsets implements [connector.FeedReader].
func (p pinnedFeed) Offsets(context.Context) (first, end int64, err error) {
	return p.first, p.end, nil
}

// ReadFeed implements [connector.FeedReader].
func (p pinnedFeed) ReadFeed(ctx context.Context, from, to int64, visit func(int64, []byte) error) error {
	return p.reader.ReadFeed(ctx, from, to, visit)
}

// glance is how many offsets a look at the feed takes. So few need no consumer.
const glance = 6

// glanceAtEnds refuses a route. It looks at both ends, since a few of a route's events may have strayed into the feed.
func (p *pinnedFeed) glanceAtEnds(ctx context.Context) error {
	var ofRoute, others int
	for _, from := range []int64{max(p.end-glance, p.first), p.first} {
		err := feed.Read(ctx, p, from, min(from+glance, p.end), func(e feed.Stored) error {
			if e.OfRoute() {
				ofRoute++
			} else {
				others++
			}
			return nil
		})
		if err != nil || others > 0 {
			return err
		}
	}
	if ofRoute > 0 && p.isFile {
		return refuseFileOfRoute()
	}
	if ofRoute > 0 {
		return &Refusal{Reason: "this stream or topic is a route's, and history is read from the feed: name that of the sink nats or kafka"}
	}
	p.showsNoEvent = p.first < p.end
	return nil
}

func (p pinnedFeed) pointOf(s feed.Snapshot) Point { return Point{Time: s.Time.In(p.zone), Op: s.Op} }

// oldestSnapshot returns a [*Refusal] if there is none.
func (p pinnedFeed) oldestSnapshot(ctx context.Context) (feed.Snapshot, error) {
	oldest, err := feed.Oldest(ctx, p)
	if errors.Is(err, feed.ErrNone) && p.isFile {
		return oldest, &Refusal{Reason: "the file holds no whole snapshot: export from an earlier time, or put the export before it in front"}
	}
	if errors.Is(err, feed.ErrNone) && p.showsNoEvent {
		return oldest, &Refusal{Reason: "this stream or topic holds none of the feed's events, so it is a route's or another program's, " +
			"or its subjects have another prefix: name that of the sink nats or kafka"}
	}
	if errors.Is(err, feed.ErrNone) {
		return oldest, &Refusal{Reason: "the feed holds no whole snapshot: wait for the one under way, or ask the bridge for one with POST /rebuild"}
	}
	return oldest, err
}

// snapshotBefore returns the last snapshot at or before a moment, or a [*Refusal].
func (p pinnedFeed) snapshotBefore(ctx context.Context, at Moment) (found feed.Snapshot, err error) {
	switch {
	case at.Op != 0:
		found, err = feed.AtOp(ctx, p, at.Op)
	case !at.Time.IsZero():
		found, err = p.snapshotAtTime(ctx, at)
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
	nearest, err := p.firstMomentOf(ctx, oldest)
	if err != nil {
		return feed.Snapshot{}, err
	}
	return feed.Snapshot{}, &Refusal{Reason: reason, Nearest: []Point{nearest}}
}

// firstMomentOf returns a snapshot's own point, or that of the change before it if Iggy dates that later.
func (p pinnedFeed) firstMomentOf(ctx context.Context, s feed.Snapshot) (Point, error) {
	point := p.pointOf(s)
	err := feed.Read(ctx, p, max(s.Offset-glance, p.first), s.Offset, func(e feed.Stored) error {
		if e.Source == s.Source && !e.OfRoute() {
			point.Time = laterOf(point.Time, e.Time.In(p.zone))
		}
		return nil
	})
	return point, err
}

// snapshotAtTime is [feed.AtTime], but prefers an earlier snapshot to one that holds a change of the very time.
// A diff must leave that change out. And if a loss lies between the two, only the earlier can show the change's own moment.
func (p pinnedFeed) snapshotAtTime(ctx context.Context, at Moment) (feed.Snapshot, error) {
	found, err := feed.AtTime(ctx, p, at.Time)
	mayFollowTheChange := at.excludesTime || len(found.Lost) > 0 && at.Time.Sub(found.Time) < mostSkew
	// A refusal names a snapshot's own time as the nearest, so that one must be found.
	if err != nil || !mayFollowTheChange || !found.Time.Before(at.Time) {
		return found, err
	}
	earlier, err := feed.AtTime(ctx, p, at.Time.Add(-time.Nanosecond))
	if isOutOfReach(err) {
		return found, nil
	}
	return earlier, err
}

// isOutOfReach reports whether a search for an earlier snapshot found none, or none that is trusted.
// An answer then makes do with the later one, and claims nothing of the time before that.
func isOutOfReach(err error) bool { return errors.Is(err, feed.ErrNone) || isUntrusted(err) }

func isUntrusted(err error) bool {
	_, ok := errors.AsType[*feed.UntrustedError](err)
	return ok
}

// readingAt returns what to fold for the state at a moment, or a [*Refusal].
func (p pinnedFeed) readingAt(ctx context.Context, at Moment) (reading, error) {
	base, err := p.snapshotBefore(ctx, at)
	return reading{from: base.Offset, to: p.end, source: base.Source, horizon: horizon{at: at, base: base}}, err
}

// A period is what to fold for the changes of a window.
type period struct {
	reading
	window window
	// start is the first snapshot of the reading, if it has one.
	start feed.Snapshot
	// fromFirstEvent means that no snapshot precedes the window, so that all that the feed holds is read.
	fromFirstEvent bool
	// baseless is set if no snapshot precedes the window's end either. The feed may still hold changes of it.
	baseless *Refusal
}

func (p pinnedFeed) periodOf(ctx context.Context, w window) (period, error) {
	part, err := p.readingAt(ctx, Moment{Time: w.until})
	found := period{reading: part, window: w}
	if refusal, refused := errors.AsType[*Refusal](err); refused {
		found.baseless = refusal
	} else if err != nil {
		return period{}, err
	}

	found.start, err = p.snapshotForChangesSince(ctx, w.since)
	found.from = found.start.Offset
	if errors.Is(err, feed.ErrNone) {
		found.fromFirstEvent = true
		found.from = p.first
		found.start, err = feed.Oldest(ctx, p)
	}
	if err != nil && !errors.Is(err, feed.ErrNone) {
		return period{}, err
	}
	found.source = found.start.Source
	if found.baseless != nil && found.hasSnapshot() {
		found.to = found.start.Offset
	}
	return found, nil
}

func (p *period) hasSnapshot() bool { return p.start.Epoch != "" }

// snapshotForChangesSince returns the snapshot from which to fold the changes since a time, or [feed.ErrNone].
func (p pinnedFeed) snapshotForChangesSince(ctx context.Context, since time.Time) (feed.Snapshot, error) {
	if since.IsZero() {
		return feed.Snapshot{}, feed.ErrNone
	}
	start, err := feed.AtTime(ctx, p, since.Add(-time.Nanosecond))
	if err != nil {
		return feed.Snapshot{}, err
	}

	// The loss that a snapshot mends may last past since: until its end marker, or by Iggy's clock.
	// Only a fold from the snapshot before shows it.
	mayMendLater := len(start.Lost) > 0 && since.Sub(start.Time) < mostSkew
	if !mayMendLater {
		return start, nil
	}
	earlier, err := feed.AtOffset(ctx, p, start.Offset-1)
	if isOutOfReach(err) {
		return start, nil
	}
	return earlier, err
}

// carriedIn returns the groups that the feed carries at either end of a period.
func (p pinnedFeed) carriedIn(ctx context.Context, part period) (iggy.Groups, error) {
	carried := iggy.GroupsNamed(part.start.Groups) | iggy.GroupsNamed(part.horizon.base.Groups)
	if part.start.AtOp1 {
		err := feed.Read(ctx, p, part.start.Offset, part.start.Offset+1, func(e feed.Stored) error {
			opening, _ := e.Opening()
			carried |= opening.Groups
			return nil
		})
		if err != nil {
			return 0, err
		}
	}
	if carried == 0 {
		return iggy.Known, nil // nothing says
	}
	return carried & iggy.Known, nil
}
