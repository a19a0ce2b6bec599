package connector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"iggybridge/connector/iggy"
	"iggybridge/internal/progress"
)

// largeSnapshot is the number of items from which a snapshot's memory is worth giving back at once.
const largeSnapshot = 10_000

// rebuild settles what is owed: the changes that can still be had, then a
// snapshot. If that fails, the feed goes on and a later attempt starts afresh.
func (f *follower) rebuild(ctx context.Context) error {
	if err := f.catchUp(ctx, noLimit); err != nil {
		return err
	}
	if err := f.render.prepare(ctx); err != nil {
		return err
	}
	// With the outbox empty, at most one snapshot is in memory.
	if err := f.out.flush(ctx, &f.draft); err != nil {
		return err
	}

	began, logID := time.Now(), f.Position.LogID
	snapshot, err := takeSnapshot(ctx, insistentSource{&f.source}, iggy.Query{Groups: f.cfg.Groups, LogID: logID, MinHead: f.Position.Seen},
		func(items int) { f.monitor.progress(began, "items_read", items) })
	switch {
	case ctx.Err() != nil, errors.Is(err, errSourceGone):
		return err
	case errors.Is(err, errOtherHistory) && logID != "":
		return f.historyChanged()
	case err != nil:
		f.postponeRebuild(err)
		return nil
	}

	if err := f.catchUp(ctx, snapshot.Op); err != nil {
		return err
	}
	if f.Position.LogID != logID || f.Position.Seen > snapshot.Op {
		f.postponeRebuild(errors.New("the log was reset or cut short meanwhile"))
		return nil
	}
	return f.adopt(ctx, snapshot, began)
}

func (f *follower) postponeRebuild(why error) {
	if !errors.Is(why, errUnanswered) {
		f.monitor.failed(CauseRebuild, fmt.Errorf("a snapshot will be taken again: %w", why))
	}
	f.rebuildAfter = time.Now().Add(f.rebuildRetry.NextBackOff())
}

// adopt publishes the snapshot and moves the position to it. The rebuild stays
// owed until the last step, so one that is interrupted is done again.
func (f *follower) adopt(ctx context.Context, snapshot Snapshot, began time.Time) error {
	if err := f.out.send(ctx, &f.draft); err != nil {
		return err
	}
	at := progress.At(snapshot.LogID, snapshot.cursor, snapshot.Op)
	if f.Groups == f.cfg.Groups {
		at.Resource = cmp.Or(f.Position.Resource, at.Resource)
	}
	f.Position, f.Groups = at, f.cfg.Groups
	f.Rebuild.Lost &= f.Groups
	owed, items := f.Rebuild, snapshot.State.Len()
	f.cfg.Logger.Info("rebuilding", "reason", owed.Reason, "lost", owed.Lost.Names(), "op", snapshot.Op, "items", items)

	steps, last := f.render.rebuild(snapshot)
	f.Rebuild, f.asOf = progress.Rebuild{Last: time.Now().UTC()}, began
	done := f.step(Message{})
	done.completes = owed.Reason
	f.rebuildRetry.Reset()
	f.monitor.recovered(rebuildSide)
	return f.out.push(ctx, 0, func(yield func(step) bool) {
		if items >= largeSnapshot {
			defer time.AfterFunc(time.Second, debug.FreeOSMemory) // an idle bridge allocates too little to cause a collection
		}
		taken := 0
		for s := range steps {
			if taken++; taken%iggy.MaxLimit == 0 {
				f.monitor.progress(began, "items_published", taken)
			}
			if !yield(s) {
				return
			}
		}
		done.message = last()
		yield(done)
	})
}
