package connector

import (
	"cmp"
	"context"
	"slices"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
)

// start finds the first position of a feed that has none.
func (f *follower) start(ctx context.Context) error {
	switch f.cfg.From {
	case iggy.Current:
		f.Rebuild.Owe(event.Initial, 0)
	case iggy.Earliest:
		f.Position = checkpoint.Position{Scope: checkpoint.Early, Since: micros(f.cfg.Since)}
	case iggy.Latest:
		page, err := f.source.Read(ctx, iggy.Query{From: iggy.Latest, Groups: f.Groups, Limit: 1})
		if err != nil || page.Status != iggy.OK {
			return cmp.Or(err, errUnanswered)
		}
		f.Position = checkpoint.Position{Scope: checkpoint.Live, LogID: page.LogID, Cursor: page.Next}
		f.Position.Complete(page.HeadOp)
	default:
		f.Position = checkpoint.Position{Scope: checkpoint.Live, Cursor: f.cfg.After, Since: micros(f.cfg.Since)}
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
	q := iggy.Query{From: iggy.Earliest, Groups: f.Groups, Limit: iggy.MaxLimit, LogID: f.Position.LogID, MinHead: f.Position.Seen}
	first, err := f.source.Read(ctx, q)
	if err != nil || first.Status != iggy.OK {
		return f.unserved(first, err)
	}
	f.Position.LogID = first.LogID
	// An earlier term may have read further, from a node that retained less.
	if boundary := max(lastEvicted(first), f.Position.Seen); boundary > 0 {
		if err := f.catchUp(ctx, boundary); err != nil || f.Position.Scope != checkpoint.Early {
			return err
		}
	}
	isNew := func(r iggy.Record) bool { return r.Op > f.Position.Done }
	for first.HasMore && !slices.ContainsFunc(first.Records, isNew) {
		q.From, q.After = "", first.Next
		if first, err = f.source.Read(ctx, q); err != nil || first.Status != iggy.OK {
			return f.unserved(first, err)
		}
	}
	f.Position.Scope, f.Position.Cursor, f.Position.SkipTo = checkpoint.Live, "", checkpoint.Mark{}
	f.Feed.Closed = true
	return f.publish(first, noLimit, asked)
}

// unserved handles a read that gave no page to start from.
func (f *follower) unserved(page iggy.Page, err error) error {
	if err == nil && page.Status == iggy.Reset {
		return f.historyChanged()
	}
	return cmp.Or(err, errUnanswered)
}
