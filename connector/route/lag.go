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
	asked := time.Now()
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

// vouchedFor returns up to when a route lacks nothing, if it had read the whole feed at
// readAt. Unless this process knows the feed's own lag, a missing heartbeat shows that.
func (f *Feed) vouchedFor(readAt, lastEvent time.Time) time.Time {
	if f.Heartbeat == 0 || !f.writerStatus().CompleteAt.IsZero() {
		return readAt
	}
	return earlier(readAt, lastEvent.Add(f.Heartbeat))
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
