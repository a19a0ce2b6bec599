// Package feed finds the whole snapshots of a stored feed without reading
// what lies between them, and then reads the events from there on.
//
// A search leaps to near its answer, and walks back from there with a few short
// reads for each epoch. None of its reads takes more than 64 messages.
//
// The feed may be in a broker or in a [File], and [Strict] checks the signatures of either.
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

// Newest returns the last snapshot.
func Newest(ctx context.Context, feed connector.FeedReader) (Snapshot, error) {
	return searchTrusted(ctx, feed, func(f *finder) (Snapshot, error) { return f.lastSnapshot(ctx, f.end) })
}

// Oldest returns the first snapshot that retention has left whole.
func Oldest(ctx context.Context, feed connector.FeedReader) (Snapshot, error) {
	return After(ctx, feed, -1)
}

// After returns the first snapshot that begins after an offset.
func After(ctx context.Context, feed connector.FeedReader, offset int64) (Snapshot, error) {
	f, err := newFinder(ctx, feed)
	if err != nil {
		return Snapshot{}, err
	}
	return f.snapshotAfter(ctx, offset)
}

// AtOffset returns the last snapshot that begins at or before an offset.
func AtOffset(ctx context.Context, feed connector.FeedReader, offset int64) (Snapshot, error) {
	return searchTrusted(ctx, feed, func(f *finder) (Snapshot, error) { return f.atOffset(ctx, offset) })
}

func (f *finder) atOffset(ctx context.Context, offset int64) (Snapshot, error) {
	next, err := f.snapshotAfter(ctx, offset)
	if errors.Is(err, ErrNone) {
		return f.lastSnapshot(ctx, f.end)
	}
	if err != nil {
		return Snapshot{}, err
	}
	return f.lastSnapshot(ctx, next.Offset)
}

// snapshots yields those that are whole before a cut, newest first. An error ends it.
func (f *finder) snapshots(ctx context.Context, cut int64) iter.Seq2[Snapshot, error] {
	return func(yield func(Snapshot, error) bool) {
		for run, err := range f.runs(ctx, cut) {
			var s Snapshot
			found := false
			if err == nil {
				s, found, err = run.base(ctx, f)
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

func (f *finder) lastSnapshot(ctx context.Context, cut int64) (Snapshot, error) {
	for s, err := range f.snapshots(ctx, cut) {
		return s, err
	}
	return Snapshot{}, ErrNone
}

// snapshotAfter looks ever further past an offset, until a whole snapshot lies in between.
func (f *finder) snapshotAfter(ctx context.Context, offset int64) (Snapshot, error) {
	start := min(max(offset, f.floor), f.end)
	for cut := range widening(start+glance, f.end) {
		found, err := f.firstSnapshotBetween(ctx, offset, cut)
		if !errors.Is(err, ErrNone) {
			return found, err
		}
	}
	return f.firstSnapshotBetween(ctx, offset, f.end)
}

func (f *finder) firstSnapshotBetween(ctx context.Context, offset, cut int64) (Snapshot, error) {
	found, err := Snapshot{}, ErrNone
	for s, failure := range f.snapshots(ctx, cut) {
		if failure == nil && s.Offset <= offset {
			break
		}
		found, err = s, failure
	}
	return found, err
}
