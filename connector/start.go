package connector

import (
	"cmp"
	"context"
	"time"

	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/internal/progress"
)

// start finds the first position of a feed that has none.
func (f *follower) start(ctx context.Context) error {
	switch f.cfg.From {
	case iggy.Current:
		f.Rebuild.Owe(event.Initial, 0)
	case iggy.Earliest:
		f.Position = progress.Position{Scope: progress.Early, Since: micros(f.cfg.Since)}
	case iggy.Latest:
		page, err := f.source.Read(ctx, iggy.Query{From: iggy.Latest, Groups: f.Groups, Limit: 1})
		if err != nil || page.Status != iggy.OK {
			return cmp.Or(err, errUnanswered)
		}
		f.Position = progress.At(page.LogID, page.Next, page.HeadOp)
	default:
		f.Position = progress.Position{Scope: progress.Live, Cursor: f.cfg.After, Since: micros(f.cfg.Since)}
		return nil // saved with its first page, so that a mistyped cursor can be corrected
	}
	f.mark()
	return nil
}

// readEarly begins at the earliest record. The server starts a query of both
// rings where the shorter one starts, so the older resource records are
// published first, in an epoch of their own.
func (f *follower) readEarly(ctx context.Context) error {
	// The first page is held meanwhile: asked for again, it would start later.
	asked := time.Now()
	first, err := f.source.Read(ctx, iggy.Query{
		From: iggy.Earliest, Groups: f.Groups, Limit: iggy.MaxLimit, LogID: f.Position.LogID, MinHead: f.Position.Seen,
	})
	switch {
	case first.Status == iggy.Reset:
		return f.historyChanged()
	case first.Status != iggy.OK:
		return cmp.Or(err, errUnanswered)
	}
	at := &f.Position
	// An earlier term may have read further, from a node that retained less.
	if boundary := max(lastEvicted(first), at.Seen); boundary > 0 {
		if err := f.catchUp(ctx, boundary); err != nil || at.Scope != progress.Early || at.LogID != first.LogID {
			return err
		}
	}
	at.Scope, at.Cursor, at.SkipTo, at.Start = progress.Live, "", progress.Mark{}, at.Done
	f.Feed.Closed = true
	f.mark()
	return f.publish(first, noLimit, asked)
}
