package route

import (
	"context"
	"fmt"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/connector/internal/delivery"
	"iggybridge/internal/base/delay"
)

const (
	// restPoll is how often a route looks for the rest of an op.
	restPoll = 100 * time.Millisecond
	// blindPatience is how long it waits for that if it cannot ask the feed's writer.
	blindPatience = 500 * time.Millisecond
)

// finishOp silently folds the rest of the op in hand, so that a listing is of a state that the
// server had. One op can have several records, and the feed's writer may commit between them.
func (s *sender) finishOp(ctx context.Context) error {
	began := time.Now()
	for s.fold.lastKind == event.KindChange {
		written := s.route.feed.writerStatus() // before the feed is read, which then holds that much
		opHasEnded, err := s.foldRestOfOp(ctx)
		if err != nil || opHasEnded || time.Since(began) >= s.patienceWith(written) {
			return err
		}
		s.report(fmt.Sprintf("it is waiting for the rest of op %d to reach the feed", s.fold.Op()))
		delay.Sleep(ctx, restPoll, nil)
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

// foldRestOfOp takes what the feed holds of it now. The op has ended if something else follows.
func (s *sender) foldRestOfOp(ctx context.Context) (opHasEnded bool, err error) {
	_, end, err := s.route.feed.span(ctx)
	from := s.fold.at.Offset + 1
	if err != nil || from >= end {
		return false, err
	}
	next, err := s.replay(ctx, s.fold, from, end, s.fold.opEndsBefore)
	return next.ID != "", err
}

// patienceWith returns how long to wait for more of the fold's op. No record says that it is the last, so only the writer can know.
func (s *sender) patienceWith(written connector.Status) time.Duration {
	isUnwritten := written.Op < s.fold.Op()
	isUnread := written.Epoch == s.fold.epoch && written.Seq > s.fold.lastSeq
	switch {
	case written.LogID != s.fold.LogID(): // the writer is in another process, or has yet to reach the feed
		return blindPatience
	case isUnwritten, isUnread:
		return delivery.LeasesBeforeLettingGo * s.route.cfg.Lease // a standby may have to finish the op
	}
	return 0
}

// opEndsBefore reports whether e is neither the next record of the fold's op, nor an event that the fold ignores.
func (f *locatedFold) opEndsBefore(e *feed.Stored) bool {
	if isHole(e) {
		return e.Source == f.source
	}
	if f.place(e).Ignored() {
		return false
	}
	sharesOp := e.Kind() == event.KindChange && e.LogID == f.LogID() && e.Op() == f.Op()
	return !sharesOp || !f.isContinuedBy(e)
}
