// Package route sends a selection of entity events to one destination.
//
// A route reads the stored feed rather than Iggy, since only the feed can show
// a past state. It is a [delivery.Producer], so its lease, its batches and its
// exactly-once commits are those of the feed itself.
package route

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/entity"
	"iggybridge/connector/entity/where"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/connector/internal/delivery"
)

// A Start says where a route with no checkpoint begins. The zero value sends the present state first.
type Start struct {
	// Latest sends only what happens from now on.
	Latest bool
	// Earliest begins with the oldest snapshot that the feed holds, or with op 1.
	Earliest bool
	// Since begins with the state just before this time.
	Since time.Time
}

// Config describes one route.
type Config struct {
	// Name labels the route's status.
	Name string
	// Source is that of the feed's events, and of the route's own.
	Source string
	// Instance names this process to the standbys, who wait for a Lease once it falls silent.
	Instance string
	Lease    time.Duration
	Logger   *slog.Logger
	// LargestBatch, if set, raises the bytes of one commit above 1 MiB.
	LargestBatch int

	Scope entity.Scope
	Where *where.Filter
	Start Start
	// Digest is for people to read: it leaves out cascades, and merges all that a snapshot mends into one event.
	Digest bool
	// ExactlyOnce means that the destination stores events and checkpoint together.
	ExactlyOnce bool
}

// A Route keeps one destination up to date with a feed.
type Route struct {
	cfg     Config
	feed    *Feed
	monitor *delivery.Monitor
	holder  *delivery.Holder

	// withheld says what the running term does instead of delivering.
	withheld atomic.Pointer[string]
	// lacksPlace is what the last checkpoint showed between terms.
	lacksPlace  bool
	reachedFeed bool
}

// New does not connect. Routes can share a feed, but not a destination.
func New(feed *Feed, dest connector.Destination, cfg Config) *Route {
	r := &Route{cfg: cfg, feed: feed, monitor: delivery.NewMonitor(cfg.Name, cfg.Logger)}
	feed.routes.Add(1)
	r.holder = delivery.NewHolder(dest, producer{r}, r.monitor, delivery.Config{
		Source: cfg.Source, Instance: cfg.Instance, Lease: cfg.Lease, Logger: cfg.Logger, Route: true, LargestBatch: cfg.LargestBatch,
	})
	r.withhold("")
	return r
}

// Run delivers, or stands by, until ctx ends. It returns an error only for what an operator must look at. Call it once.
func (r *Route) Run(ctx context.Context) error { return r.holder.Run(ctx) }

// Status returns what the route is doing. It is safe to call at any time.
func (r *Route) Status() connector.Status {
	s := r.monitor.Status()
	s.Route, s.HeadOp = true, s.Op
	if r.feed.Writer != nil {
		if feed := r.feed.Writer.Status(); feed.LogID == s.LogID {
			s.HeadOp = max(s.Op, feed.Op)
		}
	}
	return s
}

func (r *Route) withhold(why string) { r.withheld.Store(&why) }

func (r *Route) log() *slog.Logger { return r.cfg.Logger }

// selection returns the progress of a route that has done nothing.
func (cfg *Config) selection() progress.Route {
	return progress.Route{Streams: strings.Join(cfg.Scope.Streams, ","), Groups: cfg.Scope.Carried()}
}

// AfterReset returns the checkpoint to leave where a destination could not tell
// a route that its checkpoint was removed, so that its consumers hear of that.
func (cfg *Config) AfterReset() checkpoint.Checkpoint {
	c := checkpoint.Checkpoint{Source: cfg.Source, Lease: checkpoint.Lease{Revision: uint64(time.Now().UnixMicro())}}
	c.Route = cfg.selection()
	c.Route.Resync = entity.CheckpointReset
	return c
}

// producer keeps the methods that the holder calls out of a route's own.
type producer struct{ *Route }

func (p producer) Probe(ctx context.Context) error {
	_, _, err := p.feed.Reader.Offsets(ctx)
	if err == nil && p.lacksPlace {
		// The holder may be waiting for a snapshot that only this bridge can take.
		if _, err = p.feed.find(ctx, p.cfg.Source, feed.Newest); errors.Is(err, feed.ErrNone) {
			err = nil
		}
	}
	switch {
	case err == nil:
		p.reachedFeed = true
		p.monitor.Recovered(connector.CauseFeed)
	case errors.Is(err, connector.ErrRefused) && !p.reachedFeed:
		return connector.Stop("cannot read the feed: %w", err)
	case ctx.Err() == nil:
		p.monitor.Failed(connector.CauseFeed, err)
	}
	return err
}

func (p producer) Watch(found checkpoint.Checkpoint, _ delivery.Liveness) error {
	p.lacksPlace = found.Exists() && !found.Route.Placed()
	return nil
}

func (p producer) Begin(_ context.Context, t delivery.Takeover) (progress.Progress, error) {
	from, selection := t.Checkpoint.Progress, p.cfg.selection()
	var resync event.Reason
	switch {
	case t.RolledBack():
		from, resync = t.Remembered.Progress, event.DestinationLost
	case t.Lost && t.Checkpoint.Exists():
		resync = event.DestinationLost
	case t.Lost:
		resync = entity.CheckpointReset
	}
	if resync != "" {
		from.Feed.Closed = true
	}
	at := &from.Route
	if at.Time != 0 && (at.Streams != selection.Streams || at.Groups != selection.Groups) {
		resync = cmp.Or(resync, entity.FilterChanged)
	}
	// Events that went out after the checkpoint may not come again under another WHERE, so their seqs must not.
	from.Feed.Closed = from.Feed.Closed || !p.cfg.ExactlyOnce && at.Where != p.cfg.Where.Digest()
	at.Streams, at.Groups, at.Where = selection.Streams, selection.Groups, p.cfg.Where.Digest()
	if resync != "" {
		p.oweResync(&from, resync)
	}
	from.Feed.Open()
	p.withhold("it is finding its place in the feed")
	return from, nil
}

// oweResync makes the route tell its consumers to start afresh.
func (r *Route) oweResync(p *progress.Progress, reason event.Reason) {
	p.Route.Resync, p.Route.Listing, p.Route.Partial, p.Route.Done = reason, "", false, 0
	// Events that went out after the checkpoint will not come again, so their seqs must not.
	p.Feed.Closed = p.Feed.Closed || !r.cfg.ExactlyOnce
	p.Feed.Open()
}

func (p producer) Produce(ctx context.Context, from progress.Progress, out *delivery.Queue) error {
	return (&term{Route: p.Route, progress: from, out: out}).run(ctx)
}

func (p producer) Describe(at progress.Progress) delivery.Standing {
	s := delivery.Standing{LogID: at.Route.LogID, Op: at.Route.Op, NotReadyReason: *p.withheld.Load()}
	if s.NotReadyReason == "" && (!at.Route.Placed() || at.Route.Listing != "" || at.Route.Resync != "") {
		s.NotReadyReason = "it is sending the state with which it begins"
	}
	return s
}
