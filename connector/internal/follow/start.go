package follow

import (
	"cmp"
	"context"

	"iggybridge/connector/iggy"
)

// start finds the first position of a feed that has none.
func (t *term) start(ctx context.Context) error {
	switch t.cfg.From {
	case iggy.Current:
		t.startCurrent()
	case iggy.Earliest:
		t.startEarliest(micros(t.cfg.Since))
	case iggy.Latest:
		newest, err := t.ask(ctx, iggy.Query{From: iggy.Latest, Groups: t.Groups, Limit: 1})
		if err != nil || newest.Status != iggy.OK {
			return cmp.Or(err, errUnanswered)
		}
		t.startAt(newest.LogID, newest.Next, newest.HeadOp)
	default:
		t.startAfter(t.cfg.After, micros(t.cfg.Since))
		return nil // saved with its first page, so that a mistyped cursor can be corrected
	}
	t.save()
	return nil
}

// readEarly begins at the earliest record. The server starts a query of both
// rings where the shorter one starts, so the older resource records are
// published first, in an epoch of their own.
func (t *term) readEarly(ctx context.Context) error {
	// The first page of both is held meanwhile: asked for again, it would start later.
	q := iggy.Query{From: iggy.Earliest, Groups: t.Groups, Limit: iggy.MaxLimit, LogID: t.Position.LogID, MinHead: t.Position.Seen}
	first, err := t.spare.Read(ctx, q)
	defer func() { t.spare.Hold(iggy.Query{}) }()
	switch err = t.health.judge(ctx, first, err); {
	case first.Status == iggy.Reset:
		return t.historyChanged()
	case first.Status != iggy.OK:
		return cmp.Or(err, errUnanswered)
	}
	// An earlier term may have read further, from a node that retained less.
	if boundary := max(lastEvicted(first.Page), t.Position.Seen); boundary > 0 {
		if err := t.catchUp(ctx, boundary); err != nil || t.state() != early || t.Position.LogID != first.LogID {
			return err
		}
	}
	t.leaveEarly()
	t.save()
	t.reader, t.spare = t.spare, t.reader
	return t.publish(first, noLimit)
}
