package follow

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/internal/delivery"
	"iggybridge/internal/base/delay"
)

// errPastUntil ends a one-off job.
var errPastUntil = errors.New("past the time bound")

// A publisher follows the log for one term.
type publisher struct {
	// follower has what outlasts the term. cfg and monitor are its own.
	follower *Follower
	cfg      *Config
	monitor  *delivery.Monitor

	// machine runs ahead of the destination's progress, and is thrown away when the term ends.
	machine machine
	out     *delivery.Queue
	render  renderer
	health  *sourceHealth

	// asOf is when the server last had nothing more.
	asOf time.Time
	// askedAt is when the last page was asked for.
	askedAt time.Time
	// notedAt is when the end of a page was last queued.
	notedAt time.Time

	listing *listing // nil unless a snapshot is being taken
	// lastListingExpired makes the next listing leave out the activity groups.
	lastListingExpired bool
	rebuildRetry       backoff.BackOff
	rebuildAfter       time.Time // a rebuild that failed waits until then
}

// Produce implements [delivery.Producer]. It follows the log, and rebuilds whenever a rebuild is owed.
func (f *Follower) Produce(ctx context.Context, from progress.Progress, out *delivery.Queue) error {
	p := &publisher{
		follower:     f,
		cfg:          &f.cfg,
		monitor:      f.monitor,
		machine:      machine{from},
		out:          out,
		health:       &sourceHealth{monitor: f.monitor, limit: f.cfg.OutageLimit},
		rebuildRetry: delay.NewBackoff(),
	}
	if f.writesKeys() {
		p.render = &keyRenderer{publisher: p}
	} else {
		p.render = &eventRenderer{publisher: p}
	}
	return p.run(ctx)
}

func (p *publisher) run(ctx context.Context) error {
	defer p.dropListing()
	p.holdOffInterruptedSnapshots()
	retry := delay.NewBackoff()
	for {
		err := p.act(ctx)
		p.out.Send()
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, errPastUntil) && p.machine.Rebuild.Lost != 0:
			p.machine.skipToSnapshot() // even a one-off job must tell of a loss before it ends
		case errors.Is(err, errPastUntil):
			return nil
		case errors.Is(err, errUnanswered):
			delay.Sleep(ctx, retry.NextBackOff(), p.follower.wake)
		case err != nil:
			return err
		default:
			retry.Reset()
		}
	}
}

// act does the next thing that the state calls for.
func (p *publisher) act(ctx context.Context) error {
	if err := p.noteReasonsToRebuild(ctx); err != nil {
		return err
	}
	switch state := p.machine.state(); {
	case state == unplaced:
		return p.start(ctx)
	case state == early:
		return p.readEarly(ctx)
	case p.rescueLeadsToKept():
		return p.rescueUpToKept(ctx)
	case p.listing != nil && p.listing.ended():
		return p.finishRebuild(ctx)
	case p.rebuildCanBegin():
		p.beginRebuild(ctx)
		return nil
	case state == awaitingSnapshot:
		p.awaitListing(ctx)
		return nil
	default:
		return p.follow(ctx)
	}
}

// put queues a message after which the present progress holds.
func (p *publisher) put(m connector.Message) { p.putChange(m, time.Time{}) }

// putChange is put for what a record of time t gives.
func (p *publisher) putChange(m connector.Message, t time.Time) {
	p.out.Put(delivery.Step{Message: m, Time: t, After: p.machine.Progress, AsOf: p.asOf})
}

// save queues the present progress alone.
func (p *publisher) save() { p.put(connector.Message{}) }
