package route

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v4"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/entity"
	"iggybridge/connector/feed"
	"iggybridge/connector/internal/delivery"
	"iggybridge/internal/base/delay"
)

// snapshotPoll is how often a route that waits for its first snapshot looks for one.
const snapshotPoll = 200 * time.Millisecond

// howToGetASnapshot ends the status of a route that waits for one.
const howToGetASnapshot = "the bridge that writes the feed takes one if it has this route, or on POST /rebuild"

var (
	errPlaceLost = errors.New("the feed no longer holds the route's place")
	errNoFeed    = errors.New("the feed's topic or stream is missing, or was made anew and is still empty")
)

// A sender turns the feed into a route's steps, for one term. Its progress runs
// ahead of the destination, and is thrown away if the term ends.
type sender struct {
	route    *producer
	log      *slog.Logger
	progress progress.Progress
	out      *delivery.Queue
	// asOf is when the feed last had nothing that the route has not taken up.
	asOf time.Time

	// fold is nil until the feed has been read up to the route's place.
	fold *locatedFold
	// began is when the term did, and headAtStart Iggy's newest op then, if this process knows that.
	began       time.Time
	headAtStart uint64
	// hasWaited means that the feed had no snapshot when the route began.
	hasWaited bool
	// hasInherited means that [Config.Earlier] has been asked.
	hasInherited bool
	lastTaken    lastTaken
	// groupsFit means that the feed has been seen to carry what the route needs.
	groupsFit bool
	// brokenSnapshot is the offset of the last one from which the broker has lost events, if any.
	brokenSnapshot *int64
	// failingSince is zero while the feed can be read.
	failingSince time.Time

	whereLoggedAt time.Time
	mendSoughtAt  time.Time
	// These are reused from one event to the next.
	batch  batch
	buffer []byte
}

func (s *sender) run(ctx context.Context) error {
	retry := delay.NewBackoff()
	for ctx.Err() == nil {
		err := s.act(ctx)
		s.out.Send()
		if ctx.Err() != nil {
			break
		}
		if err := s.recoverFrom(ctx, err, retry); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// act does the next thing that the progress calls for.
func (s *sender) act(ctx context.Context) error {
	if err := s.checkGroups(ctx); err != nil {
		s.report(err.Error())
		delay.Sleep(ctx, groupsPoll, nil)
		return nil
	}
	switch at := s.progress.Route; {
	case !at.Placed():
		return s.start(ctx)
	case s.fold == nil:
		return s.resume(ctx)
	case owesListing(at):
		return s.list(ctx)
	}
	return s.follow(ctx)
}

// recoverFrom takes the outcome of an act. It returns an error only to leave the route to a standby.
func (s *sender) recoverFrom(ctx context.Context, err error, retry backoff.BackOff) error {
	switch {
	case errors.Is(err, errPlaceLost):
		s.giveUpPlace()
	case errors.Is(err, feed.ErrNone):
		s.feedWorks()
		s.report(s.awaitedSnapshot())
		delay.Sleep(ctx, snapshotPoll, nil)
	case err != nil:
		return s.feedFails(ctx, err, retry)
	}
	retry.Reset()
	return nil
}

// awaitedSnapshot says why a route has yet to start.
func (s *sender) awaitedSnapshot() string {
	wanted := fmt.Sprintf("of the source %q", s.route.cfg.Source)
	if s.route.feed.Keys != nil {
		wanted += " that is signed by a key of BRIDGE_TRUSTED_KEYS_FILE"
	}
	return "it is waiting for a snapshot, since the feed holds none " + wanted + ": " + howToGetASnapshot
}

func (s *sender) giveUpPlace() {
	at := &s.progress.Route
	s.log.Warn("starting afresh, since "+errPlaceLost.Error(), "op", at.Op)
	s.fold = nil
	s.lastTaken = lastTaken{id: at.At.ID, partial: at.Partial}
	at.Base, at.At = progress.Location{}, progress.Location{}
	s.route.oweResync(&s.progress, entity.FeedExpired)
}

func (s *sender) feedFails(ctx context.Context, err error, retry backoff.BackOff) error {
	standbyFailsToo := errors.Is(err, errNoFeed)
	if s.failingSince.IsZero() || standbyFailsToo {
		s.failingSince = time.Now()
	}
	err = fmt.Errorf("cannot read the feed: %w", err)
	s.route.monitor.Failed(connector.CauseFeed, err)
	if time.Since(s.failingSince) > delivery.LeasesBeforeLettingGo*s.route.cfg.Lease {
		return err
	}
	delay.Sleep(ctx, retry.NextBackOff(), nil)
	return nil
}

func (s *sender) feedWorks() {
	if !s.failingSince.IsZero() {
		s.failingSince = time.Time{}
		s.route.monitor.Recovered(connector.CauseFeed)
	}
}

// save queues the progress alone.
func (s *sender) save() { s.out.Put(delivery.Step{After: s.progress, AsOf: s.asOf}) }

// report shows in the status what the route does instead of delivering, if anything.
func (s *sender) report(notReady string) {
	s.route.setNotReady(notReady)
	s.save()
	s.out.Send()
}

// noteFolded notes that all up to the fold is done.
func (s *sender) noteFolded() {
	at := &s.progress.Route
	at.Base, at.At = s.fold.storedBase(), s.fold.at
	at.Partial, at.Done = false, 0
	at.LogID, at.Op = s.fold.LogID(), s.fold.Op()
	at.Time = max(s.fold.Time().UnixMicro(), 1) // zero means that the route has not started
}
