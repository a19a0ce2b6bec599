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

// A placedFold is a fold, and where it stands in the stored feed.
type placedFold struct {
	*entity.Fold
	source string
	// base is the first event of the fold's base, and opened that of the running epoch.
	base, opened progress.Place
	epoch        string
	// at is the last event that was read.
	at progress.Place
	// staging means that it was the start marker or an item of a snapshot.
	staging bool
	// diverged means that version 0.1 would have given other events since the base.
	diverged bool
}

func (t *term) newFold() *placedFold {
	c := &placedFold{Fold: entity.NewFold(t.cfg.Scope), source: t.cfg.Source}
	if t.feed.routes.Load() > 1 {
		c.ShareItems()
	}
	return c
}

// place says where e would stand if it were applied next.
func (c *placedFold) place(e *feed.Stored) event.Place {
	if e.Source != c.source {
		return event.Foreign
	}
	return c.Place(&e.Event)
}

// isContinuedBy reports whether e comes straight after the last event that was folded.
func (c *placedFold) isContinuedBy(e *feed.Stored) bool {
	startsAnew := e.Seq == 1 && e.PrevEpoch == ""
	return c.place(e) == event.InOrder && !startsAnew
}

func (c *placedFold) apply(e *feed.Stored, emit func(*entity.Event) error) error {
	c.at = placeOf(e)
	if c.place(e).Ignored() {
		isPlainRepeat := e.Epoch == c.epoch && e.Source == c.source && !e.OfRoute()
		c.diverged = c.diverged || !isPlainRepeat
		return nil
	}
	if e.Seq == 1 {
		c.opened, c.epoch = c.at, e.Epoch
	}
	c.staging = e.Kind() == event.KindStarted || e.Kind() == event.KindItem
	base := c.Base()
	err := c.Apply(e.Event, emit)
	if c.Base() != base {
		c.base, c.diverged = c.opened, false
	}
	c.diverged = c.diverged || c.Lost() != 0 || c.lacksPartitionsOf(e) || e.BeginsLog()
	return err
}

// countsAlike reports whether every release gives the same entity events for e, if it is applied next.
func (c *placedFold) countsAlike(e *feed.Stored) bool {
	followsOn := c.place(e) == event.InOrder && e.Seq > 1
	return !c.diverged && followsOn && e.Kind() == event.KindChange && !c.lacksPartitionsOf(e)
}

// lacksPartitionsOf reports whether e is about a topic, in a feed that does not carry their partitions.
func (c *placedFold) lacksPartitionsOf(e *feed.Stored) bool {
	return !c.Groups().Has(iggy.Partitions) && strings.HasPrefix(e.Type, event.TypePrefix+"change.topics.")
}

// mendsAfter returns the offset after which a snapshot must begin to be of use: those that were read have not helped.
func (c *placedFold) mendsAfter() int64 {
	if c.staging {
		return c.opened.Offset - 1
	}
	return c.at.Offset
}

// storedBase returns the base as a checkpoint names it.
func (c *placedFold) storedBase() progress.Place {
	if c.diverged {
		return marked(c.base)
	}
	return c.base
}

func marked(base progress.Place) progress.Place {
	base, _ = unmarked(base)
	base.ID += divergedMark
	return base
}

func unmarked(stored progress.Place) (base progress.Place, hadMark bool) {
	stored.ID, hadMark = strings.CutSuffix(stored.ID, divergedMark)
	return stored, hadMark
}
