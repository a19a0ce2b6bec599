package history

import (
	"encoding/json"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
)

// A recorder fills a coverage from the events that a fold has taken.
type recorder struct {
	coverage
	fold *entity.Fold
	// zone is that of every time in the coverage.
	zone *time.Location

	proof  proof
	lastOp lastOp
	logID  string

	// exact holds the groups that have no open blank.
	exact iggy.Groups
	open  []*blank
	// justClosed waits for the first change after its snapshot.
	justClosed []*blank

	// base is the epoch of the last whole snapshot, and staged the last that has started.
	base   string
	staged stagedSnapshot
	// lastBase and baseBefore are the markers of the last two whole snapshots.
	lastBase, baseBefore Point
	// mendedAt is the offset of the last event that ended a blank.
	mendedAt int64
}

type stagedSnapshot struct {
	marker Point
	reason event.Reason
	// unsure holds the groups of which changes may be missing before it.
	unsure iggy.Groups
	// newest is when its youngest entity was created.
	newest time.Time
}

func newRecorder(fold *entity.Fold, zone *time.Location) *recorder {
	r := &recorder{fold: fold, zone: zone, mendedAt: never}
	for group := range iggy.Known.Each() {
		r.openBlank(&blank{group: group, cause: beforeStart})
	}
	return r
}

// take is given each event after the fold. inOrder means that it follows the last one of its epoch.
func (r *recorder) take(e *feed.Stored, inOrder bool) {
	r.takeBase(e)
	r.takeLoss(e, inOrder)
	switch e.Kind() {
	case event.KindChange:
		r.takeChange(e)
	case event.KindHeartbeat:
		r.takeSign(Point{Time: r.timeOf(e), Op: r.fold.Op()})
	case event.KindStarted:
		r.takeMarker(e)
	case event.KindItem:
		r.takeItem(e)
	}
}

func (r *recorder) timeOf(e *feed.Stored) time.Time {
	if e.Time.IsZero() {
		return r.reached.Time
	}
	return e.Time.In(r.zone)
}

func (r *recorder) takeChange(e *feed.Stored) {
	op, at := r.fold.Op(), r.timeOf(e)
	isNewOp := op != r.proof.op || e.LogID != r.logID
	if isNewOp || op == r.lastOp.Op {
		r.lastOp.add(e, Point{Time: at, Op: op}, r.fold.State())
	}
	if !isNewOp {
		return
	}
	for _, b := range r.open {
		b.noteUnknown(at)
	}
	for _, b := range r.justClosed {
		b.after.nextChange = at
	}
	r.justClosed = nil
	r.clocks.seeChange(at)
	r.proof = proof{op: op, change: at}
	r.logID = e.LogID
	r.reached = Point{Time: laterOf(r.reached.Time, at), Op: op}
}

func (b *blank) noteUnknown(at time.Time) {
	if b.cause == lost && (b.firstUnknown.IsZero() || at.Before(b.firstUnknown)) {
		b.firstUnknown = at
	}
}

func (r *recorder) takeSign(sign Point) {
	r.clocks.seeSign(sign.Time)
	r.proof.op = sign.Op
	r.proof.sign = sign.Time
	r.logID = r.fold.LogID()
	r.lastOp = lastOp{}
	r.reached = Point{Time: laterOf(r.reached.Time, sign.Time), Op: sign.Op}
}

func (r *recorder) takeMarker(e *feed.Stored) {
	var started event.Started
	_ = json.Unmarshal(e.Data, &started) // the fold drops a snapshot whose marker is malformed
	r.staged = stagedSnapshot{marker: Point{Time: r.timeOf(e), Op: started.Op}, reason: started.Reason, unsure: iggy.Known}
	// Later on, the fold knows better than the marker what was lost.
	if !r.fold.HasBase() && started.Reason != event.Initial {
		r.staged.unsure = iggy.GroupsNamed(started.Lost)
	}
}

// takeItem learns from the time at which Iggy created an entity, if a blank needs that.
func (r *recorder) takeItem(e *feed.Stored) {
	if !r.inLoss(iggy.Known) && r.fold.HasBase() {
		return
	}
	group := iggy.GroupOf(e.Subject)
	created := Entity{Item: iggy.Item{Group: group, Raw: e.Data}}.Created().In(r.zone)
	if created.IsZero() || created.Sub(r.staged.marker.Time) > mostSkew {
		return
	}
	r.staged.newest = laterOf(r.staged.newest, created)
	if mirror.SameEntity(group, r.fold.State().Get(group, e.Subject), e.Data) {
		return
	}
	for _, b := range r.open {
		// An older one is what a restore has brought back.
		isNew := created.After(b.before.change) && created.After(b.before.base)
		if isNew && b.before.op != 0 {
			b.noteUnknown(created)
		}
	}
}

// takeBase ends the blanks that a new base mends. It does nothing if the fold has none.
func (r *recorder) takeBase(e *feed.Stored) {
	if r.fold.Base() == r.base {
		return
	}
	r.base = r.fold.Base()
	if e.Kind() == event.KindChange { // the feed begins at op 1
		r.staged = stagedSnapshot{marker: Point{Time: r.timeOf(e), Op: r.fold.Op()}}
	} else {
		r.takeSign(r.staged.marker)
	}
	r.baseBefore = r.lastBase
	r.lastBase = r.staged.marker
	if !r.staged.newest.IsZero() {
		r.clocks.ahead.isAtLeast(r.staged.newest.Sub(r.staged.marker.Time))
	}

	stillOpen := r.open[:0]
	for _, b := range r.open {
		if why := r.causeFor(b.group); why != covered {
			b.cause = why
			stillOpen = append(stillOpen, b)
			continue
		}
		r.closeBlank(b, e)
	}
	r.open = stillOpen
}

func (r *recorder) causeFor(group iggy.Groups) cause {
	switch {
	case !r.fold.Groups().Has(group):
		return notCarried
	case r.fold.Lost().Has(group):
		return lost
	}
	return covered
}

// takeLoss opens a blank for each group that the fold no longer knows exactly.
func (r *recorder) takeLoss(e *feed.Stored, inOrder bool) {
	newlyBlank := r.exact &^ (r.fold.Groups() &^ r.fold.Lost())
	if newlyBlank == 0 {
		return
	}
	reason := entity.FeedGap
	if gap := r.fold.Gap(); gap != nil {
		reason = gap.Reason
	}
	beginsHere := reason == entity.UnknownRecord && inOrder && e.Op() != 0
	unfinished := r.lastOp.unfinished()
	for group := range newlyBlank.Each() {
		b := &blank{group: group, cause: r.causeFor(group), reason: reason, openedAt: e.Offset, before: r.proof}
		switch {
		case beginsHere:
			b.before = proofBefore(Point{Time: r.timeOf(e), Op: e.Op()})
		case unfinished.Has(group):
			b.before = proofBefore(r.lastOp.Point)
		}
		r.openBlank(b)
	}
	// Across a loss, a change that is older than the last heartbeat may only show a stale node.
	r.clocks.lastSign = time.Time{}
}

// proofBefore proves all up to an op, without that. Iggy counts time in microseconds.
func proofBefore(op Point) proof {
	return proof{op: op.Op - 1, change: op.Time.Add(-time.Microsecond)}
}

// takeUnannounced is for the groups in which the snapshot that ends with e differs from what was known,
// although nothing has told of a loss. That may be as old as the snapshot before.
func (r *recorder) takeUnannounced(e *feed.Stored, groups iggy.Groups) {
	groups &= r.exact &^ r.lossAt(e.Offset, groups).Groups
	for group := range groups.Each() {
		b := &blank{group: group, cause: lost, reason: entity.FeedGap, openedAt: e.Offset}
		b.before = proof{op: r.baseBefore.Op, sign: r.baseBefore.Time}
		r.blanks = append(r.blanks, b)
		r.closeBlank(b, e)
	}
}

func (r *recorder) openBlank(b *blank) {
	b.closedAt = never
	r.blanks = append(r.blanks, b)
	r.open = append(r.open, b)
	r.exact &^= b.group
}

func (r *recorder) closeBlank(b *blank, e *feed.Stored) {
	b.closedAt = e.Offset
	b.after = mending{
		marker:    r.staged.marker,
		followsOn: !r.staged.unsure.Has(b.group),
		completed: r.timeOf(e),
		newest:    laterOf(r.staged.newest, r.proof.change),
	}
	r.justClosed = append(r.justClosed, b)
	r.exact |= b.group
	r.proof.base = r.proof.sign
	r.mendedAt = e.Offset
}

// inLoss reports whether a loss of one of the groups is yet to be mended.
func (r *recorder) inLoss(groups iggy.Groups) bool { return r.oldestLoss(groups) != never }

// oldestLoss returns the offset at which the oldest such loss showed.
func (r *recorder) oldestLoss(groups iggy.Groups) int64 {
	for _, b := range r.open {
		if b.cause == lost && groups.Has(b.group) {
			return b.openedAt
		}
	}
	return never
}
