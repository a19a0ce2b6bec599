package route

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/feed"
)

// progressInterval spaces out the log lines of a long replay.
const progressInterval = 2 * time.Second

// resume folds the feed up to the checkpoint, and delivers what is left of the event in hand.
func (s *sender) resume(ctx context.Context) error {
	if _, _, err := s.route.feed.span(ctx); err != nil {
		return err
	}
	at := s.progress.Route
	base, isMarked := unmarked(at.Base)
	fold := s.newFold()
	inHand, err := s.replay(ctx, fold, base.Offset, at.At.Offset+1, func(e *feed.Stored) bool {
		baseIsGone := fold.at.ID == "" && locationOf(e) != base
		return baseIsGone || e.Offset == at.At.Offset
	})
	if err != nil {
		return err
	}
	if feedEndsEarlier := inHand.ID == ""; feedEndsEarlier {
		return s.awaitPlace(ctx, at.At) // and then the route resumes again
	}
	if locationOf(&inHand) != at.At {
		return errPlaceLost
	}

	if !at.Partial {
		_ = fold.apply(&inHand, nil) // with nobody listening there is no error
		if !fold.HasBase() {
			return errPlaceLost // the broker has dropped some of the snapshot
		}
		s.fold = fold
		if !isMarked && (fold.diverged || fold.base != base) {
			s.distrustCheckpoint()
		}
		return nil
	}

	isBaseInHand := inHand.BeginsLog() && at.At == base
	if fold.base != base && !isBaseInHand {
		return errPlaceLost
	}
	s.fold = fold
	if !isMarked && !fold.countsAlike(&inHand) {
		return s.abandonInHand(ctx, &inHand)
	}
	s.route.setNotReady("")
	return s.deliver(ctx, &inHand, at.Done)
}

// distrustCheckpoint is for one that another release left during a loss, so that what consumers hold is not known.
func (s *sender) distrustCheckpoint() {
	at := &s.progress.Route
	s.log.Warn("starting afresh, since another release left the checkpoint during a loss", "op", at.Op)
	s.route.oweResync(&s.progress, cmp.Or(at.Resync, entity.CheckpointReset))
	s.noteFolded()
}

// abandonInHand passes a feed event of which it is not known what was sent. A
// delete's own event is the last, so it was not, and an alert may wait for it.
func (s *sender) abandonInHand(ctx context.Context, e *feed.Stored) error {
	var last *entity.Event
	_ = s.fold.apply(e, func(next *entity.Event) error { // which returns no error
		last = next
		return nil
	})
	s.distrustCheckpoint()
	b := s.newBatch(ctx, 0)
	if isOwnDelete(last) && s.selects(last) {
		if gap := s.fold.Gap(); gap != nil {
			b.send(&entity.Event{ID: last.ID + "-gap", Time: last.Time, LogID: last.LogID, Gap: gap})
		}
		last.ID += "-own" // the other release may have given its number to a child
		b.send(last)
	}
	b.end()
	return ctx.Err()
}

func isOwnDelete(e *entity.Event) bool {
	return e != nil && hasCause(e, entity.CauseRecord) && e.Change.Action == entity.Deleted
}

// replay folds a range silently, and shows its progress. It returns the first event that stop accepts, unfolded.
func (s *sender) replay(ctx context.Context, fold *locatedFold, from, to int64, stop func(*feed.Stored) bool) (next feed.Stored, err error) {
	began := time.Now()
	loggedAt := began
	events := 0
	err = s.route.feed.read(ctx, from, to, reading{
		take: func(e *feed.Stored) error {
			if stop(e) {
				next = *e
				return errEnough
			}
			events++
			return fold.apply(e, nil)
		},
		pause: func(int64) {},
		tick: func(idle bool) {
			if idle {
				return
			}
			s.feedWorks()
			percent := 100 * max(fold.at.Offset-from, 0) / max(to-from, 1)
			s.report(fmt.Sprintf("it is reading the feed up to its place: %d%%", percent))
			if time.Since(loggedAt) >= progressInterval {
				loggedAt = time.Now()
				s.log.Info("resuming", "events_read", events, "percent", percent)
			}
		},
	})
	if took := time.Since(began); err == nil && took > tickInterval {
		s.log.Info("read the feed up to the route's place", "events_read", events, "took", took.Round(time.Millisecond).String())
	}
	return next, err
}
