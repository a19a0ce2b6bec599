package route

import (
	"strings"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/connector/iggy"
)

// divergedMark ends the id of a checkpoint's base once the fold has diverged.
//
// A checkpoint counts entity events, and version 0.1 gave others during a loss.
// A release that finds the mark and does not know it cannot find its place, and
// this one distrusts a checkpoint that lacks it. So an upgrade or a rollback in
// a loss gives a resync, and at any other time the route just goes on.
const divergedMark = ".2"

// A locatedFold is a fold, and where it stands in the stored feed.
type locatedFold struct {
	*entity.Fold
	source string
	// base is the first event of the fold's base, and opened that of the running epoch.
	base, opened progress.Location
	epoch        string
	// at is the last event that was read.
	at progress.Location
	// lastKind and lastSeq are of the last event that was folded.
	lastKind event.Kind
	lastSeq  uint64
	// diverged means that version 0.1 would have given other events since the base.
	diverged bool
}

func (s *sender) newFold() *locatedFold {
	fold := entity.NewFold(s.route.cfg.Scope)
	if s.route.feed.routes.Load() > 1 {
		fold.ShareItems()
	}
	return &locatedFold{Fold: fold, source: s.route.cfg.Source}
}

// place says where e would stand if it were applied next.
func (f *locatedFold) place(e *feed.Stored) event.Place {
	if e.Source != f.source || isHole(e) {
		return event.Foreign
	}
	return f.Place(&e.Event)
}

// isContinuedBy reports whether e comes straight after the last event that was folded.
func (f *locatedFold) isContinuedBy(e *feed.Stored) bool {
	startsAnew := e.Seq == 1 && e.PrevEpoch == ""
	return f.place(e) == event.InOrder && !startsAnew
}

func (f *locatedFold) apply(e *feed.Stored, emit func(*entity.Event) error) error {
	f.at = locationOf(e)
	if isHole(e) && e.Source == f.source {
		f.diverged = true
		return f.ApplyHole(e.ID, emit)
	}
	if f.place(e).Ignored() {
		isPlainRepeat := e.Epoch == f.epoch && e.Source == f.source && !e.OfRoute()
		f.diverged = f.diverged || !isPlainRepeat
		return nil
	}
	if e.Seq == 1 {
		f.opened, f.epoch = f.at, e.Epoch
	}
	f.lastKind, f.lastSeq = e.Kind(), e.Seq
	base := f.Base()
	err := f.Apply(e.Event, emit)
	if f.Base() != base {
		f.base = f.opened
		f.diverged = false
	}
	if f.Lost() != 0 || f.lacksPartitionsOf(e) || e.BeginsLog() {
		f.diverged = true
	}
	return err
}

// countsAlike reports whether every release gives the same entity events for e, if it is applied next.
func (f *locatedFold) countsAlike(e *feed.Stored) bool {
	followsOn := f.place(e) == event.InOrder && e.Seq > 1
	return !f.diverged && followsOn && e.Kind() == event.KindChange && !f.lacksPartitionsOf(e)
}

// lacksPartitionsOf reports whether e is about a topic, in a feed that does not carry their partitions.
func (f *locatedFold) lacksPartitionsOf(e *feed.Stored) bool {
	return !f.Groups().Has(iggy.Partitions) && strings.HasPrefix(e.Type, event.TypePrefix+"change.topics.")
}

// mendsAfter returns the offset after which a snapshot must begin to be of use: those that were read have not helped.
func (f *locatedFold) mendsAfter() int64 {
	if insideSnapshot := f.lastKind == event.KindStarted || f.lastKind == event.KindItem; insideSnapshot {
		return f.opened.Offset - 1
	}
	return f.at.Offset
}

// storedBase returns the base as a checkpoint names it.
func (f *locatedFold) storedBase() progress.Location {
	if f.diverged {
		return marked(f.base)
	}
	return f.base
}

func marked(base progress.Location) progress.Location {
	base, _ = unmarked(base)
	base.ID += divergedMark
	return base
}

func unmarked(stored progress.Location) (base progress.Location, hadMark bool) {
	stored.ID, hadMark = strings.CutSuffix(stored.ID, divergedMark)
	return stored, hadMark
}
