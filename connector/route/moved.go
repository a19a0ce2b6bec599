package route

import (
	"context"

	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
)

// A lastTaken is the feed event that a route had in hand when it lost its place.
// A change has the same id in every feed.
type lastTaken struct {
	id      string
	partial bool
}

// inherit goes on from [Config.Earlier], if the route has never started with this checkpoint.
func (s *sender) inherit(ctx context.Context) {
	at := &s.progress.Route
	seemsNew := at.Time == 0 && at.Resync == ""
	if !seemsNew || s.hasInherited || s.route.cfg.Earlier == nil {
		return
	}
	s.hasInherited = true
	earlier, mayHaveRun := s.route.cfg.Earlier(ctx)
	if !mayHaveRun || ctx.Err() != nil {
		return
	}
	s.log.Warn("the route has no checkpoint here, but may have read another feed: sending a gap", "op", earlier.Op)
	at.LogID = earlier.LogID
	at.Op = earlier.Op
	at.Time = earlier.Time
	at.Latest = earlier.Latest
	at.Resync = entity.FeedExpired
	s.lastTaken = lastTaken{id: earlier.At.ID, partial: earlier.Partial}
}

// orUnsent widens a test of a feed's events, which it must be given in order, to all that
// follows a lost place. Its time is not enough: that may be a heartbeat's, by another clock than Iggy's.
func (s *sender) orUnsent(includes func(*feed.Stored) bool) func(*feed.Stored) bool {
	at := s.progress.Route
	passedPlace := false
	return func(e *feed.Stored) bool {
		if e.Kind() != event.KindChange {
			return includes(e)
		}
		if e.ID == s.lastTaken.id {
			passedPlace = true
			return s.lastTaken.partial && !s.route.cfg.ExactlyOnce
		}
		hasLaterOp := e.LogID == at.LogID && e.Op() > at.Op
		return passedPlace || hasLaterOp || includes(e)
	}
}
