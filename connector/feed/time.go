package feed

import (
	"context"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/event"
)

// maxSkew is how far Iggy's clock is taken to run ahead of the bridge's at most.
// It ends the search for a change through a feed that has been idle for long.
const maxSkew = time.Hour

// AtTime returns the last snapshot that shows the server as it was at or before
// t. It was sent by then, or is followed by a change from then, and it holds
// the effect of no change that Iggy dates after t.
//
// If a clock was set back across t, the feed passes t twice, and either passage may be found.
func AtTime(ctx context.Context, feed connector.FeedReader, t time.Time) (Snapshot, error) {
	return searchTrusted(ctx, feed, func(f *finder) (Snapshot, error) { return f.atTime(ctx, t) })
}

func (f *finder) atTime(ctx context.Context, t time.Time) (Snapshot, error) {
	search := timeSearch{finder: f, at: t}
	cut, err := search.cutAfterLaterChange(ctx)
	for err == nil && cut > f.floor {
		cut, err = search.walkBack(ctx, cut)
	}
	if err != nil {
		return Snapshot{}, err
	}
	return search.choose(ctx)
}

// A timeSearch gathers the snapshots between the last change up to a time and the first change after it.
type timeSearch struct {
	finder *finder
	at     time.Time
	// candidates are newest first.
	candidates []candidate
}

type candidate struct {
	Snapshot
	run run
}

func (s *timeSearch) isLater(e Stored) bool { return e.Time.After(s.at) }

func (s *timeSearch) isLaterChange(e Stored) bool {
	return e.Kind() == event.KindChange && s.isLater(e)
}

// maxGuesses is how often a search looks for a later change, before it settles for the end of the feed.
const maxGuesses = 8

// cutAfterLaterChange returns a cut just behind a change after the time, or else the feed's end.
// A later marker would not do, since the changes that follow one can be older than it.
func (s *timeSearch) cutAfterLaterChange(ctx context.Context) (int64, error) {
	f := s.finder
	guess, err := f.bisect(ctx, f.floor, f.end, s.isLater)
	for range maxGuesses {
		if err != nil || !guess.exists() {
			break
		}
		if s.isLaterChange(guess) {
			endsLater := func(r run) bool { return s.isLaterChange(r.last) }
			return f.confirmedCut(ctx, guess.Offset+1, f.end, endsLater)
		}
		isNext := s.isLater
		if guess.Kind() != event.KindChange {
			idle := guess
			isNext = func(e Stored) bool { return !e.isAtOpOf(idle) }
		}
		guess, err = f.bisect(ctx, guess.Offset+1, f.end, isNext)
	}
	return f.end, err
}

// walkBack gathers candidates before a cut. It returns the cut from which to go on, or the floor when it has them all.
func (s *timeSearch) walkBack(ctx context.Context, cut int64) (int64, error) {
	f := s.finder
	idleRuns := 0
	for r, err := range f.runs(ctx, cut) {
		if err != nil {
			return 0, err
		}
		snapshot, found, err := r.base(ctx, f)
		if err != nil {
			return 0, err
		}
		r.last, err = r.lastCounted(ctx, f)
		if err != nil {
			return 0, err
		}
		if s.isLaterChange(r.last) {
			s.candidates = nil // the snapshots after it have its effect
		}
		if !found {
			continue
		}
		s.candidates = append(s.candidates, candidate{snapshot, r})
		hasChanges := r.last.Kind() == event.KindChange
		isEarlyEnough := hasChanges && !s.isLater(r.last) || s.at.Sub(snapshot.Time) > maxSkew
		if isEarlyEnough {
			break
		}

		if !hasChanges {
			idleRuns++
		}
		if idleRuns < trustedChain { // so many have been read anyway
			continue
		}
		idleRuns = 0
		next, err := f.leapBack(ctx, r.first.Offset, s.overIdleRuns(r.first))
		if err != nil || next < r.first.Offset {
			return next, err
		}
	}
	return f.floor, nil
}

// overIdleRuns passes the snapshots before a marker that add nothing to it: they
// are of the same op, so no change lies among them, and on the same side of the time.
func (s *timeSearch) overIdleRuns(marker Stored) leap {
	addsNothing := func(e Stored) bool { return e.isAtOpOf(marker) && s.isLater(e) == s.isLater(marker) }
	return leap{
		isPast:   func(e Stored) bool { return e.Kind() != event.KindChange && addsNothing(e) },
		confirms: func(r run) bool { return r.first.Kind() == event.KindStarted && addsNothing(r.first) },
	}
}

func (s *timeSearch) choose(ctx context.Context) (Snapshot, error) {
	for _, c := range s.candidates {
		if !c.Time.After(s.at) {
			return c.Snapshot, nil
		}
		first, err := c.run.firstChange(ctx, s.finder)
		if err != nil {
			return Snapshot{}, err
		}
		if first.exists() && !s.isLater(first) {
			return c.Snapshot, nil
		}
	}
	return Snapshot{}, ErrNone
}

func (s Stored) isAtOpOf(other Stored) bool { return s.LogID == other.LogID && s.Op() == other.Op() }
