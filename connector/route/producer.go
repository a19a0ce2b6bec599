package route

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/connector/internal/delivery"
	"iggybridge/internal/base/delay"
)

// A producer is a route as the engine sees it. It holds what outlasts a term.
type producer struct {
	cfg     Config
	feed    *Feed
	monitor *delivery.Monitor

	// notReady says what the route does instead of delivering, if anything.
	notReady atomic.Pointer[string]
	// holderLacksBase means that the last checkpoint was of a route that has no snapshot to start from.
	holderLacksBase bool
	hasReachedFeed  bool
}

func (p *producer) setNotReady(reason string) { p.notReady.Store(&reason) }

// Probe implements [delivery.Producer].
func (p *producer) Probe(ctx context.Context) error {
	p.setNotReady("") // what the last term said no longer holds
	err := p.tryFeed(ctx)
	switch {
	case err == nil:
		p.hasReachedFeed = true
		p.monitor.Recovered(connector.CauseFeed)
	case errors.Is(err, connector.ErrRefused) && !p.hasReachedFeed:
		return connector.Stop("cannot read the feed: %w", err)
	case ctx.Err() == nil:
		p.monitor.Failed(connector.CauseFeed, err)
	}
	return err
}

func (p *producer) tryFeed(ctx context.Context) error {
	_, _, err := p.feed.Reader.Offsets(ctx)
	if err != nil || !p.holderLacksBase {
		return err
	}
	// The holder may be waiting for a snapshot that only this bridge can take.
	_, err = p.feed.find(ctx, p.cfg.Source, feed.Newest)
	if errors.Is(err, feed.ErrNone) {
		return nil
	}
	return err
}

// Watch implements [delivery.Watcher].
func (p *producer) Watch(found checkpoint.Checkpoint, _ delivery.Liveness) error {
	p.holderLacksBase = found.Exists() && !found.Route.Placed()
	return nil
}

// Begin implements [delivery.Producer].
func (p *producer) Begin(_ context.Context, t delivery.Takeover) (progress.Progress, error) {
	from, resync := afterTakeover(t)
	at, selection := &from.Route, p.cfg.selection()
	if t.Checkpoint.Unproven {
		at.Latest = p.cfg.Start.Latest // or else a forger could keep the state from being sent
	}
	hasStarted := at.Time != 0
	selectsOther := at.Streams != selection.Streams || at.Groups != selection.Groups
	if resync == "" && hasStarted && selectsOther {
		resync = entity.FilterChanged
	}
	if at.Where != p.cfg.Where.Fingerprint() {
		p.giveUpUnsavedSeqs(&from)
	}
	at.Streams, at.Groups = selection.Streams, selection.Groups
	at.Where = p.cfg.Where.Fingerprint()
	if resync != "" {
		p.oweResync(&from, resync)
	}
	from.Feed.Open()
	p.setNotReady("it is finding its place in the feed")
	return from, nil
}

// afterTakeover returns the progress to go on from, and why consumers must start afresh, if they must.
func afterTakeover(t delivery.Takeover) (from progress.Progress, resync event.Reason) {
	from = t.Checkpoint.Progress
	switch {
	case t.RolledBack():
		from = t.Remembered.Progress
		resync = event.DestinationLost
	case t.Checkpoint.Unproven:
		from.Feed = progress.Feed{}
		resync = event.DestinationLost
	case t.Lost && t.Checkpoint.Exists():
		resync = event.DestinationLost
	case t.Lost:
		resync = entity.CheckpointReset
	default:
		return from, ""
	}
	from.Feed.Closed = true
	return from, resync
}

// giveUpUnsavedSeqs ends the epoch if events may have gone out after the
// checkpoint. They will not come again, so their seqs must not.
func (p *producer) giveUpUnsavedSeqs(from *progress.Progress) {
	if !p.cfg.ExactlyOnce {
		from.Feed.Closed = true
	}
}

// oweResync makes the route tell its consumers to start afresh.
func (p *producer) oweResync(from *progress.Progress, reason event.Reason) {
	at := &from.Route
	at.Resync = reason
	at.Listing = ""
	at.Partial, at.Done = false, 0
	p.giveUpUnsavedSeqs(from)
	from.Feed.Open()
}

// Produce implements [delivery.Producer].
func (p *producer) Produce(ctx context.Context, from progress.Progress, out *delivery.Queue) error {
	mayHavePosted := from.Route.Time != 0
	if mayHavePosted && p.cfg.Pace > 0 {
		delay.Sleep(ctx, p.cfg.Pace, nil)
	}
	s := &sender{route: p, log: p.cfg.Logger, progress: from, out: out, began: time.Now()}
	return s.run(ctx)
}

// Describe implements [delivery.Producer].
func (p *producer) Describe(committed progress.Progress) delivery.Standing {
	at, notReady := committed.Route, *p.notReady.Load()
	if notReady == "" && (!at.Placed() || owesListing(at)) {
		notReady = "it is sending the state with which it begins"
	}
	return delivery.Standing{LogID: at.LogID, Op: at.Op, NotReadyReason: notReady}
}

func owesListing(at progress.Route) bool { return at.Listing != "" || at.Resync != "" }
