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

	var places []mark
	var inexact, unreachable error
	for _, h := range c.truth.withLogID(e.logID) {
		if err := s.compare(h); err != nil {
			inexact = cmp.Or(inexact, err)
		} else if err := c.checkJump(e, h.afterOp(e.op)); err != nil {
			unreachable = cmp.Or(unreachable, err)
		} else {
			places = append(places, h.afterOp(e.op))
		}
	}
	if places == nil {
		return 0, cmp.Or(unreachable, inexact)
	}

	c.places, c.selected, c.unbegun, c.owed = places, e.selection(), 0, 0
	c.gaps, c.wholeUpTo = nil, places[0].lastOp()
	c.marker, c.interrupted = e, !s.complete
	c.base, c.sinceBase, c.unbroken = nil, nil, true
	c.summary.Items += len(s.items)
	if !s.complete {
		c.summary.Interrupted++
		return 1 + len(s.items), nil
	}
	c.base = s
	c.summary.Rebuilds[e.reason]++
	return 2 + len(s.items), nil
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
	var least, most groupSet
	switch e.reason {
	case "reset", "destination_lost":
		least, most = e.groups, e.groups
	case "expired":
		least, most = e.groups&activity, e.groups
	case "groups_changed", "initial":
		if c.marker == nil { // the groups may have changed before any marker got out
			most = e.groups
		}
	}
	if before := c.marker; before != nil {
		added := e.groups &^ before.groups
		least, most = least|added, most|added
		if c.interrupted || c.opts.AtLeastOnce { // a crash can hide from the bridge that it had finished
			most |= before.lost
		}
		if c.interrupted {
			least |= before.lost & e.groups
		}
		if c.interrupted && slices.Index(reasons, e.reason) < slices.Index(reasons, before.reason) {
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
