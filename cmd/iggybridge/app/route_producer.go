package app

import (
	"context"
	"errors"
	"io"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/feed"
	"iggybridge/connector/route"
	"iggybridge/internal/inspect"
)

// A routeProducer feeds a sink with entity events, which it folds from the feed.
type routeProducer struct {
	setup  *setup
	output *output
	config route.Config
	feed   *route.Feed
	// from names the sink that holds the feed.
	from string
}

func (p *routeProducer) newWorker(b *bridge, dest connector.Destination) (worker, error) {
	// Sinks come before routes, so the feed has its worker if this bridge writes it.
	if writer, ok := b.workerOf(p.from).(route.Writer); ok {
		p.feed.Writer = writer
	}
	return route.New(p.feed, dest, p.config), nil
}

func (p *routeProducer) verify(ctx context.Context, scan inspect.Scan, server connector.Source, out io.Writer) (int, error) {
	scope := p.config.Scope
	published := p.setup.config.Pipeline.Groups.WithParents()
	if scope.Groups.Has(published) {
		scope.Groups &= published
	}
	target := inspect.Route{Scan: scan, Scope: scope, Filtered: p.config.Where != nil, Checkpoint: p.output.readCheckpoint}
	return inspect.VerifyRoute(ctx, target, server, out)
}

func (p *routeProducer) tail(ctx context.Context, scan inspect.Scan, out io.Writer) error {
	return inspect.TailRoute(ctx, scan, out)
}

func (p *routeProducer) check(ctx context.Context, c *checklist, passed bool) bool {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if keeper := p.output.keeper; keeper != nil {
		const keepsCheckpoint = true
		keeper.Check(ctx, keepsCheckpoint, func(what string, err error) {
			passed = passed && err == nil
			c.report(p.output.name+": "+what, err)
		})
	}

	what := p.output.name + ": read the feed"
	err := p.tryFeed(ctx)
	if errors.Is(err, feed.ErrNone) {
		what += ", which has yet to hold a snapshot"
		err = nil
	}
	c.report(what, err)
	return passed
}

// A readChecker can tell which permission to read it lacks.
type readChecker interface {
	CheckRead(context.Context) error
}

func (p *routeProducer) tryFeed(ctx context.Context) error {
	if checker, ok := p.feed.Reader.(readChecker); ok {
		if err := checker.CheckRead(ctx); err != nil {
			return err
		}
	}
	newest, err := feed.Newest(ctx, feed.OfSource(p.feed.Reader, p.config.Source))
	if err != nil {
		return err
	}
	return p.config.CheckSnapshot(newest)
}

func (p *routeProducer) vetCheckpoint(_ context.Context, _ *checklist, saved checkpoint.Checkpoint) error {
	owner := checkpoint.Owner{Source: p.config.Source, Route: true}
	return owner.Check(saved)
}

// afterReset leaves word of the reset, so that the route's consumers get a gap.
// An audited sink needs none: its own events show that a checkpoint is missing.
func (p *routeProducer) afterReset(ctx context.Context) error {
	o := p.output
	if o.isAudited() {
		return nil
	}
	note := p.config.AfterReset()
	switch {
	case o.usesFile():
		return saveInFile(o, note)
	case o.keeper != nil:
		return saveInBroker(ctx, o.keeper, note)
	}
	return saveInBroker(ctx, o.broker, note)
}

func saveInFile(o *output, next checkpoint.Checkpoint) error {
	folder, err := checkpoint.OpenFolder(o.folder)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.File(o.name).Save(next)
}

func saveInBroker(ctx context.Context, dest connector.Destination, next checkpoint.Checkpoint) error {
	if _, err := dest.Look(ctx); err != nil {
		return err
	}
	if _, err := dest.Acquire(ctx); err != nil {
		return err
	}
	return dest.Commit(ctx, nil, next)
}
