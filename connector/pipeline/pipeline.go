// Package pipeline follows Iggy's metadata change log into one destination.
//
// A [Pipeline] waits for its turn, reads the log, and commits the events in
// batches, each with the checkpoint that holds after it. After a failure it
// goes on from the destination's checkpoint, so a crash, a lost acknowledgement
// and a failover all take the same path.
//
// Make one with [New], from a [connector.Source] and a [connector.Destination],
// and call [Pipeline.Run]. Several pipelines of one cluster should read through a
// [SharedLog]. To read the state once, with no destination, call [TakeSnapshot].
package pipeline

import (
	"context"
	"fmt"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/internal/delivery"
	"iggybridge/connector/internal/follow"
	"iggybridge/connector/internal/logbuffer"
	"iggybridge/internal/base/delay"
)

// confirmInterval is how often [Pipeline.ConfirmRebuild] looks.
const confirmInterval = 2 * time.Millisecond

// A Pipeline keeps one destination up to date with one source.
type Pipeline struct {
	log      *logbuffer.Log
	monitor  *delivery.Monitor
	follower *follow.Follower
	holder   *delivery.Holder
}

// New checks cfg. Nothing connects before Run. Pipelines cannot share a
// destination, and they share a source only through a [SharedLog].
func New(source connector.Source, dest connector.Destination, cfg Config) (*Pipeline, error) {
	cfg = cfg.withDefaults()
	if err := cfg.validate(); err != nil {
		return nil, fmt.Errorf("invalid pipeline config: %w", err)
	}
	monitor := delivery.NewMonitor(cfg.Name, cfg.Logger)
	following := cfg.forFollower()
	_, following.ForKeys = dest.(connector.Loader)
	follower := follow.New(following, monitor)
	return &Pipeline{
		log:      logOf(source, cfg),
		monitor:  monitor,
		follower: follower,
		holder:   delivery.NewHolder(dest, follower, monitor, cfg.forHolder()),
	}, nil
}

// Run delivers, or stands by, until ctx ends or Config.Until is past, and then
// returns nil. It retries for ever, and returns an error only for what an
// operator must look at: [connector.ErrRefused] at first contact, a checkpoint that is
// unreadable or of another source, or a stop that the Config or the sink asks for. Call it once.
func (p *Pipeline) Run(ctx context.Context) error {
	closeReaders := p.follower.Open(ctx, p.log)
	defer closeReaders()
	return p.holder.Run(ctx)
}

// RequestRebuild asks for a snapshot, and returns at once. It fails unless the
// pipeline is active. While every node is behind, it also gives up the cursor.
func (p *Pipeline) RequestRebuild() error {
	if err := checkActive(p.Status()); err != nil {
		return err
	}
	p.follower.RequestRebuild()
	return nil
}

// RequestMend is like [Pipeline.RequestRebuild], for a reader that has met a hole
// in the feed. While holes keep coming, their snapshots come more and more rarely, down to hourly.
func (p *Pipeline) RequestMend() error {
	if err := checkActive(p.Status()); err != nil {
		return err
	}
	p.follower.RequestMend()
	return nil
}

// ConfirmRebuild waits until the checkpoint holds the requests for a rebuild, so
// that they outlast this process. It fails if the pipeline stops or stands by, as
// it does when another had taken over and this one did not know yet. If ctx ends
// first, it returns ctx's error, and the requests stay in memory.
func (p *Pipeline) ConfirmRebuild(ctx context.Context) error {
	for {
		unstored := p.follower.HasRequests() // read before the role, because a standby drops its requests
		status := p.Status()
		undecided := status.Role == connector.Waiting || status.Role == connector.Active && unstored
		if !undecided {
			return checkActive(status)
		}
		if ctx.Err() != nil {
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
