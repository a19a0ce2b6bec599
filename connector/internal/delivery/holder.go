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
	// Route means that the producer is a route. A route and a feed refuse each other's checkpoint.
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
	skips   *skipDesk
	term    *term // nil between terms
	// lagMeasuredAt is when a standby last asked its producer.
	lagMeasuredAt time.Time
	// destHasWorked means that a refusal can no longer be a mistake in the settings.
	destHasWorked bool
}

// NewHolder does not connect.
func NewHolder(dest connector.Destination, producer Producer, monitor *Monitor, cfg Config) *Holder {
	return &Holder{
		cfg:      cfg,
		dest:     dest,
		producer: producer,
		monitor:  monitor,
		lease:    newLeaseWatch(cfg.Instance),
		skips:    newSkipDesk(),
		batches:  newBatchSizer(cfg.Lease, max(cfg.LargestBatch, largestBatch)),
	}
}

// Run delivers, or stands by, until ctx ends or the producer has finished, and
// then returns nil. It retries for ever, except after an error from [connector.Stop], an
// unreadable checkpoint, or [connector.ErrRefused] at first contact. Call it once.
func (h *Holder) Run(ctx context.Context) error {
	err := h.takeTurns(ctx)
	h.endTerm()
	h.monitor.stopped(err)
	return err
}

func (h *Holder) takeTurns(ctx context.Context) error {
	retry := delay.NewBackoff()
	for {
		began := time.Now()
		commitsBefore := h.monitor.Status().Commits
		err := h.takeTurn(ctx)
		if ctx.Err() != nil {
			return nil
		}
		ended, producerEnded := errors.AsType[producerEndedError](err)
		switch {
		case producerEnded && (ended.why == nil || connector.Stops(ended.why)):
			return ended.why
		case producerEnded:
			h.endTerm()
			h.cfg.Logger.Warn("released the lease, since " + ended.why.Error())
		case h.isFatal(err):
			return err
		case errors.Is(err, errRenumber):
			h.endTerm()
			retry.Reset()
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

		workedForAWhile := time.Since(began) > delay.Longest || h.monitor.Status().Commits > commitsBefore
		if workedForAWhile {
			retry.Reset()
		}
		delay.Sleep(ctx, retry.NextBackOff(), nil)
	}
}

// isFatal reports whether only an operator can cure err.
func (h *Holder) isFatal(err error) bool {
	refusedAtFirstContact := errors.Is(err, connector.ErrRefused) && !h.destHasWorked
	return connector.Stops(err) || errors.Is(err, checkpoint.ErrUnreadable) || refusedAtFirstContact
}

// takeTurn waits for the lease, acquires the destination, and commits until
// something fails. It returns nil only when ctx has ended.
func (h *Holder) takeTurn(ctx context.Context) error {
	if err := h.awaitTurn(ctx); err != nil {
		return err
	}
	grant, err := h.acquire(ctx)
	if err != nil {
		return err
	}
	if h.term != nil && h.term.canResume(grant) {
		h.term.writer.resume(grant.Checkpoint)
	} else {
		h.endTerm()
		if err := h.beginTerm(ctx, grant); err != nil {
			return err
		}
	}

	grace, cancel := withGrace(ctx)
	defer cancel()
	if err := h.term.writer.claim(grace, grant.MaxBatch); err != nil {
		return err
	}
	h.destHasWorked = true
	return h.term.serve(ctx, grace)
}

func (h *Holder) acquire(ctx context.Context) (connector.Grant, error) {
	grant, err := h.dest.Acquire(ctx)
	if err != nil {
		return connector.Grant{}, err
	}
	if loader, ok := h.dest.(connector.Loader); ok && grant.State == nil {
		grant.State = loader
	}
	if err := h.checkOwner(grant.Checkpoint); err != nil {
		return connector.Grant{}, err
	}
	if grant.Checkpoint.Unproven {
		return h.distrust(grant), nil
	}
	return grant, nil
}

func (h *Holder) checkOwner(found checkpoint.Checkpoint) error {
	owner := checkpoint.Owner{Source: h.cfg.Source, Route: h.cfg.Route}
	if err := owner.Check(found); err != nil {
		return connector.Stop("%w", err)
	}
	return nil
}

// beginTerm makes the term. Its producer starts once the lease has been claimed.
func (h *Holder) beginTerm(ctx context.Context, grant connector.Grant) error {
	takeover := Takeover{Grant: grant, Remembered: h.lease.newest}
	from, err := h.producer.Begin(ctx, takeover)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	queue := newQueue(ctx, from, int64(h.batches.largest*3/2))
	skipper, _ := h.producer.(Skipper)
	h.term = &term{
		produce:  func() error { return h.producer.Produce(ctx, from, queue) },
		cancel:   cancel,
		produced: make(chan struct{}),
		writer: &writer{
			dest:          h.dest,
			describe:      h.producer.Describe,
			monitor:       h.monitor,
			lease:         &h.lease,
			leaseDuration: h.cfg.Lease,
			batches:       &h.batches,
			skips:         h.skips,
			skipper:       skipper,
			queue:         queue,
			committed:     checkpoint.Checkpoint{Source: h.cfg.Source, Progress: from},
			revision:      firstRevision(takeover),
		},
	}
	return nil
}

func (h *Holder) endTerm() {
	if h.term != nil {
		h.term.end()
		h.term = nil
		h.skips.hold("")
	}
}
