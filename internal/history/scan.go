package history

import (
	"context"
	"errors"

	"iggybridge/connector"
	"iggybridge/connector/feed"
)

// A held is the feed as it was when a question was asked, so that all the reads for one answer agree.
type held struct {
	Feed
	first, end int64
}

func (f Feed) hold(ctx context.Context) (held, error) {
	first, end, err := f.Reader.Offsets(ctx)
	return held{f, first, end}, err
}

// Offsets implements [connector.FeedReader].
func (h held) Offsets(context.Context) (first, end int64, err error) { return h.first, h.end, nil }

// ReadFeed implements [connector.FeedReader].
func (h held) ReadFeed(ctx context.Context, from, to int64, visit func(int64, []byte) error) error {
	return h.Reader.ReadFeed(ctx, from, to, visit)
}

// errDone ends a scan early, without an error.
var errDone = errors.New("done")

// scan visits a range of the feed.
func (f Feed) scan(ctx context.Context, from, to int64, visit func(*feed.Stored) error) error {
	batches, stop := feed.ReadAhead(ctx, f.Reader, from, to)
	for batch := range batches {
		for i := range batch {
			if err := visit(&batch[i]); err != nil {
				if _ = stop(); errors.Is(err, errDone) {
					return nil
				}
				return err
			}
		}
		if f.Progress != nil && to != connector.Follow {
			f.Progress(batch[len(batch)-1].Offset+1-from, to-from)
		}
	}
	return stop()
}
