package follow

import (
	"context"
	"fmt"
	"math"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/checkpoint/progress"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/connector/iggy"
	"iggybridge/connector/internal/delivery"
)

// Begin implements [delivery.Producer].
func (f *Follower) Begin(ctx context.Context, t delivery.Takeover) (progress.Progress, error) {
	f.adopt(t)

	newest := t.Checkpoint
	if t.RolledBack() {
		newest = t.Remembered
	}
	m := machine{newest.Progress}
	if !newest.Exists() {
		m.Groups = f.groups()
		m.Rebuild.Last = time.Now().UTC()
	}

	var err error
	switch {
	case f.writesKeys():
		f.oweComparison(t, &m)
		f.spare.Clear()
		return m.Progress, nil
	case t.RolledBack() && !t.Lost && t.Checkpoint.Exists():
		m = f.afterRollback(ctx, t.Checkpoint, t.Remembered)
	case t.RolledBack() || t.Lost:
		m, err = f.afterMismatch(ctx, t, m)
	default:
		f.placeAtLaunch(&m)
	}
	if err == nil {
		err = f.useKeptPages(ctx, t, &m)
	}
	return m.Progress, err
}

// adopt notes what the destination can do in the term that begins.
func (f *Follower) adopt(t delivery.Takeover) {
	f.keys = t.State
	f.storedFeed = nil
	if t.Feed != nil {
		f.storedFeed = feed.SignedBy(t.Feed, f.cfg.Keys)
	}
	f.checkpointed = nil
	f.rebuildInterval = f.cfg.RebuildInterval
	if f.cfg.RebuildWithinRetention && t.Retention > 0 {
		f.rebuildInterval = min(f.rebuildInterval, t.Retention/2)
	}
	if !f.hasBegun {
		f.hasBegun = true
		f.warnOfSettings(t)
	}
}

// oweComparison is for keys. They may be ahead of their checkpoint, so each term compares them with a snapshot.
func (f *Follower) oweComparison(t delivery.Takeover, m *machine) {
	switch {
	case t.Lost || t.RolledBack():
		m.abandon(event.DestinationLost, 0)
	case f.cfg.StopOnReset || f.cfg.StopOnUnknown:
		m.Rebuild.Owe(event.Initial, 0) // it keeps its place, since the log from there may hold a reason to stop
	default:
		m.abandon(event.Initial, 0)
	}
}

func (f *Follower) warnOfSettings(t delivery.Takeover) {
	if t.Checkpoint.Exists() && !f.writesKeys() && f.cfg.From != iggy.Current {
		f.cfg.Logger.Warn("the checkpoint wins over BRIDGE_START and BRIDGE_SINCE, which apply only to a new feed: to start afresh, "+
			"use a new stream, topic and BRIDGE_STATE_DIR, or empty the destination and run: iggybridge checkpoint reset "+f.cfg.Name,
			"op", t.Checkpoint.Position.Done)
	}
	if t.Retention > 0 && t.Retention < f.rebuildInterval {
		f.cfg.Logger.Warn("the destination's retention is below BRIDGE_REBUILD_INTERVAL, so at times it holds no snapshot for a new consumer: "+
			"raise the retention, or unset the interval", "retention", t.Retention.String(), "interval", f.rebuildInterval.String())
	}
}

// afterRollback is for a destination that forgot its last commits whole, so
// that its events still match its checkpoint. Consumers may have seen the
// forgotten events. Their epoch can go on if they will be made again under the same numbers.
func (f *Follower) afterRollback(ctx context.Context, found, remembered checkpoint.Checkpoint) machine {
	m := machine{found.Progress}
	m.Rebuild.Owe(remembered.Rebuild.Reason, remembered.Rebuild.Lost)
	sameEpoch := found.Feed.Epoch == remembered.Feed.Epoch && found.Position.LogID == remembered.Position.LogID
	if !sameEpoch || !f.serverKnows(ctx, remembered) {
		m.loseDestination()
	}
	return m
}

// serverKnows reports whether the server is sure to have the history that led to c.
func (f *Follower) serverKnows(ctx context.Context, c checkpoint.Checkpoint) bool {
	m := machine{c.Progress}
	if !m.hasPlace() || m.Position.Cursor == "" {
		return false
	}
	answer, err := f.reader.Ask(ctx, m.query()) // not the pages that were kept, which may be older than a restore
	if err != nil || answer.Status != iggy.OK {
		return false
	}
	_, _, sameHistory := m.unpublished(answer.Page)
	return sameHistory
}

// afterMismatch is for events that do not match the checkpoint. If they only
// go on past it, so does their epoch. Otherwise the changes after the last one
// that can be shown to be stored are published again, before a marker.
func (f *Follower) afterMismatch(ctx context.Context, t delivery.Takeover, m machine) (machine, error) {
	tail, err := f.storedTail(ctx, t, m.Feed)
	if err != nil {
		return m, fmt.Errorf("the destination does not match its checkpoint, and its last events cannot be read: %w", err)
	}
	if beyond, ok := tail.after(m.Feed); ok && t.Checkpoint.Exists() {
		f.cfg.Logger.Warn("the destination holds events beyond its checkpoint: going on after those that are this feed's", "epoch", m.Feed.Epoch, "seq", tail.end().Seq)
		f.checkpointed = new(m.Position)
		for _, e := range beyond {
			m.passStored(e)
		}
		return m, nil
	}

	f.placeAfter(tail, &m)
	if len(tail) > 0 {
		m.Feed = tail.end()
	}
	m.loseDestination()
	f.cfg.Logger.Warn("the destination does not match its checkpoint: publishing the changes that Iggy still holds, and then a snapshot", "after_op", m.Position.Done)
	return m, nil
}

// storedTail returns the destination's last events, or none if they cannot be read back.
func (f *Follower) storedTail(ctx context.Context, t delivery.Takeover, saved progress.Feed) (feedTail, error) {
	reader := f.storedFeed
	if reader == nil {
		return nil, nil
	}
	if t.Checkpoint.Exists() { // without one, the source may have been changed since
		reader = feed.OfSource(reader, f.cfg.Source)
	}
	patience := int64(math.MaxInt64)
	if f.cfg.Keys != nil {
		patience = farthestUnsigned
	}
	return readTail(ctx, reader, saved, patience)
}

// placeAfter moves m to the last change that can be shown to be stored.
func (f *Follower) placeAfter(tail feedTail, m *machine) {
	if last, found := tail.lastWithOp(); found {
		isThereAlready := tail.endsAt(m.Feed) && m.hasPlace()
		if !isThereAlready {
			m.resumeAfter(last, f.reader.CursorBefore(last.logID, last.op))
		}
		return
	}
	if m.state() != unplaced {
		return // the checkpoint is all that there is to go by
	}
	if f.cfg.After != "" {
		m.startAfter(f.cfg.After, micros(f.cfg.Since))
	} else {
		m.startEarliest(micros(f.cfg.Since))
	}
}
