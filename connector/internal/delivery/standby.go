package delivery

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/internal/base/delay"
)

const (
	// lookInterval is how soon a standby notices a clean stop.
	lookInterval = 200 * time.Millisecond
	// probeInterval is how often a standby checks that it could serve.
	probeInterval = time.Second
)

// A prober asks a producer now and then whether it could work.
type prober struct {
	producer Producer
	retry    backoff.BackOff
	nextAt   time.Time
	// err is the last answer.
	err error
}

func (p *prober) probeIfDue(ctx context.Context) {
	if !time.Now().After(p.nextAt) {
		return
	}
	p.err = p.producer.Probe(ctx)
	wait := probeInterval
	if p.err != nil {
		wait = p.retry.NextBackOff()
	}
	p.nextAt = time.Now().Add(wait)
}

// awaitTurn returns nil once the lease is free and the producer can work.
func (h *Holder) awaitTurn(ctx context.Context) error {
	probe := prober{producer: h.producer, retry: delay.NewBackoff()}
	for ctx.Err() == nil {
		if h.term == nil {
			probe.probeIfDue(ctx)
		}
		if connector.Stops(probe.err) {
			return probe.err
		}
		isOurTurn, err := h.look(ctx, probe.err)
		if err != nil || isOurTurn {
			return err
		}
		delay.Sleep(ctx, lookInterval, nil)
	}
	return ctx.Err()
}

// look reads the checkpoint once. Unless it is this holder's turn, it tells the monitor why not.
func (h *Holder) look(ctx context.Context, probeErr error) (isOurTurn bool, err error) {
	asked := time.Now()
	found, err := h.dest.Look(ctx)
	if err != nil {
		return false, err
	}
	if err := h.checkOwner(found); err != nil {
		return false, err
	}
	free, liveness := h.lease.observe(found, asked)
	if h.term != nil && h.lease.heldByAnother() {
		h.endLostTerm()
	}
	if h.term != nil && !free {
		return false, nil // it has let go, and its problem stands until a standby shows
	}

	objection := h.watch(withoutUnprovenPlace(found), liveness)
	switch {
	case errors.Is(objection, ErrUnsure):
		h.monitor.setRole(connector.Waiting, "")
	case objection != nil:
		h.standBy(found, objection)
	case !free:
		if probeErr == nil {
			h.measureLagIfDue(ctx, found) // first, or a new standby would claim no lag meanwhile
		}
		h.standBy(found, nil)
	case probeErr != nil:
		h.monitor.setRole(connector.Waiting, "")
		h.monitor.Recovered(connector.CauseSink)
	default:
		if h.term == nil && found.Exists() {
			h.measureLagIfDue(ctx, found) // since a term can take long to come to its first event
		}
		// If this process was paused since it asked, another may have the lease by now.
		isFresh := time.Since(asked) < max(h.cfg.Lease, time.Second)
		return isFresh, nil
	}
	return false, nil
}

// endLostTerm ends a term whose lease another bridge has taken. Unless this
// one had let go, it was fenced, even if its last commit failed for another reason.
func (h *Holder) endLostTerm() {
	if h.term.writer.committed.Lease.Holder != "" {
		h.monitor.Count(connector.CauseFenced)
	}
	h.endTerm()
}

// watch returns the producer's objection to taking over from found, if it has one.
func (h *Holder) watch(found checkpoint.Checkpoint, holder Liveness) error {
	if watcher, ok := h.producer.(Watcher); ok && h.term == nil {
		return watcher.Watch(found, holder)
	}
	return nil
}

func (h *Holder) standBy(found checkpoint.Checkpoint, objection error) {
	h.destHasWorked = true
	keeper, isKeeper := h.producer.(Keeper)
	h.monitor.stoodBy(sighting{
		holder:    found.Lease.Holder,
		place:     place{feed: found.Feed, standing: h.producer.Describe(found.Progress)},
		wouldLose: isKeeper && keeper.WouldLose(found),
		objection: objection,
	})
}

// measureLagIfDue finds out how far behind another bridge, or an earlier run, has left the destination.
func (h *Holder) measureLagIfDue(ctx context.Context, found checkpoint.Checkpoint) {
	if time.Since(h.lagMeasuredAt) < probeInterval {
		return
	}
	// The lease is not watched meanwhile.
	ctx, cancel := context.WithTimeout(ctx, probeInterval/2)
	defer cancel()
	completeAt, err := h.producer.CompleteAt(ctx, found.Progress)
	h.lagMeasuredAt = time.Now()
	if err == nil { // otherwise the lag grows, and the next probe reports why
		h.monitor.completeUpTo(completeAt)
	}
}
