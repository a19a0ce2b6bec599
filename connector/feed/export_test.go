package feed

import (
	"context"
	"iter"

	"iggybridge/connector"
)

// All yields every snapshot that a search can come across, newest first. An error ends it.
func All(ctx context.Context, feed connector.FeedReader) iter.Seq2[Snapshot, error] {
	return func(yield func(Snapshot, error) bool) {
		f, err := newFinder(ctx, feed)
		if err != nil {
			yield(Snapshot{}, err)
			return
		}
		f.snapshots(ctx, f.end)(yield)
	}
}
