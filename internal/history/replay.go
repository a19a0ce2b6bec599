package history

import (
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/connector/iggy"
)

// A replay is a fold that begins at a snapshot, and remembers how far each group was exact.
type replay struct {
	fold     *entity.Fold
	maxItems int

	// reached is the last point that the feed has shown.
	reached Point
	lastOp  lastOp
	// lastExact has, for each group that is lost, the last point at which it was exact.
	lastExact map[iggy.Groups]Point
	// drifted holds the lost groups that changes may have altered since that point.
	drifted iggy.Groups

	// snapshotTime and snapshotItems are those of the last snapshot that has started.
	snapshotTime  time.Time
	snapshotItems int
}

func (f Feed) newReplay(scope entity.Scope) *replay {
	return &replay{fold: entity.NewFold(scope), maxItems: f.MaxItems, lastExact: map[iggy.Groups]Point{}}
}

// ignores reports whether e is foreign or a repeat, so that its time and its op mean nothing.
func (r *replay) ignores(e *feed.Stored) bool { return r.fold.Place(&e.Event).Ignored() }

// apply takes an event that is not to be ignored. Emit may be nil.
func (r *replay) apply(e *feed.Stored, emit func(*entity.Event) error) error {
	kind := e.Kind()
	if !r.fold.HasBase() && kind != event.KindChange {
		emit = nil // the state at the start is no change
	}
	oldBase := r.fold.Base()
	alreadyLost := r.fold.Lost()
	err := r.fold.Apply(e.Event, emit)

	rebased := r.fold.Base() != oldBase
	if rebased {
		alreadyLost = 0
		r.drifted = 0
	}
	newlyLost := r.fold.Lost() &^ alreadyLost
	for group := range newlyLost.Each() {
		r.lastExact[group] = r.lastWhole(group)
	}
	switch {
	case kind == event.KindChange:
		r.lastOp.add(e, r.fold.Op(), r.fold.State())
	case kind == event.KindHeartbeat, rebased:
		r.lastOp = lastOp{}
	}
	if kind == event.KindChange && e.Subject != "" {
		r.drifted |= r.fold.Lost()
	}

	switch {
	case kind == event.KindStarted:
		r.snapshotTime = e.Time
		r.snapshotItems = 0
	case kind == event.KindItem:
		r.snapshotItems++
	case kind == event.KindCompleted && rebased:
		r.reached = Point{Time: r.snapshotTime, Op: r.fold.Op()}
	case r.fold.Time().After(r.reached.Time):
		r.reached = Point{Time: r.fold.Time(), Op: r.fold.Op()}
	default:
		r.reached.Op = r.fold.Op()
	}

	if r.tooLarge() {
		return ErrTooLarge
	}
	return err
}

func (r *replay) tooLarge() bool {
	return r.maxItems > 0 && max(r.snapshotItems, r.fold.State().Len()) > r.maxItems
}

// exactAt returns the last point at which all of some groups were exact.
func (r *replay) exactAt(groups iggy.Groups) Point {
	earliest := r.reached
	lost := groups & r.fold.Lost()
	for group := range lost.Each() {
		p := r.lastExact[group]
		if p.Time.Before(earliest.Time) || p.Op < earliest.Op {
			earliest = p
		}
	}
	return earliest
}

// lastWhole returns the last point at which no op had left some groups unfinished.
func (r *replay) lastWhole(groups iggy.Groups) Point {
	if r.lastOp.unfinished().Has(groups) {
		return justBefore(r.lastOp.Point)
	}
	return r.reached
}

// exactBeforeLoss is like exactAt, were a loss to come next.
func (r *replay) exactBeforeLoss(groups iggy.Groups) Point {
	exact := r.exactAt(groups)
	whole := r.lastWhole(groups &^ r.fold.Lost())
	if whole.Op < exact.Op {
		return whole
	}
	return exact
}

// settledAt returns the groups that were exact up to a moment, and whose state is still that of then.
func (r *replay) settledAt(at Moment) iggy.Groups {
	var settled iggy.Groups
	for group := range iggy.Known.Each() {
		if !r.drifted.Has(group) && at.reachedBy(r.exactBeforeLoss(group)) {
			settled |= group
		}
	}
	return settled
}

// lostBefore returns the groups whose changes may be missing before e.
// It folds e to find out, so the replay is of no use afterwards.
func (r *replay) lostBefore(e *feed.Stored) iggy.Groups {
	lost := r.fold.Lost()
	_ = r.fold.Apply(e.Event, func(told *entity.Event) error { // Apply fails only if this does
		if told.Gap != nil && !spoilsOnlyLater(told.Gap) {
			lost |= iggy.GroupsNamed(told.Gap.Lost)
		}
		return nil
	})
	return lost
}

// spoilsOnlyLater reports whether a loss begins at the event that shows it, so that nothing is missing before.
func spoilsOnlyLater(gap *entity.Gap) bool {
	return gap.Reason == entity.UnknownRecord || gap.Reason == event.GroupsChanged
}
