package follow

import (
	"context"

	"iggybridge/connector/iggy"
)

// start finds the first position of a feed that has none.
func (p *publisher) start(ctx context.Context) error {
	m := &p.machine
	switch p.cfg.From {
	case iggy.Current:
		m.startCurrent()
	case iggy.Earliest:
		m.startEarliest(micros(p.cfg.Since))
	case iggy.Latest:
		newest, err := p.ask(ctx, iggy.Query{From: iggy.Latest, Groups: m.Groups, Limit: 1})
		if err != nil {
			return err
		}
		if newest.Status != iggy.OK {
			return errUnanswered
		}
		m.startAt(newest.LogID, newest.Next, newest.HeadOp)
	default:
		m.startAfter(p.cfg.After, micros(p.cfg.Since))
		return nil // saved with its first page, so that a mistyped cursor can be corrected
	}
	p.save()
	return nil
}

// placeAtLaunch starts a new feed from the latest record that Iggy had when the
// bridge first reached it, so that waiting for the destination costs no change.
func (f *Follower) placeAtLaunch(m *machine) {
	launch := f.firstEnds
	if m.state() != unplaced || f.cfg.From != iggy.Latest || launch.Status != iggy.OK {
		return
	}
	m.Groups = f.groups()
	m.startAt(launch.LogID, launch.Next, launch.HeadOp)
}

// readEarly begins at the earliest record. The server starts a query of both
// rings where the shorter one starts, so the older resource records are
// published first, in an epoch of their own.
func (p *publisher) readEarly(ctx context.Context) error {
	m := &p.machine
	// The first page of both rings is held meanwhile: asked for again, it would start later.
	q := iggy.Query{From: iggy.Earliest, Groups: m.Groups, Limit: iggy.MaxLimit, LogID: m.Position.LogID, MinHead: m.Position.Seen}
	first, err := p.follower.spare.Read(ctx, q)
	defer func() { p.follower.spare.Clear() }() // whichever reader is the spare by then
	err = p.health.judge(ctx, first, err)
	switch {
	case first.Status == iggy.Reset:
		return p.historyChanged()
	case first.Status != iggy.OK && err != nil:
		return err
	case first.Status != iggy.OK:
		return errUnanswered
	}

	// An earlier term may have read further, from a node that retained less.
	boundary := max(first.LastEvicted(), m.Position.Seen)
	if boundary > 0 {
		if err := p.catchUp(ctx, boundary); err != nil {
			return err
		}
		firstPageIsNext := m.state() == early && m.Position.LogID == first.LogID
		if !firstPageIsNext {
			return nil
		}
	}
	m.followAllGroups()
	p.save()
	p.follower.swapReaders()
	return p.publish(first, noLimit)
}
