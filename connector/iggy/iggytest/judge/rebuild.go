package judge

import (
	"cmp"
	"slices"
)

// readRebuild judges the rebuild that events[0] starts, and returns how many events it has.
func (c *consumer) readRebuild(events []*event) (int, error) {
	e := events[0]
	s, err := stage(events)
	if err != nil {
		return 0, err
	}
	if err := c.checkMarker(e); err != nil {
		return 0, err
	}

	places, err := c.placesOf(s)
	if err != nil {
		return 0, err
	}

	c.places = places
	c.wholeUpTo = places[0].lastOp()
	c.selected = e.selection()
	c.unbegun = 0
	c.owed = 0
	c.gaps = nil
	c.marker = e
	c.interrupted = !s.complete
	c.base = nil
	c.sinceBase = nil
	c.unbroken = true
	c.summary.Items += len(s.items)
	if !s.complete {
		c.summary.Interrupted++
		return 1 + len(s.items), nil
	}
	c.base = s
	c.summary.Rebuilds[e.reason]++
	return 2 + len(s.items), nil
}

// placesOf returns the snapshot's place in each history that it fits, or why it fits none.
func (c *consumer) placesOf(s *snapshot) ([]mark, error) {
	var places []mark
	var inexact, unreachable error // the first of each
	for _, h := range c.truth.withLogID(s.marker.logID) {
		if err := s.compare(h); err != nil {
			inexact = cmp.Or(inexact, err)
			continue
		}
		place := h.afterOp(s.marker.op)
		if err := c.checkJump(s.marker, place); err != nil {
			unreachable = cmp.Or(unreachable, err)
			continue
		}
		places = append(places, place)
	}
	if places == nil {
		return nil, cmp.Or(unreachable, inexact)
	}
	return places, nil
}

// checkJump judges the move of the feed to a marker's op.
func (c *consumer) checkJump(e *event, to mark) error {
	m := c.moveTo(to)
	if m.rewound&c.selected != 0 {
		return e.breaks(ErrOrder, "the snapshot at op %d is older than what was published", e.op)
	}
	missed := (m.missed | c.owed) & e.selection()
	if missed.has(future) { // only the loss of everything covers what has no name
		missed = e.groups
	}
	if !e.lost.has(missed) {
		return e.breaks(ErrIncomplete, "records of %v are missing before op %d, but lost is %v", missed, e.op, e.lost)
	}
	return c.checkHeld(e, append(slices.Clip(c.gaps), m))
}

// checkMarker judges a start marker's reason and lost, against each other and against the marker before.
func (c *consumer) checkMarker(e *event) error {
	var least, most groupSet // what lost has to name, and what it may
	switch e.reason {
	case "reset", "destination_lost":
		least = e.groups
		most = e.groups
	case "expired":
		least = e.groups & activity
		most = e.groups
	case "groups_changed", "initial":
		if c.marker == nil { // the groups may have changed before any marker got out
			most = e.groups
		}
	}
	if before := c.marker; before != nil {
		added := e.groups &^ before.groups
		least |= added
		most |= added
		if c.interrupted || c.opts.AtLeastOnce { // a crash can hide from the bridge that it had finished
			most |= before.lost
		}
		if c.interrupted {
			least |= before.lost & e.groups
		}
		milder := slices.Index(reasons, e.reason) < slices.Index(reasons, before.reason)
		if c.interrupted && milder {
			return e.breaks(ErrIncomplete, "the reason %s replaces the graver %s of an interrupted rebuild", e.reason, before.reason)
		}
	}
	switch {
	case !e.lost.has(least):
		return e.breaks(ErrIncomplete, "with the reason %s, lost has to name %v, but is %v", e.reason, least, e.lost)
	case !most.has(e.lost):
		return e.breaks(ErrMalformed, "with the reason %s, lost may name only %v, but is %v", e.reason, most, e.lost)
	}
	return nil
}
