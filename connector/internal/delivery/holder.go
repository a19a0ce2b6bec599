package delivery

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/internal/base/delay"
)

const (
	// lookInterval is how soon a standby notices a clean stop.
	lookInterval = 200 * time.Millisecond
	// probeInterval is how often a standby checks that it could serve.
	probeInterval = time.Second
	// LeasesBeforeLettingGo is how long a holder may get nowhere before a standby has its turn.
	LeasesBeforeLettingGo = 3
	// standbysTurn is how long a holder that has let go waits for a standby to show.
	standbysTurn = 5 * lookInterval
)

// errLetGo ends a turn as the holder, in case a standby does better.
var errLetGo = errors.New("nothing could be delivered for three leases")

// Config is what a [Holder] needs. Every field but the last two is required.
type Config struct {
	// Source is written into the checkpoint, and one with another is refused.
	Source string
	// Instance names this process to the standbys.
	Instance string
	Lease    time.Duration
	Logger   *slog.Logger
	// Route means that the producer is a route. Neither it nor a feed takes the other's checkpoint.
	Route bool
	// LargestBatch raises the bytes of one commit above 1 MiB. Half as much again may wait for the next.
	LargestBatch int
}

// A Holder waits for its turn at a destination, and then commits a producer's steps.
//
// After any failure it looks at the checkpoint and acquires the destination
// again. If the checkpoint is still its own, the term goes on with the steps
// that are missing. If not, the next term starts from that checkpoint. So a
// crash, a lost acknowledgement and a failover all take the same path.
type Holder struct {
	cfg      Config
	dest     connector.Destination
	producer Producer
	monitor  *Monitor

	lease   leaseWatch
	batches batchSizer
	term    *term // nil between terms
	// reached means that the destination has worked, so that a refusal is no longer a mistake in the settings.
	reached bool
}

// NewHolder does not connect.
func NewHolder(dest connector.Destination, producer Producer, monitor *Monitor, cfg Config) *Holder {
	return &Holder{
		cfg: cfg, dest: dest, producer: producer, monitor: monitor,
		lease:   newLeaseWatch(cfg.Instance),
		batches: newBatchSizer(cfg.Lease, max(cfg.LargestBatch, largestBatch)),
	}
}

// Run delivers, or stands by, until ctx ends or the producer has finished, and
// then returns nil. It retries for ever, except after an error from [connector.Stop], an
// unreadable checkpoint, or [connector.ErrRefused] at first contact. Call it once.
func (h *Holder) Run(ctx context.Context) (err error) {
	defer func() { h.monitor.stopped(err) }()
	defer h.endTerm()
	for retry := delay.NewBackoff(); ; {
		began, commits := time.Now(), h.monitor.Status().Commits
		if err = h.awaitTurn(ctx); err == nil {
			err = h.serve(ctx)
		}
		ended, byProducer := errors.AsType[endedError](err)
		switch {
		case ctx.Err() != nil:
			return nil
		case byProducer && (ended.why == nil || connector.Stops(ended.why)):
			return ended.why
		case byProducer:
			h.endTerm()
			h.cfg.Logger.Warn("released the lease, since " + ended.why.Error())
		case connector.Stops(err), errors.Is(err, checkpoint.ErrUnreadable), errors.Is(err, connector.ErrRefused) && !h.reached:
			return err
		case errors.Is(err, errLetGo):
			h.lease.keepOut(standbysTurn)
			h.monitor.letGo()
			retry.Reset()
		case errors.Is(err, connector.ErrFenced):
			h.endTerm()
			h.lease.giveWay(h.cfg.Lease)
			h.monitor.Failed(connector.CauseFenced, err)
		default:
			h.monitor.Failed(connector.CauseSink, err)
		}
		h.monitor.setRole(connector.Waiting, "")
		if time.Since(began) > delay.Longest || h.monitor.Status().Commits > commits {
			retry.Reset()
		}
		delay.Sleep(ctx, retry.NextBackOff(), nil)
	}
}

// awaitTurn returns nil once the lease is free and the producer can work.
func (h *Holder) awaitTurn(ctx context.Context) error {
	var (
		probeErr  error
		nextProbe time.Time
		retry     = delay.NewBackoff()
	)
	for ctx.Err() == nil {
		if h.term == nil && time.Now().After(nextProbe) {
			if probeErr = h.producer.Probe(ctx); connector.Stops(probeErr) {
				return probeErr
			} else if probeErr != nil {
				nextProbe = time.Now().Add(retry.NextBackOff())
			} else {
				nextProbe = time.Now().Add(probeInterval)
			}
		}

		asked := time.Now()
		found, err := h.dest.Look(ctx)
		if err == nil {
			err = h.checkOwner(found)
		}
		if err != nil {
			return err
		}
		free, liveness := h.lease.observe(found, asked)
		if h.term != nil && h.lease.heldByAnother() {
			if h.term.committed.Lease.Holder != "" { // deposed, although its last commit failed for another reason
				h.monitor.Count(connector.CauseFenced)
			}
			h.endTerm()
		}
		switch objection := h.watch(found, liveness); {
		case h.term != nil && !free: // it has let go, and its problem stands until a standby shows
		case objection != nil && !errors.Is(objection, ErrUnsure):
			h.standBy(found)
			h.monitor.Failed(connector.CauseSink, objection)
		case objection != nil:
			h.monitor.setRole(connector.Waiting, "")
		case !free:
			h.standBy(found)
			h.monitor.Recovered(connector.CauseSink)
		case probeErr != nil:
			h.monitor.setRole(connector.Waiting, "")
			h.monitor.Recovered(connector.CauseSink)
		case time.Since(asked) < max(h.cfg.Lease, time.Second): // or else this process was paused, and the look is stale
			return nil
		}
		delay.Sleep(ctx, lookInterval, nil)
	}
	return ctx.Err()
}

func (h *Holder) watch(found checkpoint.Checkpoint, holder Liveness) error {
	if watcher, ok := h.producer.(Watcher); ok && h.term == nil {
		return watcher.Watch(found, holder)
	}
	return nil
}

func (h *Holder) standBy(found checkpoint.Checkpoint) {
	h.reached = true
	h.monitor.setRole(connector.Standby, found.Lease.Holder)
	h.monitor.reached(found.Feed, h.producer.Describe(found.Progress), time.Time{})
}

func (h *Holder) checkOwner(found checkpoint.Checkpoint) error {
	owner := checkpoint.Owner{Source: h.cfg.Source, Route: h.cfg.Route}
	if err := owner.Check(found); err != nil {
		return connector.Stop("%w", err)
	}
	return nil
}

// serve acquires the destination, and commits until something fails.
func (h *Holder) serve(ctx context.Context) error {
	grant, err := h.dest.Acquire(ctx)
	if err == nil {
		err = h.checkOwner(grant.Checkpoint)
	}
	if err != nil {
		return err
	}
	if grant.State == nil {
		grant.State, _ = h.dest.(connector.Loader)
	}
	if h.term == nil || !h.term.resume(grant) {
		h.endTerm()
		if h.term, err = h.beginTerm(ctx, Takeover{grant, h.lease.last}); err != nil {
			return err
		}
	}
	return h.term.serve(ctx, grant.MaxBatch)
}

func (h *Holder) endTerm() {
	if h.term != nil {
		h.term.end()
		h.term = nil
	}
}
