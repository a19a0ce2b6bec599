package delivery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/internal/base/delay"
)

const (
	defaultMaxBatch = 1000
	// tooLargeWait is how often a message that is too large is offered again.
	tooLargeWait = time.Second
)

// A writer commits a queue's steps in batches, and renews the lease in between.
// It never waits for the producer.
type writer struct {
	// These are the holder's, and outlast the term.
	dest          connector.Destination
	describe      func(progress.Progress) Standing
	monitor       *Monitor
	lease         *leaseWatch
	leaseDuration time.Duration
	batches       *batchSizer
	skips         *skipDesk
	skipper       Skipper

	queue    *Queue
	maxBatch int

	// committed is the last checkpoint that was stored, with any progress that can wait for the next.
	committed checkpoint.Checkpoint
	// revision is that of the last commit that was tried.
	revision uint64
	// unsettled is the last batch that failed, and may have been stored all the same.
	unsettled attempt

	// pending have been taken from the queue, and not stored.
	pending  []Step
	messages []connector.Message // reused between commits
	drained  bool                // the producer has ended, and pending holds all that is left

	claimedAt, renewAt time.Time
	// offerAt is when the destination wants messages again.
	offerAt time.Time
	// failingSince is when messages first failed since any were stored.
	failingSince time.Time
	// mustLetGo means that messages will have failed for too long at offerAt.
	mustLetGo bool
}

// claim puts this process's name on the lease.
func (w *writer) claim(ctx context.Context, maxBatch int) error {
	w.maxBatch = maxBatch
	if maxBatch <= 0 {
		w.maxBatch = defaultMaxBatch
	}
	w.claimedAt = time.Now()
	if err := w.renew(ctx); err != nil {
		return err
	}
	w.monitor.setRole(connector.Active, w.lease.self)
	return nil
}

// run returns nil after it has released the lease, which it does when ctx ends
// or when the producer has ended and all of its steps are in. Commits run
// under grace, so that a stop does not cut one short.
func (w *writer) run(ctx, grace context.Context) error {
	for {
		if err := w.skipIfAsked(grace); err != nil {
			return err
		}
		// A wait that the destination asked for is sat out first: a standby would not know of it.
		if w.mustLetGo && !w.isHoldingOff() {
			return w.letGo(grace)
		}
		w.fill(ctx)
		allStored := w.drained && len(w.pending) == 0
		if allStored || ctx.Err() != nil {
			return w.release(grace)
		}

		if oldest, _ := w.oldestMessage(); oldest != nil {
			w.monitor.completeUpTo(oldest.Time)
		}

		var err error
		if w.isHoldingOff() {
			err = w.pause(ctx, grace)
		} else {
			err = w.offer(grace, w.nextBatch())
		}
		if connector.Stops(err) {
			_ = w.release(grace) // only a courtesy to the standbys
		}
		if err != nil {
			return err
		}
	}
}

// letGo releases the lease, in case a standby does better.
func (w *writer) letGo(ctx context.Context) error {
	w.clearFailures()
	if err := w.release(ctx); err != nil {
		return err
	}
	return errLetGo
}

// pause waits until the destination wants messages again, or the lease needs renewing.
func (w *writer) pause(ctx, grace context.Context) error {
	wait := min(time.Until(w.offerAt), time.Until(w.renewAt))
	delay.Sleep(ctx, wait, w.skips.wake)
	if !w.renewalIsDue() {
		return nil
	}
	return w.renew(grace)
}

// offer commits a batch, and handles the errors after which it is known that the checkpoint has not moved.
func (w *writer) offer(ctx context.Context, batch []Step) error {
	began := time.Now()
	size := sizeOf(batch)
	err := w.commit(ctx, batch, w.lease.self)
	if err == nil {
		if size > 0 {
			w.batches.stored(size, time.Since(began))
		}
		return nil
	}

	if busy, ok := errors.AsType[*connector.BusyError](err); ok {
		return w.yieldTo(ctx, batch, busy, began)
	}
	if haveMessages(batch) {
		w.noteFailure(began, 0)
	}
	if tooLarge, ok := errors.AsType[*connector.TooLargeError](err); ok {
		return w.offerUpTo(ctx, batch, tooLarge)
	}
	w.batches.failed(size)
	return err
}

// yieldTo stores the progress of what a busy destination has taken, and holds the rest back.
func (w *writer) yieldTo(ctx context.Context, batch []Step, busy *connector.BusyError, began time.Time) error {
	size := sizeOf(batch)
	if busy.Delivered > 0 {
		last := messageAt(batch, busy.Delivered-1)
		if last < 0 {
			return connector.Stop("the sink is faulty: its BusyError counts %d messages as delivered, which is more than it was given", busy.Delivered)
		}
		if err := w.store(ctx, batch[:last+1], nil, w.lease.self); err != nil {
			return err
		}
	}
	if busy.Err == nil {
		w.offerAt = time.Now().Add(busy.Wait)
		return nil
	}
	w.batches.failed(size)
	wait := max(busy.Wait, delay.Shortest)
	if haveMessages(w.pending) {
		w.noteFailure(began, wait)
	} else {
		w.holdOff(wait)
	}
	w.monitor.Failed(connector.CauseSink, busy) // last, so that whoever sees the problem can skip its event
	return nil
}

// noteFailure notes that an offer of messages which began then has failed, and puts off the next.
func (w *writer) noteFailure(began time.Time, wait time.Duration) {
	isFirst := w.failingSince.IsZero()
	if isFirst {
		w.failingSince = began
	}
	w.noteHeld()
	w.holdOff(wait)
	if isFirst { // a destination that asks for one long wait, as under a quota, has its chance after it
		w.mustLetGo = w.hasFailedTooLongAt(time.Now())
	}
}

// noteHeld tells the lag, and an operator who wants to skip it, which message is the oldest.
func (w *writer) noteHeld() {
	if oldest, _ := w.oldestMessage(); oldest != nil {
		w.monitor.heldAt(oldest.Time)
		w.skips.hold(oldest.Message.ID)
	}
}

// offerUpTo commits the steps before a message that is too large. Once that
// message is the first, it is reported, and offered again later.
func (w *writer) offerUpTo(ctx context.Context, batch []Step, tooLarge *connector.TooLargeError) error {
	at := messageAt(batch, tooLarge.Index)
	if at < 0 {
		return connector.Stop("the sink is faulty: its TooLargeError has the index %d, which is not in the batch that it was given", tooLarge.Index)
	}
	before := batch[:at]
	if haveMessages(before) {
		return w.offer(ctx, before)
	}
	w.monitor.Failed(connector.CauseTooLarge, fmt.Errorf("%s is %w", nameOf(batch[at].Message), tooLarge))
	w.holdOff(tooLargeWait)
	return w.commit(ctx, before, w.lease.self)
}

// holdOff puts off the next offer, and leaves it to a standby if messages will have failed for too long by then.
func (w *writer) holdOff(wait time.Duration) {
	w.offerAt = time.Now().Add(wait)
	w.mustLetGo = w.hasFailedTooLongAt(w.offerAt)
}

func (w *writer) hasFailedTooLongAt(t time.Time) bool {
	isFailing := !w.failingSince.IsZero()
	return isFailing && t.Sub(w.failingSince) > LeasesBeforeLettingGo*w.leaseDuration
}

func (w *writer) isHoldingOff() bool { return time.Now().Before(w.offerAt) }

func (w *writer) clearFailures() {
	w.failingSince = time.Time{}
	w.mustLetGo = false
}

// fill takes what the queue has, up to a batch. With nothing to commit it
// waits until there is something, or until the lease needs renewing.
func (w *writer) fill(ctx context.Context) {
	size := sizeOf(w.pending)
	for !w.drained && len(w.pending) < w.maxBatch && size < w.batches.limit {
		var deadline time.Time // which has passed
		if len(w.pending) == 0 {
			deadline = w.renewAt
		}
		taken, open := w.queue.take(ctx, deadline)
		w.drained = !open
		if len(taken) == 0 {
			return
		}
		steps := taken
		if len(w.pending) == 0 {
			steps = w.absorb(steps)
		}
		w.pending = append(w.pending, steps...)
		size += sizeOf(steps)
		w.queue.recycle(taken)
	}
}

// absorb notes the progress of the first steps that need no commit of their own, and returns the rest.
func (w *writer) absorb(steps []Step) []Step {
	for len(steps) > 0 && w.canWait(&steps[0]) {
		s := &steps[0]
		w.committed.Progress = s.After
		w.monitor.reached(w.placeOf(s.After, s.AsOf))
		steps = steps[1:]
	}
	return steps
}

// canWait reports whether s can be stored with the next commit, because it only
// notes that the server's head has moved, or that a route had nothing to send.
// A cursor that moved cannot wait: the old one may expire.
func (w *writer) canWait(s *Step) bool {
	if s.hasMessage() || s.stored != nil || s.Completes != "" {
		return false
	}
	onlyHeadMoved := w.committed.Progress
	onlyHeadMoved.Position.Complete(s.After.Position.Done)
	onlyHeadMoved.Route.SkipTo(s.After.Route)
	return s.After == onlyHeadMoved && !w.renewalIsDue()
}

// nextBatch returns the pending steps that can share a commit, and strips them of stale heartbeats.
// A step that opens an epoch goes alone, so that a file can learn of the epoch and of nothing else.
func (w *writer) nextBatch() []Step {
	size := 0
	for i := range w.pending {
		s := &w.pending[i]
		if w.isStaleHeartbeat(s) {
			s.Message = connector.Message{}
		}
		opensEpoch := s.After.Feed.Epoch != w.committed.Feed.Epoch
		overflows := size > 0 && size+len(s.Message.Body) > w.batches.limit
		if opensEpoch || overflows || i == w.maxBatch {
			return w.pending[:max(i, 1)]
		}
		size += len(s.Message.Body)
	}
	return w.pending
}

// isStaleHeartbeat reports whether s is a heartbeat that has waited out a failure.
func (w *writer) isStaleHeartbeat(s *Step) bool {
	isHeartbeat := s.Message.Seq == 0 && event.KindOf(s.Message.Type) == event.KindHeartbeat
	return isHeartbeat && s.AsOf.Before(w.claimedAt)
}
