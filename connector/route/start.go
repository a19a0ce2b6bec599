package route

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
)

// start gives a place in the feed to a route that has none.
func (s *sender) start(ctx context.Context) error {
	written := s.route.feed.writerStatus() // before the feed is read, which then holds that much
	if s.headAtStart == 0 {
		s.headAtStart = written.HeadOp
	}
	s.inherit(ctx)
	start := s.chooseStart()
	base, err := s.route.feed.find(ctx, s.route.cfg.Source, s.searchFor(start))
	if errors.Is(err, feed.ErrNone) && !s.hasWaited {
		s.hasWaited = true
		s.log.Info("waiting for a snapshot, since the feed holds none")
	}
	if err != nil {
		return err
	}
	includes := start.includes
	if lostItsPlace := s.progress.Route.Time != 0; lostItsPlace {
		includes = s.orUnsent(includes)
	}
	if base.AtOp1 && s.startsAtPresent() {
		// Such a feed is still filling with old changes when the bridge first starts.
		if written.Op < s.headAtStart {
			return feed.ErrNone
		}
		includes = s.isNews
	}
	_, end, err := s.route.feed.Reader.Offsets(ctx)
	if err != nil {
		return err
	}
	fold := s.newFold()
	next, err := s.replay(ctx, fold, base.Offset, end, func(e *feed.Stored) bool {
		canBeSent := (fold.HasBase() || e.BeginsLog()) && !fold.place(e).Ignored()
		return canBeSent && includes(e)
	})
	if err != nil {
		return err
	}
	startsAtOp1 := !fold.HasBase() && next.BeginsLog()
	if !fold.HasBase() && !startsAtOp1 {
		s.brokenSnapshot = &base.Offset
		return feed.ErrNone
	}

	at := &s.progress.Route
	at.Latest = start.Latest
	if at.Resync == entity.FeedExpired && base.Reason == event.DestinationLost {
		at.Resync = event.DestinationLost
	}
	s.fold = fold
	s.brokenSnapshot = nil
	s.log.Info("starting", "op", fold.Op(), "state_of", fold.Time())
	if startsAtOp1 {
		return s.startAtOp1(ctx, &next)
	}
	return s.beginListing(ctx)
}

// chooseStart goes by the settings, unless the route has lost its place: it then starts as close after that as the feed allows.
func (s *sender) chooseStart() Start {
	if at := s.progress.Route; at.Time != 0 {
		return Start{Latest: at.Latest, Since: time.UnixMicro(at.Time + 1)}
	}
	start := s.route.cfg.Start
	if s.hasWaited && start.Since.IsZero() {
		start.Earliest = true // what happens after the awaited snapshot is news
	}
	return start
}

func (s *sender) startsAtPresent() bool {
	start := s.route.cfg.Start
	return s.progress.Route.Time == 0 && !start.Earliest && start.Since.IsZero()
}

// isNews reports whether e is a change that was made after the route had begun.
func (s *sender) isNews(e *feed.Stored) bool {
	if e.Kind() != event.KindChange {
		return false
	}
	if s.headAtStart == 0 {
		return e.Time.After(s.began)
	}
	return e.Op() > s.headAtStart
}

// includes reports whether a route with this start sends what e gives.
func (s Start) includes(e *feed.Stored) bool {
	if s.Earliest {
		return true
	}
	return !s.Since.IsZero() && !e.Time.Before(s.Since) && e.Kind() != event.KindHeartbeat
}

func (s *sender) searchFor(start Start) search {
	return func(ctx context.Context, reader connector.FeedReader) (feed.Snapshot, error) {
		switch {
		case s.brokenSnapshot != nil:
			return feed.After(ctx, reader, *s.brokenSnapshot)
		case start.Earliest:
			return feed.Oldest(ctx, reader)
		case start.Since.IsZero():
			return feed.Newest(ctx, reader)
		}
		found, err := feed.AtTime(ctx, reader, start.Since.Add(-time.Nanosecond))
		if errors.Is(err, feed.ErrNone) {
			return feed.Oldest(ctx, reader)
		}
		return found, err
	}
}

// startAtOp1 takes the feed's first event in hand. There is no state to list before it.
func (s *sender) startAtOp1(ctx context.Context, first *feed.Stored) error {
	at := &s.progress.Route
	at.Base = marked(locationOf(first))
	at.At = locationOf(first)
	at.Partial = true
	if at.Resync != "" {
		gap := entity.NewGap(at.Resync, s.route.cfg.Scope.Carried())
		gap.Resync = true
		at.Resync = ""
		b := s.newBatch(ctx, 0)
		b.send(&entity.Event{ID: rand.Text(), Time: first.Time, LogID: first.LogID, Gap: gap})
		b.end()
	}
	s.route.setNotReady("")
	return s.deliver(ctx, first, 0)
}
