package follow

import (
	"context"
	"errors"
	"fmt"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/internal/delivery"
	"iggybridge/connector/mirror"
	"iggybridge/internal/base/delay"
)

const (
	// freeInterruptions is how many snapshots in a row may be interrupted before the next has to wait.
	freeInterruptions = 2
	longestHoldOff    = 5 * time.Minute
)

// noteReasonsToRebuild looks for those that do not come from the log.
func (t *term) noteReasonsToRebuild(ctx context.Context) error {
	if t.state() == unplaced {
		t.Groups = t.groups()
		return nil
	}
	if t.Groups != t.groups() {
		t.Rebuild.Owe(event.GroupsChanged, t.groups()&^t.Groups)
	}
	if t.periodicIsDue() {
		t.Rebuild.Owe(event.Periodic, 0)
	}
	if t.mendRequested.Swap(false) {
		t.askForMend()
	}
	requests := t.requests.Load()
	if requests == 0 {
		return nil
	}
	q := t.query()
	q.Limit = 1
	if _, err := t.ask(ctx, q); errors.Is(err, errBehind) && !t.reader.HasUnread() {
		t.giveUpCursor()
	}
	t.Rebuild.Owe(event.Requested, 0)
	t.rebuildAfter = time.Time{}
	t.mends.settle()
	t.save()
	if err := t.out.Flush(); err != nil {
		return err
	}
	t.requests.Add(-requests)
	return nil
}

func (t *term) periodicIsDue() bool {
	return t.rebuildInterval > 0 && t.state() == following && time.Since(t.Rebuild.Last) >= t.rebuildInterval
}

// groups are those that the destination is to have. Keys can be kept only for the known ones.
func (f *Follower) groups() iggy.Groups {
	if f.keys != nil {
		return f.cfg.Groups & iggy.Known
	}
	return f.cfg.Groups
}

func (t *term) beginRebuild(ctx context.Context) {
	t.save()
	if err := t.render.prepare(ctx); err != nil {
		t.postponeRebuild(err)
		return
	}
	l := &listing{source: &snapshotSource{reader: t.spare}, resourcesOnly: t.listingsExpire && t.knowsActivity()}
	l.lacksResource = t.keys == nil && (t.Position.Resource.Checksum == "" || t.Groups != t.groups())
	if !t.hasPlace() {
		l.source.health = t.health
		t.reader.Hold(iggy.Query{})
	}
	l.start(ctx, iggy.Query{Groups: t.groups() & iggy.Known, LogID: t.Position.LogID, MinHead: t.Position.Seen}, t.monitor, t.interrupt)
	t.listing, t.listingsExpire = l, false
}

// knowsActivity reports whether the destination should have every member and session, since it has missed no change.
func (t *term) knowsActivity() bool {
	return t.state() == following && t.Rebuild.Lost == 0 && t.Rebuild.Reason != event.Initial && t.groups().Has(iggy.Activity)
}

// addActivity completes a listing of the resources with the members and
// sessions that the destination has. Like listed items, they are the state at
// some op after the replay's start, so the replay makes them exact too.
func (t *term) addActivity(ctx context.Context, l *listing) error {
	if err := t.catchUp(ctx, l.head); err != nil {
		return err
	} else if t.listing != l || !t.knowsActivity() {
		return errListingExpired
	}
	known, err := t.render.delivered(ctx)
	if err != nil {
		return fmt.Errorf("%w (and its members and sessions cannot be taken from the destination: %w)", errListingExpired, err)
	}
	for item := range known.Items(iggy.Activity&t.groups(), "") {
		l.snapshot.State.Set(item.Group, item.Subject, item.Raw)
	}
	l.resourcesOnly = false
	return nil
}

// awaitListing waits until the listing has ended, or the next may begin.
func (t *term) awaitListing(ctx context.Context) {
	wait := time.Until(t.rebuildAfter)
	if t.listing != nil {
		wait = time.Hour
	}
	delay.Sleep(ctx, wait, t.wake)
}

func (t *term) dropListing() {
	if l := t.listing; l != nil {
		l.stop()
		t.listing = nil
		t.spare.Hold(iggy.Query{})
	}
}

// finishRebuild makes the listing exact at an op that the feed has not passed,
// publishes the changes that can still be had up to there, and then the snapshot.
// If that fails, the feed goes on and a later attempt starts afresh.
func (t *term) finishRebuild(ctx context.Context) error {
	l := t.listing
	if l.err == nil && l.resourcesOnly {
		l.err = t.addActivity(ctx, l)
	} else if errors.Is(l.err, errListingExpired) && !l.resourcesOnly && t.knowsActivity() {
		t.cfg.Logger.Info("the state takes longer to list than the activity history lasts: listing the resources alone")
		t.dropListing()
		t.listingsExpire = true
		return nil
	}
	if l.err == nil {
		l.err = l.snapshot.replay(ctx, l.source, max(l.head, t.Position.Seen), noLimit)
	}
	if l.err == nil {
		if err := t.catchUp(ctx, l.snapshot.Op); err != nil || t.listing != l {
			return err // the listing is kept for the next try, unless its history has ended
		}
		l.err = t.sameHistory(ctx, l)
	}
	switch {
	case l.err == nil:
		return t.publishSnapshot(ctx, l)
	case ctx.Err() != nil, errors.Is(l.err, errSourceGone), errors.Is(l.err, errPastUntil), connector.Stops(l.err):
		return l.err
	case errors.Is(l.err, errOtherHistory) && t.Position.LogID != "" && !t.hasPlace():
		return t.historyChanged() // with a place, the feed finds this out after the changes that were kept
	}
	if errors.Is(l.err, mirror.ErrNotUnderstood) && t.mends.isOwed() {
		t.mends.tried(time.Now())
	}
	t.dropListing()
	t.postponeRebuild(l.err)
	return nil
}

// sameHistory fails if the changes that were published are of another history than the snapshot.
func (t *term) sameHistory(ctx context.Context, l *listing) error {
	if t.Position.LogID != "" && t.Position.LogID != l.snapshot.LogID {
		return errOtherHistory
	} else if !t.hasPlace() || t.askedAt.After(l.source.listedAt) {
		return nil
	}
	answer, err := t.reader.Recheck(ctx)
	if err == nil && (answer.Status == iggy.Reset || answer.Status == iggy.Behind) {
		return errOtherHistory
	}
	return err
}

func (t *term) postponeRebuild(why error) {
	if !errors.Is(why, errUnanswered) {
		t.monitor.Failed(connector.CauseRebuild, fmt.Errorf("a snapshot will be taken again: %w", why))
	}
	t.rebuildAfter = time.Now().Add(t.rebuildRetry.NextBackOff())
}

// holdOffUnfinishedSnapshots spares Iggy and the consumers an endless run of snapshots that the destination cannot take.
func (t *term) holdOffUnfinishedSnapshots() {
	if !t.Rebuild.Owed() {
		t.unfinished = 0
	}
	if excess := t.unfinished - freeInterruptions; excess > 0 {
		wait := min(time.Second<<min(excess-1, 10), longestHoldOff)
		t.rebuildAfter = time.Now().Add(wait)
		t.monitor.Failed(connector.CauseRebuild, fmt.Errorf("%d snapshots in a row were interrupted: the next begins in %s, or at POST /rebuild", t.unfinished, wait))
	}
}

// publishSnapshot moves the position to the snapshot. The rebuild stays owed
// until the last step, so one that is interrupted is done again. The reader
// keeps what Iggy logs meanwhile.
func (t *term) publishSnapshot(ctx context.Context, l *listing) error {
	// Until the changes before the marker are stored, the reader's pages may be their only copy.
	if err := t.out.Flush(); err != nil {
		return err
	}
	s := &l.snapshot
	t.reader, t.spare = t.spare, t.reader
	t.dropListing()
	t.beginSnapshot(s, t.groups())
	t.own[s.LogID] = true
	t.mendRequested.Store(false)
	if t.mends.isOwed() {
		t.mends.tried(time.Now())
		t.mends.settle()
	}
	t.unfinished++
	t.rebuildRetry.Reset()
	t.monitor.Recovered(connector.CauseRebuild)
	reason := t.Rebuild.Reason
	t.cfg.Logger.Info("rebuilding", "reason", reason, "lost", t.Rebuild.Lost.Names(), "op", s.Op, "items", s.State.Len())

	published := 0
	for m := range t.render.snapshot(s) {
		t.out.Put(delivery.Step{Message: m, After: t.interrupted(t.keys != nil), AsOf: t.asOf})
		if published++; ctx.Err() != nil {
			return ctx.Err()
		} else if published%iggy.MaxLimit == 0 {
			t.monitor.Progress(l.began, "items_published", published)
		}
	}
	last := t.render.completed(s)
	t.endSnapshot(time.Now())
	t.asOf = l.source.askedAt
	t.out.Put(delivery.Step{Message: last, After: t.Progress, AsOf: t.asOf, Completes: reason})
	err := t.out.Flush()
	if err == nil {
		t.unfinished = 0
	}
	return err
}
