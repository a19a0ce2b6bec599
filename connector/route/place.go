package route

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
)

// progressInterval spaces out the log lines of a long replay.
const progressInterval = 2 * time.Second

// start gives a place in the feed to a route that has none: where its settings
// say or, if it has lost its place, as close after that as the feed allows.
func (t *term) start(ctx context.Context) error {
	at, start := &t.progress.Route, t.cfg.Start
	if at.Time != 0 {
		start = Start{Latest: at.Latest, Since: time.UnixMicro(at.Time + 1)}
	} else if t.waited && start.Since.IsZero() {
		start.Earliest = true // what happens after the awaited snapshot is news
	}
	snapshot, err := t.feed.find(ctx, t.cfg.Source, t.searchFor(start))
	if errors.Is(err, feed.ErrNone) && !t.waited {
		t.waited = true
		t.log().Info("waiting for a snapshot, since the feed holds none")
	}
	if err != nil {
		return err
	}
	_, end, err := t.feed.Reader.Offsets(ctx)
	if err != nil {
		return err
	}
	c := t.newFold()
	var next feed.Stored
	err = t.replay(ctx, c, snapshot.Offset, end, func(e *feed.Stored) bool {
		next = *e
		return (c.HasBase() || e.BeginsLog()) && !c.place(e).Ignored() && start.includes(e)
	})
	switch {
	case err != nil:
		return err
	case !c.HasBase() && next.BeginsLog() && next.Offset == snapshot.Offset:
		return t.startAtOp1(ctx, &next, start)
	case !c.HasBase():
		t.unusable = &snapshot.Offset
		return feed.ErrNone
	}

	if at.Resync == entity.FeedExpired && snapshot.Reason == event.DestinationLost {
		at.Resync = event.DestinationLost
	}
	t.fold, t.unusable, at.Latest = c, nil, start.Latest
	t.noteFolded()
	t.log().Info("starting", "op", at.Op, "state_of", c.Time())
	return t.beginListing()
}

// includes reports whether a route with this start sends what e gives.
func (s Start) includes(e *feed.Stored) bool {
	return s.Earliest || !s.Since.IsZero() && !e.Time.Before(s.Since) && e.Kind() != event.KindHeartbeat
}

// startAtOp1 takes the feed's first event in hand. There is no state to list before it.
func (t *term) startAtOp1(ctx context.Context, first *feed.Stored, start Start) error {
	at := &t.progress.Route
	t.fold, t.unusable, at.Latest = t.newFold(), nil, start.Latest
	t.log().Info("starting", "op", 0)
	if at.Resync != "" {
		t.sendResyncBefore(ctx, first)
	}
	at.Base = marked(placeOf(first))
	t.withhold("")
	return t.deliver(ctx, first, 0)
}

// sendResyncBefore tells consumers to drop everything, where no state follows.
func (t *term) sendResyncBefore(ctx context.Context, first *feed.Stored) {
	at := &t.progress.Route
	gap := entity.NewGap(at.Resync, t.cfg.Scope.Carried())
	gap.Resync = true
	s := sending{term: t, ctx: ctx}
	s.send(&entity.Event{ID: rand.Text(), Time: first.Time, LogID: first.LogID, Gap: gap})
	at.Base, at.At, at.Partial, at.Done, at.Resync = marked(placeOf(first)), placeOf(first), true, 0, ""
	s.commit()
}

func (t *term) searchFor(start Start) search {
	return func(ctx context.Context, reader connector.FeedReader) (feed.Snapshot, error) {
		switch {
		case t.unusable != nil:
			return feed.After(ctx, reader, *t.unusable)
		case start.Earliest:
			return feed.Oldest(ctx, reader)
		case start.Since.IsZero():
			return feed.Newest(ctx, reader)
		}
		found, err := feed.AtTime(ctx, reader, start.Since.Add(-time.Nanosecond))
		if errors.Is(err, feed.ErrNone) {
			return feed.Oldest(ctx, reader)
		}
		return found, err
	}
}

// resume folds the feed up to the checkpoint, and delivers what is left of the event in hand.
func (t *term) resume(ctx context.Context) error {
	at := t.progress.Route
	if _, end, err := t.feed.Reader.Offsets(ctx); err != nil {
		return err
	} else if end == 0 {
		return errNoFeed
	}
	base, isMarked := unmarked(at.Base)
	c := t.newFold()
	var inHand feed.Stored
	err := t.replay(ctx, c, base.Offset, at.At.Offset+1, func(e *feed.Stored) bool {
		if e.Offset == at.At.Offset {
			inHand = *e
		}
		return e.Offset == at.At.Offset || c.at.ID == "" && placeOf(e) != base
	})
	if err != nil {
		return err
	} else if placeOf(&inHand) != at.At {
		return errPlaceLost
	}

	isBased := c.base == base || inHand.BeginsLog() && at.At == base
	switch {
	case at.Partial && !isBased:
		return errPlaceLost // the broker has dropped some of the snapshot
	case at.Partial && !isMarked && !c.countsAlike(&inHand):
		t.fold = c
		return t.abandonInHand(ctx, &inHand)
	case at.Partial:
		t.fold = c
		t.withhold("")
		return t.deliver(ctx, &inHand, at.Done)
	}
	_ = c.apply(&inHand, nil) // with nobody listening there is no error
	if !c.HasBase() {
		return errPlaceLost
	}
	t.fold = c
	if !isMarked && (c.diverged || c.base != base) {
		t.distrustCheckpoint()
	}
	return nil
}

// distrustCheckpoint is for one that another release left during a loss, so that what consumers hold is not known.
func (t *term) distrustCheckpoint() {
	t.log().Warn("starting afresh, since another release left the checkpoint during a loss", "op", t.progress.Route.Op)
	t.oweResync(&t.progress, cmp.Or(t.progress.Route.Resync, entity.CheckpointReset))
	t.noteFolded()
}

// abandonInHand passes a feed event of which it is not known what was sent. A
// delete's own event is the last, so it was not, and an alert may wait for it.
func (t *term) abandonInHand(ctx context.Context, e *feed.Stored) error {
	var last *entity.Event
	_ = t.fold.apply(e, func(next *entity.Event) error { // which returns no error
		last = next
		return nil
	})
	t.distrustCheckpoint()
	s := sending{term: t, ctx: ctx}
	isOwnDelete := last != nil && last.Change != nil && last.Change.Cause == entity.CauseRecord && last.Change.Action == entity.Deleted
	if isOwnDelete && t.selects(last) {
		if gap := t.fold.Gap(); gap != nil {
			s.send(&entity.Event{ID: last.ID + "-gap", Time: last.Time, LogID: last.LogID, Gap: gap})
		}
		last.ID += "-own" // the other release may have given its number to a child
		s.send(last)
	}
	s.commit()
	return ctx.Err()
}

// replay folds a range silently, up to the first event that stop accepts, and shows its progress.
func (t *term) replay(ctx context.Context, c *placedFold, from, to int64, stop func(*feed.Stored) bool) error {
	began, logged, events := time.Now(), time.Now(), 0
	err := t.feed.read(ctx, from, to, func(e *feed.Stored, _ bool) error {
		if stop(e) {
			return errEnough
		}
		events++
		return c.apply(e, nil)
	}, func(idle bool) {
		if idle {
			return
		}
		t.feedWorks()
		percent := 100 * max(c.at.Offset-from, 0) / max(to-from, 1)
		t.report(fmt.Sprintf("it is reading the feed up to its place: %d%%", percent))
		if time.Since(logged) >= progressInterval {
			logged = time.Now()
			t.log().Info("resuming", "events_read", events, "percent", percent)
		}
	})
	if took := time.Since(began); err == nil && took > tickInterval {
		t.log().Info("read the feed up to the route's place", "events_read", events, "took", took.Round(time.Millisecond).String())
	}
	return err
}
