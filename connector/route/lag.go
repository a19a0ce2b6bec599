package route

import (
	"context"
	"time"

	"iggybridge/checkpoint/progress"
)

// CompleteAt implements [delivery.Producer]. A standby cannot tell what the filter
// would let through, but the holder soon moves the checkpoint past all else.
func (p *producer) CompleteAt(ctx context.Context, stored progress.Progress) (time.Time, error) {
	at := stored.Route
	if at.Time == 0 {
		return time.Time{}, nil
	}
	reached := time.UnixMicro(at.Time)
	if !at.Placed() || at.Partial || owesListing(at) {
		return reached, nil
	}
	asked := p.feed.now()
	first, end, err := p.feed.Reader.Offsets(ctx)
	if err != nil {
		return time.Time{}, err
	}
	if at.At.Offset < first || at.At.Offset >= end { // the feed no longer holds the place
		return reached, nil
	}
	next, err := p.feed.first(ctx, at.At.Offset+1, end)
	switch {
	case err != nil:
		return time.Time{}, err
	case next.ID == "":
		return p.feed.vouchedFor(asked, reached), nil
	case next.Time.IsZero():
		return reached, nil
	}
	return next.Time, nil
}

// A moment is a time, and how far the feed itself had come by then.
type moment struct {
	at time.Time
	// feedCompleteAt is zero unless this process knew the feed's own lag.
	feedCompleteAt time.Time
}

func (f *Feed) now() moment {
	now := moment{at: time.Now()}
	if written := f.writerStatus(); !written.CompleteAtIsAssumed {
		now.feedCompleteAt = written.CompleteAt
	}
	return now
}

// vouchedFor returns up to when a route lacks nothing, if it has read all that the feed held
// at a moment. That is never later than the feed itself, whose late changes the route will
// lack in turn. It is zero if nothing is known.
func (f *Feed) vouchedFor(read moment, lastEvent time.Time) time.Time {
	switch {
	case !read.feedCompleteAt.IsZero():
		return earlier(read.at, read.feedCompleteAt)
	case f.Heartbeat != 0:
		return earlier(read.at, lastEvent.Add(f.Heartbeat))
	case f.Writer != nil: // which has yet to reach Iggy or the feed
		return time.Time{}
	}
	return read.at
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
