// Package route sends a selection of entity events to one destination.
//
// A route reads the stored feed rather than Iggy, since only the feed can show
// a past state. It runs on the same engine as a pipeline, so its lease, its
// batches and its exactly-once commits are those of the feed itself.
package route

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/entity"
	"iggybridge/connector/entity/where"
	"iggybridge/connector/iggy"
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
	// Instance names this process to the standbys.
	Instance string
	// Lease is how long they wait for it once it falls silent.
	Lease  time.Duration
	Logger *slog.Logger
	// LargestBatch, if set, raises the bytes of one commit above 1 MiB.
	LargestBatch int

	Scope entity.Scope
	Where *where.Filter
	Start Start
	// Digest is for people to read: each event is a line of an [entity.Digest].
	Digest bool
	// Pace is the least time between two posts, if the destination has one. A bridge that
	// takes over waits that long, since it cannot know when the last one posted.
	Pace time.Duration
	// ExactlyOnce means that the destination stores events and checkpoint together.
	ExactlyOnce bool

	// CheckGroups, if set, returns why the route cannot work on a feed of these groups. The route then waits for others.
	CheckGroups func(carried iggy.Groups) error
	// Earlier, if set, is asked before a route starts as a new one. If it may have run on another
	// feed, it sends a gap, and goes on as close after that progress, if known, as this feed allows.
	Earlier func(context.Context) (_ progress.Route, mayHaveRun bool)
}

// selection returns the progress of a route that has done nothing.
func (cfg *Config) selection() progress.Route {
	return progress.Route{Streams: strings.Join(cfg.Scope.Streams, ","), Groups: cfg.Scope.Carried()}
}

// AfterReset returns the checkpoint to leave where a destination could not tell
// a route that its checkpoint was removed, so that its consumers hear of that.
func (cfg *Config) AfterReset() checkpoint.Checkpoint {
	c := checkpoint.Checkpoint{Source: cfg.Source}
	c.Lease.Revision = uint64(time.Now().UnixMicro())
	c.Route = cfg.selection()
	c.Route.Resync = entity.CheckpointReset
	return c
}

// A Route keeps one destination up to date with a feed.
type Route struct {
	feed    *Feed
	monitor *delivery.Monitor
	holder  *delivery.Holder
}

// New does not connect. Routes can share a feed, but not a destination.
func New(from *Feed, dest connector.Destination, cfg Config) *Route {
	from.routes.Add(1)
	monitor := delivery.NewMonitor(cfg.Name, cfg.Logger)
	p := &producer{cfg: cfg, feed: from, monitor: monitor}
	p.setNotReady("")
	holder := delivery.NewHolder(dest, p, monitor, delivery.Config{
		Source:       cfg.Source,
		Instance:     cfg.Instance,
		Lease:        cfg.Lease,
		Logger:       cfg.Logger,
		Route:        true,
		LargestBatch: cfg.LargestBatch,
	})
	return &Route{feed: from, monitor: monitor, holder: holder}
}

// Run delivers, or stands by, until ctx ends. It returns an error only for what an operator must look at. Call it once.
func (r *Route) Run(ctx context.Context) error { return r.holder.Run(ctx) }

// Status returns what the route is doing. It is safe to call at any time.
func (r *Route) Status() connector.Status {
	s := r.monitor.Status()
	s.Route = true
	s.HeadOp = s.Op
	written := r.feed.writerStatus()
	if written.LogID == s.LogID {
		s.HeadOp = max(s.Op, written.Op)
	}
	if !written.CompleteAt.IsZero() {
		s.CompleteAt = earlier(s.CompleteAt, written.CompleteAt) // a route lacks what the feed lacks
	}
	return s
}
