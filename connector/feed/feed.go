// Package feed finds the whole snapshots of a stored feed without reading
// what lies between them: it goes back from the end, a few short reads for each
// epoch. It then reads the events from there on.
package feed

import (
	"context"
	"errors"
	"iter"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/event"
)

// ErrNone means that the feed holds no whole snapshot that fits.
var ErrNone = errors.New("the feed holds no such snapshot")

// A Snapshot is the start marker of a rebuild that was completed. Whether the
// broker has lost events from its middle shows only when it is read.
//
// The first event of a feed that begins at op 1 serves as one too: the server was empty before it.
type Snapshot struct {
	event.Started
	// AtOp1 means that it is such a first event.
	AtOp1         bool
	Source, Epoch string
	// Offset is the marker's, so a fold begins there.
	Offset int64
	// Time is when the marker was sent, by the bridge's clock. Changes after it can be older.
	Time time.Time
}

// All yields the snapshots, newest first. An error ends it.
func All(ctx context.Context, feed connector.FeedReader) iter.Seq2[Snapshot, error] {
	return func(yield func(Snapshot, error) bool) {
		for run, err := range runs(ctx, feed) {
			var s Snapshot
			found := false
			if err == nil {
				s, found, err = run.base(ctx, feed)
			}
			if err != nil {
				yield(Snapshot{}, err)
				return
			}
			if found && !yield(s, nil) {
				return
			}
		}
	}
}

// Newest returns the last snapshot.
func Newest(ctx context.Context, feed connector.FeedReader) (Snapshot, error) {
	for s, err := range All(ctx, feed) {
		return s, err
	}
	return Snapshot{}, ErrNone
}

// Oldest returns the first snapshot that retention has left whole.
func Oldest(ctx context.Context, feed connector.FeedReader) (Snapshot, error) {
	return After(ctx, feed, -1)
}

// After returns the first snapshot that begins after an offset.
func After(ctx context.Context, feed connector.FeedReader, offset int64) (Snapshot, error) {
	found, err := Snapshot{}, ErrNone
	for s, failure := range All(ctx, feed) {
		if failure == nil && s.Offset <= offset {
			break
		}
		found, err = s, failure
	}
	return found, err
}

// AtOffset returns the last snapshot that begins at or before an offset.
func AtOffset(ctx context.Context, feed connector.FeedReader, offset int64) (Snapshot, error) {
	for s, err := range All(ctx, feed) {
		if err != nil || s.Offset <= offset {
			return s, err
		}
	}
	return Snapshot{}, ErrNone
}

// AtOp returns the last snapshot at or before an op of the newest history, since
// ops are used again after a reset. With [ErrNone] comes that history's oldest
// snapshot, if it has one.
func AtOp(ctx context.Context, feed connector.FeedReader, op uint64) (Snapshot, error) {
	var later Snapshot
	for s, err := range All(ctx, feed) {
		if err != nil {
			return Snapshot{}, err
		}
		isOfEarlierHistory := later.Epoch != "" && (s.LogID != later.LogID || s.Op > later.Op)
		if isOfEarlierHistory {
			break
		}
		if s.Op <= op {
			return s, nil
		}
		later = s
		if s.Reason == event.Reset {
			break
		}
	}
	return later, ErrNone
}

// maxSkew is how far Iggy's clock is taken to run ahead of the bridge's at most.
// It ends the search for a change through a feed that has been idle for long.
const maxSkew = time.Hour

// AtTime returns the last snapshot that shows the server as it was at or before
// t. It was sent by then, or is followed by a change from then, and it holds
// the effect of no change that Iggy dates after t.
func AtTime(ctx context.Context, feed connector.FeedReader, t time.Time) (Snapshot, error) {
	type candidate struct {
		Snapshot
		run run
	}
	var candidates []candidate
	for run, err := range runs(ctx, feed) {
		if err != nil {
			return Snapshot{}, err
		}
		s, found, err := run.base(ctx, feed)
		if err != nil {
			return Snapshot{}, err
		}
		run.last, err = run.lastCounted(ctx, feed)
		if err != nil {
			return Snapshot{}, err
		}
		hasChanges := run.last.Kind() == event.KindChange
		hasLaterChange := hasChanges && run.last.Time.After(t)
		if hasLaterChange {
			candidates = nil // the snapshots after it have its effect
		}
		if !found {
			continue
		}
		candidates = append(candidates, candidate{s, run})
		isEarlyEnough := hasChanges && !hasLaterChange || t.Sub(s.Time) > maxSkew
		if isEarlyEnough {
			break
		}
	}
	for _, c := range candidates {
		if !c.Time.After(t) {
			return c.Snapshot, nil
		}
		first, err := c.run.firstChange(ctx, feed)
		if err != nil {
			return Snapshot{}, err
		}
		if first.exists() && !first.Time.After(t) {
			return c.Snapshot, nil
		}
	}
	return Snapshot{}, ErrNone
}
