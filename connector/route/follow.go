package route

import (
	"context"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
)

const (
	// mendSearchInterval is how often a route in a loss looks for the snapshot that mends it.
	mendSearchInterval = 2 * time.Second
	// backlogTail is how many of the feed's last offsets may hold no event. If more do, the next tick sends what waits.
	backlogTail = 1000
)

// follow delivers the feed from the fold on, until it fails.
func (s *sender) follow(ctx context.Context) error {
	from, end, err := s.rejoin(ctx)
	if err != nil {
		return err
	}
	s.report(s.awaitedMend())
	lastTick := s.route.feed.now()
	return s.route.feed.read(ctx, from, connector.Follow, reading{
		take: func(e *feed.Stored) error {
			s.feedWorks()
			if err := s.checkNotOvertaken(ctx, e); err != nil {
				return err
			}
			return s.deliver(ctx, e, 0)
		},
		pause: func(offset int64) {
			if offset >= end-backlogTail { // a backlog goes in full batches
				s.out.Send()
			}
		},
		tick: func(idle bool) {
			s.feedWorks()
			if idle {
				s.asOf = s.route.feed.vouchedFor(lastTick, s.fold.Time())
			}
			lastTick = s.route.feed.now()
			s.report(s.awaitedMend())
			s.seekMend(ctx)
		},
	})
}

// checkNotOvertaken tells a hole from retention that has overtaken the route, which a broker need not report.
func (s *sender) checkNotOvertaken(ctx context.Context, next *feed.Stored) error {
	if s.fold.isContinuedBy(next) {
		return nil
	}
	held, err := s.route.feed.holds(ctx, s.fold.at)
	if err == nil && !held {
		return s.awaitPlace(ctx, s.fold.at)
	}
	return err
}

// rejoin returns the offset from which the feed goes on after the fold, and its
// end. That can be in a new topic or stream, which has continued the one that was deleted.
func (s *sender) rejoin(ctx context.Context) (from, end int64, err error) {
	first, end, err := s.route.feed.span(ctx)
	if err != nil {
		return 0, 0, err
	}
	at := s.fold.at
	if held, err := s.route.feed.holds(ctx, at); held || err != nil {
		return at.Offset + 1, end, err
	}
	oldest, err := s.route.feed.first(ctx, first, end)
	switch hasEvents := oldest.ID != ""; {
	case err != nil:
		return 0, 0, err
	case hasEvents && s.fold.isContinuedBy(&oldest):
		return oldest.Offset, end, nil
	case hasEvents:
		return at.Offset + 1, end, s.awaitPlace(ctx, at)
	case end > at.Offset:
		return at.Offset + 1, end, nil // all has aged out, and the next event shows whether any was new
	}
	return 0, 0, errNoFeed
}

// awaitedMend says why the route is not ready, if that is because of a loss.
func (s *sender) awaitedMend() string {
	gap := s.fold.Gap()
	if gap == nil {
		return ""
	}
	// The feed's writer knows of the other losses, and takes their snapshots unasked.
	mayGoUnmended := gap.Reason == entity.FeedGap || gap.Reason == event.Initial || gap.Reason == event.Reset
	if !mayGoUnmended && !s.fold.Withholds() {
		return ""
	}
	return gap.Summary + ", so it awaits a snapshot: " + howToGetASnapshot
}

// seekMend asks for a snapshot if the route is in a loss, and the feed holds none that it has yet to read.
func (s *sender) seekMend(ctx context.Context) {
	if s.fold.Gap() == nil || time.Since(s.mendSoughtAt) < mendSearchInterval {
		return
	}
	s.mendSoughtAt = time.Now()
	s.route.feed.askForMend(ctx, s.route.cfg.Source, s.fold.mendsAfter())
}
