package judge

import (
	"fmt"
	"math/bits"
	"slices"
)

// consumer follows a feed through the simulator's log, and notices what it was not given.
type consumer struct {
	truth   truth
	opts    Options
	wanted  groupSet // the bridge's last selection
	summary Summary

	// places has where the feed may be. There are several if a snapshot fits more than one history, and none before the start.
	places    []mark
	delivered map[string]bool // the ids of changes

	selected groupSet // by the last marker
	upcoming groupSet // by the next one: a group that it drops is no longer owed
	unbegun  groupSet // the rings whose history the feed may still join anywhere

	owed   groupSet // missed, so the next marker has to name them
	owedAt *event
	gaps   []move // in which they were missed
	// wholeUpTo is the op of the last record that the feed is known to have passed with all of its groups.
	wholeUpTo uint64

	marker      *event // the last start marker
	interrupted bool   // it had no end marker
	base        *snapshot
	sinceBase   []*event
	unbroken    bool // the epoch is no rescue, so it may skip nothing
}

func newConsumer(t truth, wanted groupSet, opts Options) *consumer {
	c := &consumer{
		truth: t, opts: opts, wanted: wanted, selected: wanted,
		summary: Summary{Rebuilds: map[string]int{}}, delivered: map[string]bool{},
	}
	if opts.Start.withChanges {
		for _, h := range t {
			c.places = append(c.places, h.after(opts.Start.op, opts.Start.ordinal))
		}
		c.wholeUpTo = c.places[0].lastOp()
	}
	if opts.Start.anywhere {
		c.unbegun = resource | activity
	}
	return c
}

func (c *consumer) read(events []*event) error {
	c.lookAhead(events)
	for len(events) > 0 {
		var err error
		e := events[0]
		used := 1
		switch e.kind {
		case started:
			used, err = c.readRebuild(events)
			c.lookAhead(events[used:])
		case change:
			err = c.readChange(e)
		case heartbeat:
			err = c.readHeartbeat(e)
		default:
			err = e.breaks(ErrOrder, "no snapshot is open")
		}
		if err != nil {
			return err
		}
		events = events[used:]
	}
	if c.opts.Unfinished {
		return nil
	}
	return c.checkEnd()
}

func (c *consumer) lookAhead(events []*event) {
	c.upcoming = c.wanted
	if i := slices.IndexFunc(events, func(e *event) bool { return e.kind == started }); i >= 0 {
		c.upcoming = events[i].selection()
	}
}

// selection returns the groups that a start marker's epoch may hold. Markers cannot name future groups.
func (e *event) selection() groupSet {
	if e.groups == known {
		return known | future
	}
	return e.groups
}

// due returns the groups of which no record may be missed in silence.
func (c *consumer) due() groupSet {
	return c.selected & c.upcoming & (known | c.wanted) &^ c.unbegun
}

// moveTo returns the least harmful way from where the feed may be to a mark.
func (c *consumer) moveTo(to mark) move {
	harm := func(m move) int { // going back is worse than missing any number of groups
		return bits.OnesCount16(uint16(m.rewound))<<4 + bits.OnesCount16(uint16(m.missed))
	}
	var best move
	for i, from := range c.places {
		m := from.moveTo(to)
		m.missed &= c.due()
		m.rewound &= c.selected | c.upcoming
		if i == 0 || harm(m) < harm(best) {
			best = m
		}
	}
	return best
}

func (c *consumer) readChange(e *event) error {
	if e.seq == 1 {
		c.base = nil
		c.sinceBase = nil
		c.unbroken = false
	}
	group := groupOfRecord(e.record.following())
	allowed := c.selected
	if c.base == nil {
		allowed |= c.upcoming
	}
	switch m := c.moveTo(e.record); {
	case c.places == nil:
		return e.breaks(ErrIncomplete, "the feed does not open with a snapshot")
	case !allowed.has(group):
		return e.breaks(ErrMalformed, "its group is not among %v", allowed)
	case m.rewound != 0 && !c.delivered[e.id]:
		return e.breaks(ErrOrder, "the feed was already past op %d", e.op)
	case m.rewound != 0 && (!c.opts.AtLeastOnce || c.base != nil):
		return e.breaks(ErrRepeated, "the change %s was delivered before", e.id)
	case m.rewound != 0:
		c.summary.Repeats++
		return nil
	case m.missed != 0 && c.unbroken:
		return e.breaks(ErrIncomplete, "inside an epoch, records of %v are missing before op %d", m.missed, e.op)
	case m.missed != 0:
		if c.owed == 0 {
			c.owedAt = e
		}
		c.owed |= m.missed
		c.gaps = append(c.gaps, m)
	}

	c.places = append(c.places[:0], mark{e.record.history, e.record.passed + 1})
	c.delivered[e.id] = true
	if activity.has(group) {
		c.unbegun = 0
		c.unbroken = true
	}
	if c.unbroken && c.owed == 0 {
		c.wholeUpTo = e.op
	}
	c.unbegun &= activity
	c.sinceBase = append(c.sinceBase, e)
	c.summary.Changes++
	return nil
}

func (c *consumer) readHeartbeat(e *event) error {
	if c.places == nil || c.owed != 0 {
		return e.breaks(ErrHeartbeat, "a marker is still owed")
	}
	for _, h := range c.truth.withLogID(e.logID) {
		if e.op <= h.HeadOp && c.moveTo(h.afterOp(e.op)).missed == 0 {
			c.summary.Heartbeats++
			return nil
		}
	}
	return e.breaks(ErrHeartbeat, "the feed is not complete up to op %d", e.op)
}

// checkEnd judges a feed that has had the time to deliver everything.
func (c *consumer) checkEnd() error {
	now := c.truth.present()
	switch missed := c.moveTo(now.afterOp(now.HeadOp)).missed; {
	case c.owed != 0:
		return c.owedAt.breaks(ErrIncomplete, "records of %v are missing from here on, and no marker follows", c.owed)
	case c.base == nil && (c.marker != nil || !c.opts.Start.withChanges):
		return fmt.Errorf("%w: the feed ends while a mirror waits for a snapshot", ErrIncomplete)
	case c.selected&known != c.wanted&known:
		return c.marker.breaks(ErrIncomplete, "the last marker selects %v, not %v", c.marker.groups, c.wanted&known)
	case missed != 0:
		return fmt.Errorf("%w: the feed ends without records of %v up to op %d", ErrIncomplete, missed, now.HeadOp)
	case c.base == nil:
		return nil
	}
	folded, err := fold(c.base.items, c.sinceBase, c.selected)
	if err == nil {
		err = compareState(folded, now.states.StateAt(now.HeadOp), c.selected)
	}
	if err != nil {
		return fmt.Errorf("%w: a consumer that folds the feed: %w", ErrInexact, err)
	}
	return nil
}
