package route

import (
	"context"
	"time"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/feed"
)

// awaitPlace is for a place that a reading did not find. It returns nil once the feed holds it, or [errPlaceLost].
//
// A broker that is cut off from its cluster shows a feed that merely ends too early.
// To start afresh there would send events again, so only a newer event proves the place lost.
func (s *sender) awaitPlace(ctx context.Context, place progress.Location) error {
	first, end, err := s.route.feed.span(ctx)
	if err != nil {
		return err
	}
	if end > place.Offset {
		held, err := s.route.feed.holds(ctx, place)
		if err == nil && !held {
			return errPlaceLost
		}
		return err
	}

	reached := time.UnixMicro(s.progress.Route.Time)
	return s.route.feed.read(ctx, max(first, end-backlogTail), connector.Follow, reading{
		take: func(e *feed.Stored) error {
			isNewer := e.Source == s.route.cfg.Source && e.Time.Truncate(time.Microsecond).After(reached)
			switch {
			case locationOf(e) == place:
				return errEnough
			case isNewer, e.Offset >= place.Offset:
				return errPlaceLost
			}
			return nil
		},
		pause: func(int64) {},
		tick: func(bool) {
			s.feedWorks()
			s.report("the feed ends before the route's place, so it waits for the broker to catch up, or for the feed's writer to go on")
		},
	})
}
