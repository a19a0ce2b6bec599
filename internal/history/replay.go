package history

import (
	"context"
	"errors"
	"strconv"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/connector/iggy"
	"iggybridge/internal/base/rawjson"
)

// A bound is where the reading for a moment ends.
type bound struct {
	Moment
	// base is the last snapshot at or before the moment, and next the one after it, if there is one.
	base feed.Snapshot
	next *feed.Snapshot
	// end is the offset after the last event that can matter.
	end int64
}

func (h held) bound(ctx context.Context, at Moment) (b bound, err error) {
	b.Moment, b.end = at, h.end
	if b.base, err = h.base(ctx, at); err != nil || at == (Moment{}) {
		return b, err
	}
	next, err := feed.After(ctx, h, b.base.Offset)
	if errors.Is(err, feed.ErrNone) {
		return b, nil
	}
	b.next, b.end = &next, next.Offset+1
	return b, err
}

// excludes reports whether e comes after the moment. The times of markers and
// heartbeats do not tell, since the changes that follow them can be older.
func (b bound) excludes(e *feed.Stored) bool {
	switch {
	case b.next != nil && e.Offset >= b.next.Offset:
		return true
	case b.Op != 0 && (e.Kind() == event.KindChange || e.Kind() == event.KindStarted):
		op, _ := strconv.ParseUint(string(rawjson.Get(e.Data, "op")), 10, 64)
		return op > b.Op || e.LogID != b.base.LogID
	}
	return !b.Time.IsZero() && e.Time.After(b.Time) && e.Kind() == event.KindChange
}

// reachedBy reports whether the moment is at or before p.
func (b bound) reachedBy(p Point) bool {
	return b.Op != 0 && b.Op <= p.Op || !b.Time.IsZero() && !b.Time.After(p.Time)
}

// A replay is a fold that begins at a snapshot, and remembers how far each group was exact.
type replay struct {
	*entity.Fold
	// reached is the last point that the feed has shown.
	reached Point
	// lostAt has, for each group that is lost, the last point at which it was exact.
	lostAt map[iggy.Groups]Point
	// drifted holds the lost groups that changes may have altered since then.
	drifted iggy.Groups

	markerTime       time.Time
	staged, maxItems int
}

func (f Feed) replay(scope entity.Scope) *replay {
	return &replay{Fold: entity.NewFold(scope), lostAt: map[iggy.Groups]Point{}, maxItems: f.MaxItems}
}

// ignores reports whether e is foreign or a repeat, so that its time and its op mean nothing.
func (r *replay) ignores(e *feed.Stored) bool { return r.Place(&e.Event).Ignored() }

// apply takes an event that is not to be ignored.
func (r *replay) apply(e *feed.Stored, emit func(*entity.Event) error) error {
	kind := e.Kind()
	if !r.HasBase() && kind != event.KindChange {
		emit = nil // the state at the start is no change
	}
	base, wasLost := r.Base(), r.Lost()
	err := r.Apply(e.Event, emit)
	if r.Base() != base {
		wasLost, r.drifted = 0, 0
	}
	for group := range (r.Lost() &^ wasLost).Each() {
		r.lostAt[group] = r.reached
	}
	switch {
	case kind == event.KindStarted:
		r.markerTime, r.staged = e.Time, 0
	case kind == event.KindItem:
		r.staged++
	case kind == event.KindCompleted && r.Base() != base:
		r.reached = Point{r.markerTime, r.Op()}
	case r.Time().After(r.reached.Time):
		r.reached = Point{r.Time(), r.Op()}
	default:
		r.reached.Op = r.Op()
	}
	if kind == event.KindChange && e.Subject != "" {
		r.drifted |= r.Lost()
	}
	if r.maxItems > 0 && max(r.staged, r.State().Len()) > r.maxItems {
		return ErrTooLarge
	}
	return err
}

// exactAt returns the last point at which all of some groups were exact.
func (r *replay) exactAt(groups iggy.Groups) Point {
	earliest := r.reached
	for group := range (groups & r.Lost()).Each() {
		if p := r.lostAt[group]; p.Time.Before(earliest.Time) || p.Op < earliest.Op {
			earliest = p
		}
	}
	return earliest
}

// settledAt returns the groups whose state is still that of the moment, which the feed has reached.
func (r *replay) settledAt(b bound) (settled iggy.Groups) {
	for group := range iggy.Known.Each() {
		if !r.drifted.Has(group) && b.reachedBy(r.exactAt(group)) {
			settled |= group
		}
	}
	return settled
}

// lostBefore folds the first event after a moment, and returns the groups whose changes may be missing before that event.
func (r *replay) lostBefore(e *feed.Stored) iggy.Groups {
	lost := r.Lost()
	_ = r.Apply(e.Event, func(told *entity.Event) error { // which returns no error
		if told.Gap != nil && !spoilsOnlyLater(told.Gap) {
			lost |= iggy.GroupsNamed(told.Gap.Lost)
		}
		return nil
	})
	return lost
}

// spoilsOnlyLater reports whether what was known before a gap's event is whole all the same.
func spoilsOnlyLater(gap *entity.Gap) bool {
	return gap.Reason == entity.UnknownRecord || gap.Reason == event.GroupsChanged
}
