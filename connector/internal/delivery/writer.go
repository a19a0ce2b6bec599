package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/internal/base/delay"
)

const (
	defaultMaxBatch = 1000
	// tooLargeWait is how often a message that is too large is offered again.
	tooLargeWait = time.Second
	// longestRenewal spaces out the renewals of a long lease.
	longestRenewal = 3 * time.Second
)

// A writer commits a queue's steps in batches, and renews the lease in between.
// It never waits for the producer.
type writer struct {
	*Holder
	queue    *Queue
	maxBatch int

	committed checkpoint.Checkpoint
	// revision is that of the last commit that was tried.
	revision uint64
	// unsettled is the last batch that failed, and may have been stored all the same.
	unsettled attempt

	pending  []Step
	messages []connector.Message // reused between commits
	drained  bool                // the producer has ended, and pending holds all that is left

	claimedAt, renewAt time.Time
	// offerAt is when the destination wants messages again.
	offerAt time.Time
	// failingSince is when messages first failed since any were stored.
	failingSince time.Time
	mustLetGo    bool
}

// An attempt is a commit of the first pending steps.
type attempt struct {
	checkpoint checkpoint.Checkpoint
	steps      int
	took       time.Duration
}

// claim puts this process's name on the lease.
func (w *writer) claim(ctx context.Context, maxBatch int) error {
	w.maxBatch, w.claimedAt = cmp.Or(max(maxBatch, 0), defaultMaxBatch), time.Now()
	if err := w.commit(ctx, nil, w.lease.holder); err != nil {
		return err
	}
	w.monitor.setRole(connector.Active, w.lease.holder)
	return nil
}

// run returns nil after it has released the lease, which it does when ctx ends
// or when the producer has ended and all of its steps are in.
func (w *writer) run(ctx, grace context.Context) error {
	for !w.mustLetGo || time.Now().Before(w.offerAt) { // a standby would not know to wait
		w.fill(ctx)
		if w.drained && len(w.pending) == 0 || ctx.Err() != nil {
			return w.commit(grace, nil, "")
		}
		var err error
		if time.Now().Before(w.offerAt) {
			err = w.pause(ctx, grace)
		} else {
			err = w.offer(grace, w.batch())
		}
		if connector.Stops(err) {
			_ = w.commit(grace, nil, "") // only a courtesy to the standbys
		}
		if err != nil {
			return err
		}
	}
	w.mustLetGo, w.failingSince = false, time.Time{}
	return cmp.Or(w.commit(grace, nil, ""), errLetGo)
}

// pause waits until the destination wants messages again, or the lease needs renewing.
func (w *writer) pause(ctx, grace context.Context) error {
	if delay.Sleep(ctx, min(time.Until(w.offerAt), time.Until(w.renewAt)), nil); time.Now().Before(w.renewAt) {
		return nil
	}
	return w.commit(grace, nil, w.lease.holder)
}

// offer commits a batch, and handles the errors after which it is known that the checkpoint has not moved.
func (w *writer) offer(ctx context.Context, batch []Step) error {
	began, size := time.Now(), sizeOf(batch)
	err := w.commit(ctx, batch, w.lease.holder)
	if err == nil && size > 0 {
		w.batches.stored(size, time.Since(began))
	} else if err != nil && slices.ContainsFunc(batch, Step.hasMessage) {
		w.failingSince = cmp.Or(w.failingSince, began)
		w.holdOff(0)
	}

	if large, ok := errors.AsType[*connector.TooLargeError](err); ok {
		at := messageAt(batch, large.Index)
		if at < 0 {
			return connector.Stop("the sink is faulty: its TooLargeError has the index %d, which is not in the batch that it was given", large.Index)
		} else if slices.ContainsFunc(batch[:at], Step.hasMessage) {
			return w.offer(ctx, batch[:at])
		}
		w.monitor.Failed(connector.CauseTooLarge, fmt.Errorf("%s is %w", describe(batch[at].Message), large))
		w.holdOff(tooLargeWait)
		return w.commit(ctx, batch[:at], w.lease.holder)
	}
	if err != nil && size > 0 {
		w.batches.failed(size)
	}
	if busy, ok := errors.AsType[*connector.BusyError](err); ok {
		w.monitor.Failed(connector.CauseSink, err)
		w.holdOff(max(busy.Wait, delay.Shortest))
		return nil
	}
	return err
}

// holdOff puts off the next offer, and leaves it to a standby if messages will have failed for too long by then.
func (w *writer) holdOff(wait time.Duration) {
	w.offerAt = time.Now().Add(wait)
	w.mustLetGo = !w.failingSince.IsZero() && w.offerAt.Sub(w.failingSince) > LeasesBeforeLettingGo*w.cfg.Lease
}

// fill takes what the queue has, up to a batch. With nothing to commit it
// waits until there is something, or until the lease needs renewing.
func (w *writer) fill(ctx context.Context) {
	for size := sizeOf(w.pending); !w.drained && len(w.pending) < w.maxBatch && size < w.batches.limit; {
		var until time.Time
		if len(w.pending) == 0 {
			until = w.renewAt
		}
		steps, open := w.queue.take(ctx, until)
		if w.drained = !open; len(steps) == 0 {
			return
		}
		rest := steps
		for ; len(w.pending) == 0 && len(rest) > 0 && w.canWait(&rest[0]); rest = rest[1:] {
			w.committed.Progress = rest[0].After
			w.monitor.reached(rest[0].After.Feed, w.producer.Describe(rest[0].After), rest[0].AsOf)
		}
		w.pending, size = append(w.pending, rest...), size+sizeOf(rest)
		w.queue.recycle(steps)
	}
}

// canWait reports whether s can be stored with the next commit, because it only
// notes that the server's head has moved, or that a route had nothing to send.
// A cursor that moved cannot wait: the old one may expire.
func (w *writer) canWait(s *Step) bool {
	moved := w.committed.Progress
	moved.Position.Complete(s.After.Position.Done)
	moved.Route.SkipTo(s.After.Route)
	return !s.hasMessage() && s.stored == nil && s.Completes == "" && moved == s.After && time.Now().Before(w.renewAt)
}

// batch returns the pending steps that can share a commit. One that opens an
// epoch goes alone, so that a file can learn of the epoch and of nothing else.
func (w *writer) batch() []Step {
	size := 0
	for i := range w.pending {
		s := &w.pending[i]
		if s.Message.Seq == 0 && event.KindOf(s.Message.Type) == event.KindHeartbeat && s.AsOf.Before(w.claimedAt) {
			s.Message = connector.Message{} // it has waited out a failure, and is no longer fresh
		}
		if s.After.Feed.Epoch != w.committed.Feed.Epoch || i == w.maxBatch || size > 0 && size+len(s.Message.Body) > w.batches.limit {
			return w.pending[:max(i, 1)]
		}
		size += len(s.Message.Body)
	}
	return w.pending
}

// commit stores the first of the pending steps. With none, it only writes the lease.
func (w *writer) commit(ctx context.Context, steps []Step, holder string) error {
	defer func() { clear(w.messages) }()
	w.revision++
	a := attempt{checkpoint: w.committed, steps: len(steps)}
	a.checkpoint.Lease = checkpoint.Lease{Holder: holder, Duration: w.cfg.Lease, Revision: w.revision}
	w.messages = w.messages[:0]
	for i := range steps {
		if steps[i].hasMessage() {
			w.messages = append(w.messages, steps[i].Message)
		}
	}
	if len(steps) > 0 {
		a.checkpoint.Progress = steps[len(steps)-1].After
	}

	began := time.Now()
	err := w.dest.Commit(ctx, w.messages, a.checkpoint)
	a.took = time.Since(began)
	if err == nil {
		w.renewAt = began.Add(delay.UntilBeat(began, min(w.cfg.Lease/3, longestRenewal)))
		w.settle(a)
	} else if len(steps) > 0 {
		w.unsettled = a
	}
	return err
}

// settle notes that an attempt was stored.
func (w *writer) settle(a attempt) {
	steps := w.pending[:a.steps]
	var asOf time.Time
	if len(steps) > 0 {
		asOf = steps[len(steps)-1].AsOf
	}
	if slices.ContainsFunc(steps, Step.hasMessage) {
		w.failingSince, w.mustLetGo = time.Time{}, false
	}
	w.committed, w.unsettled = a.checkpoint, attempt{}
	w.lease.committed(a.checkpoint)
	w.monitor.reached(a.checkpoint.Feed, w.producer.Describe(a.checkpoint.Progress), asOf)
	w.monitor.committed(steps, a.took)
	for i := range steps {
		if steps[i].stored != nil {
			close(steps[i].stored)
		}
	}
	w.pending = slices.Delete(w.pending, 0, len(steps))
}

func sizeOf(steps []Step) (bytes int) {
	for i := range steps {
		bytes += len(steps[i].Message.Body)
	}
	return bytes
}

// messageAt returns the index of the step that holds the nth message, or -1.
func messageAt(steps []Step, n int) int {
	for i := range steps {
		if !steps[i].hasMessage() {
			continue
		} else if n == 0 {
			return i
		}
		n--
	}
	return -1
}

func describe(m connector.Message) string {
	if m.Type == "" {
		return fmt.Sprintf("the value of key %s (%d bytes)", m.Subject, len(m.Body))
	}
	return fmt.Sprintf("event %s (%s, subject %q, %d bytes)", m.ID, m.Type, m.Subject, len(m.Body))
}
