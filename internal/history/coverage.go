package history

import (
	"math"
	"slices"
	"time"

	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
)

// A coverage knows, for each group, which times a replay can speak for. Every answer goes by it.
//
// It holds what the feed showed around each blank, and works out the edges only when
// it is asked: later events can show that a heartbeat was stale, or that the clocks differ.
type coverage struct {
	// blanks are in the order in which they opened.
	blanks []*blank
	clocks clocks
	// reached is the last sign of life.
	reached Point
}

// A cause is why the feed cannot speak for a time.
type cause int

const (
	covered cause = iota
	beforeStart
	lost
	notCarried
)

// never is the offset of what has not happened.
const never = math.MaxInt64

// A blank is a time for which the feed cannot speak in one group.
type blank struct {
	group  iggy.Groups
	cause  cause
	reason event.Reason
	// openedAt and closedAt are the offsets of the events that showed and that ended it.
	openedAt, closedAt int64

	before proof
	// firstUnknown is the earliest time, by Iggy's clock, of anything that came after the proof.
	firstUnknown time.Time
	after        mending
}

// A proof is what shows how far the feed was complete.
type proof struct {
	op uint64
	// change is the time of the last change, by Iggy's clock.
	change time.Time
	// base and sign are by the bridge's clock, and zero if a change came after them. The first
	// is the time of the snapshot that ended the last blank, and the second that of the last heartbeat or snapshot.
	base, sign time.Time
}

// A mending is the snapshot that ends a blank.
type mending struct {
	marker Point
	// followsOn means that nothing was lost before it, so that it need not be dated by Iggy's clock.
	followsOn bool
	// completed is when its differences were told.
	completed time.Time
	// newest is the time of the last change that it is known to hold, and nextChange that of the first after it.
	newest, nextChange time.Time
}

// A Gap is a time for which the feed cannot speak in some groups. It can for From and To themselves.
type Gap struct {
	// From is zero if nothing earlier is known, and To if the gap has not ended.
	From, To Point
	Groups   iggy.Groups

	cause  cause
	reason event.Reason
	// told is when a snapshot had told what differs.
	told time.Time
}

func (g Gap) holds(t time.Time) bool { return g.overlaps(window{since: t, until: t}) }

func (g Gap) overlaps(w window) bool {
	beginsInTime := w.until.IsZero() || w.until.After(g.From.Time)
	lastsLongEnough := !g.To.exists() || w.since.Before(g.To.Time)
	return beginsInTime && lastsLongEnough
}

// join widens g to take in another gap.
func (g *Gap) join(other Gap) {
	if g.Groups == 0 {
		*g = other
		return
	}
	g.Groups |= other.Groups
	g.told = laterOf(g.told, other.told)
	if other.From.Time.Before(g.From.Time) {
		g.From = other.From
	}
	endsLater := !other.To.exists() || other.To.Time.After(g.To.Time)
	if g.To.exists() && endsLater {
		g.To = other.To
	}
}

func (c *coverage) gapOf(b *blank) Gap {
	return Gap{From: c.startOf(b), To: c.endOf(b), Groups: b.group, cause: b.cause, reason: b.reason, told: b.after.completed}
}

func (c *coverage) startOf(b *blank) Point {
	sign := b.before.sign
	if c.wasStale(b) {
		sign = b.before.base
	}
	start := Point{Time: b.before.change, Op: b.before.op}
	if !sign.IsZero() {
		start.Time = laterOf(start.Time, sign.Add(-c.clocks.behind.margin()))
	}
	// What was lost came before the first change that is known after it, whatever the clocks say.
	if !b.firstUnknown.IsZero() && !start.Time.Before(b.firstUnknown) {
		start.Time = b.firstUnknown.Add(-time.Microsecond)
	}
	return start
}

// wasStale reports whether something had happened that the last heartbeat did not know of.
// The node may then have been frozen ever since the last change.
func (c *coverage) wasStale(b *blank) bool {
	if b.firstUnknown.IsZero() || !b.firstUnknown.Before(b.before.sign) {
		return false
	}
	return !c.clocks.behind.explains(b.before.sign.Sub(b.firstUnknown))
}

func (c *coverage) endOf(b *blank) Point {
	if b.closedAt == never {
		return Point{}
	}
	end := b.after.marker
	if !b.after.followsOn {
		end.Time = end.Time.Add(c.clocks.ahead.margin())
	}
	end.Time = laterOf(end.Time, b.after.newest)
	if next := b.after.nextChange; !next.IsZero() && next.Before(end.Time) {
		end.Time = next
	}
	return end
}

// gaps lists those of some groups, oldest first. Groups that were lost and mended together share one.
func (c *coverage) gaps(groups iggy.Groups) (gaps []Gap) {
	var last *blank
	for _, b := range c.blanks {
		if !groups.Has(b.group) {
			continue
		}
		isSame := last != nil && b.cause == last.cause && b.openedAt == last.openedAt && b.closedAt == last.closedAt
		if !isSame {
			gaps = append(gaps, Gap{})
		}
		gaps[len(gaps)-1].join(c.gapOf(b))
		last = b
	}
	return gaps
}

// lossAt returns the loss of some groups that the event at an offset shows, lies in or mends. Without one, it has no groups.
func (c *coverage) lossAt(offset int64, groups iggy.Groups) (loss Gap) {
	for _, b := range c.blanks {
		if b.cause == lost && groups.Has(b.group) && b.openedAt <= offset && offset <= b.closedAt {
			loss.join(c.gapOf(b))
		}
	}
	return loss
}

// spoiling joins the gaps that keep the state before the event at an offset from being that of a moment.
// The order of the feed says on which side of a gap the state lies, and the moment must be on the same.
func (c *coverage) spoiling(at Moment, offset int64, groups iggy.Groups) (spoiled Gap) {
	for _, b := range c.blanks {
		if !groups.Has(b.group) {
			continue
		}
		gap := c.gapOf(b)
		onSameSide := at.reachedBy(gap.From)
		if b.closedAt < offset {
			onSameSide = at.Time.IsZero() || !at.Time.Before(gap.To.Time)
		}
		if !onSameSide {
			spoiled.join(gap)
		}
	}
	return spoiled
}

// around returns the times between two gaps in which the state before the event at an offset lies.
// If no gap follows, until is zero.
func (c *coverage) around(offset int64, groups iggy.Groups) (exact window) {
	var next Gap
	for _, b := range c.blanks {
		switch {
		case !groups.Has(b.group):
			continue
		case b.closedAt < offset:
			exact.since = laterOf(exact.since, c.endOf(b).Time)
		default:
			next.join(c.gapOf(b))
		}
	}
	exact.until = next.From.Time
	return exact
}

// nearest moves two points away from each other until they lie in no gap of some groups. It returns those that remain.
func (c *coverage) nearest(before, after Point, groups iggy.Groups) []Point {
	gaps := c.gaps(groups)
	for _, gap := range slices.Backward(gaps) {
		if before.exists() && gap.holds(before.Time) {
			before = gap.From
		}
	}
	for _, gap := range gaps {
		if after.exists() && gap.holds(after.Time) {
			after = gap.To
		}
	}
	return slices.DeleteFunc([]Point{before, after}, func(p Point) bool { return !p.exists() })
}

// touches is like [Gap.overlaps], for a list of changes, where a gap too many does less harm than one too few.
// It takes in the times at which the gap was told, and holds by either clock.
func (c *coverage) touches(gap Gap, w window) bool {
	if gap.From.exists() {
		gap.From.Time = gap.From.Time.Add(-c.clocks.ahead.margin())
	}
	if gap.To.exists() && gap.cause == lost {
		gap.To.Time = laterOf(gap.To.Time, gap.told).Add(time.Nanosecond)
	}
	return gap.overlaps(w)
}
