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

// restPoll is how often a route looks for the rest of an op.
const restPoll = 100 * time.Millisecond

// awaitRestOfOp returns the records of the fold's op that it has yet to take.
// One op can have several, and the feed's writer may commit between them.
func (s *sender) awaitRestOfOp(ctx context.Context) ([]feed.Stored, error) {
	sendsSynced := !s.progress.Route.Latest
	if !sendsSynced || s.fold.lastKind != event.KindChange {
		return nil, nil
	}
	began := time.Now()
	for ctx.Err() == nil {
		patience := s.patienceWith(s.route.feed.writerStatus()) // before the feed is read, which then holds that much
		rest, opHasEnded, err := s.readRestOfOp(ctx)
		if err != nil || opHasEnded || time.Since(began) >= patience {
			return rest, err
		}
		s.report(fmt.Sprintf("it is waiting for the rest of op %d to reach the feed", s.fold.Op()))
		delay.Sleep(ctx, restPoll, nil)
	}
	return nil, ctx.Err()
}

// patienceWith returns how long to wait for more of the fold's op. No record says that it is the last, so only the writer can know.
func (s *sender) patienceWith(writer connector.Status) time.Duration {
	switch {
	case writer.LogID != s.fold.LogID(): // it is in another process, or has yet to reach the feed
		return restPoll
	case writer.Op < s.fold.Op(): // a standby may have to finish the op
		return delivery.LeasesBeforeLettingGo * s.route.cfg.Lease
	}
	return 0
}

// readRestOfOp reads what the feed holds of it now. The op has ended if something else follows.
func (s *sender) readRestOfOp(ctx context.Context) (rest []feed.Stored, opHasEnded bool, err error) {
	_, end, err := s.route.feed.span(ctx)
	from := s.fold.at.Offset + 1
	if err != nil || from >= end {
		return nil, false, err
	}
	err = s.route.feed.read(ctx, from, end, reading{
		take: func(e *feed.Stored) error {
			switch {
			case s.fold.passesOver(e):
				return nil
			case s.fold.sharesOpWith(e, len(rest)):
				rest = append(rest, *e)
				return nil
			}
			opHasEnded = true
			return errEnough
		},
		pause: func(int64) {},
		tick:  func(bool) {},
	})
	return rest, opHasEnded, err
}

// passesOver reports whether e would have no effect on the fold.
func (f *locatedFold) passesOver(e *feed.Stored) bool {
	return !isHole(e) && f.place(e).Ignored()
}

// sharesOpWith reports whether e is a known record of the fold's op, with just so many events between them.
func (f *locatedFold) sharesOpWith(e *feed.Stored, between int) bool {
	followsOn := e.Epoch == f.epoch && e.Seq == f.lastSeq+uint64(between)+1
	isKnownRecord := !isHole(e) && e.Kind() == event.KindChange && e.Subject != ""
	return followsOn && isKnownRecord && e.Op() == f.Op()
}
