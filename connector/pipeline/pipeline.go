// Package pipeline follows Iggy's metadata change log into one destination.
//
// A [Pipeline] waits for its turn, reads the log, and commits the events in
// batches, each with the checkpoint that holds after it. After a failure it
// goes on from the destination's checkpoint, so a crash, a lost acknowledgement
// and a failover all take the same path.
package pipeline

import (
	"context"
	"fmt"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/internal/delivery"
	"iggybridge/connector/internal/follow"
	"iggybridge/internal/base/delay"
)

// confirmInterval is how often [Pipeline.ConfirmRebuild] looks.
const confirmInterval = 2 * time.Millisecond

// A Pipeline keeps one destination up to date with one source.
type Pipeline struct {
	log      *SharedLog
	monitor  *delivery.Monitor
	follower *follow.Follower
	holder   *delivery.Holder
}

// New checks cfg. Nothing connects before Run. Pipelines cannot share a
// destination, and they share a source only through a [SharedLog].
func New(source connector.Source, dest connector.Destination, cfg Config) (*Pipeline, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, fmt.Errorf("invalid pipeline config: %w", err)
	}
	p := &Pipeline{log: logOf(source, cfg), monitor: delivery.NewMonitor(cfg.Name, cfg.Logger)}
	p.follower = follow.New(follow.Config{
		Name: cfg.Name, Source: cfg.Source, Groups: cfg.Groups,
		From: cfg.From, After: cfg.After, Since: cfg.Since, Until: cfg.Until,
		StopOnUnknown: cfg.StopOnUnknown, StopOnReset: cfg.StopOnReset,
		HeartbeatInterval: cfg.HeartbeatInterval, RebuildInterval: cfg.RebuildInterval, RebuildWithinRetention: cfg.RebuildWithinRetention,
		OutageLimit: delivery.LeasesBeforeLettingGo * cfg.Lease, Logger: cfg.Logger,
	}, p.monitor)
	p.holder = delivery.NewHolder(dest, p.follower, p.monitor, delivery.Config{Source: cfg.Source, Instance: cfg.Instance, Lease: cfg.Lease, Logger: cfg.Logger})
	return p, nil
}

// Run delivers, or stands by, until ctx ends or Config.Until is past, and then
// returns nil. It retries for ever, and returns an error only for what an
// operator must look at: [connector.ErrRefused] at first contact, a checkpoint that is
// unreadable or of another source, or a stop that the Config or the sink asks for. Call it once.
func (p *Pipeline) Run(ctx context.Context) error {
	closeReaders := p.follower.Open(p.log.log)
	defer closeReaders()
	return p.holder.Run(ctx)
}

// RequestRebuild asks for a snapshot, and returns at once. It fails unless the
// pipeline is active. While every node is behind, it also gives up the cursor.
func (p *Pipeline) RequestRebuild() error {
	err := checkActive(p.Status())
	if err == nil {
		p.follower.RequestRebuild()
	}
	return err
}

// RequestMend is like [Pipeline.RequestRebuild], for a reader that has met a hole
// in the feed. While holes keep coming, their snapshots come more and more rarely, down to hourly.
func (p *Pipeline) RequestMend() error {
	err := checkActive(p.Status())
	if err == nil {
		p.follower.RequestMend()
	}
	return err
}

// ConfirmRebuild waits until the checkpoint holds the requests for a rebuild, so
// that they outlast this process. It fails if the pipeline stops or stands by, as
// it does when another had taken over and this one did not know yet. If ctx ends
// first, it returns ctx's error, and the requests stay in memory.
func (p *Pipeline) ConfirmRebuild(ctx context.Context) error {
	for {
		unstored := p.follower.HasRequests() // read before the role, because a standby drops its requests
		status := p.Status()
		if undecided := status.Role == connector.Waiting || status.Role == connector.Active && unstored; !undecided {
			return checkActive(status)
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
		delay.Sleep(ctx, confirmInterval, nil)
	}
}

func checkActive(status connector.Status) error {
	switch {
	case status.Role == connector.Active:
		return nil
	case status.Holder != "":
		return fmt.Errorf("sink %s is a standby: ask the holder, %s", status.Name, status.Holder)
	default:
		return fmt.Errorf("sink %s is %s, not active", status.Name, status.Role)
	}
}

// Status returns what the pipeline is doing. It is safe to call at any time.
func (p *Pipeline) Status() connector.Status { return p.monitor.Status() }
