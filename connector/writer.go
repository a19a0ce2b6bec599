package connector

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"iggybridge/checkpoint"
)

const (
	// maxBatchBytes bounds the bodies of one commit, unless it has a single one.
	maxBatchBytes = 2 << 20
	// holdInterval is how often a message that is too large is offered again.
	holdInterval = time.Second
	// stopGrace is how long after a stop the commit in flight and the release may take.
	stopGrace = 3 * time.Second
)

// A writer commits the outbox's steps in batches that grow with the backlog,
// and renews the lease in between. It never waits for Iggy.
type writer struct {
	dest     Destination
	out      *outbox
	monitor  *monitor
	lease    *leaseWatch
	maxBatch int

	committed checkpoint.Checkpoint
	renewAt   time.Time

	pending  []step
	messages []Message // reused between commits
	next     func() (step, bool)
	stop     func()
	closed   bool // the follower has ended
}

func newWriter(p *Pipeline, out *outbox, maxBatch int, from checkpoint.Checkpoint) *writer {
	return &writer{dest: p.dest, out: out, monitor: p.monitor, lease: &p.lease, maxBatch: maxBatch, committed: from}
}

// claim puts this process's name on the lease.
func (w *writer) claim(ctx context.Context) error {
	grace, cancel := withGrace(ctx)
	defer cancel()
	if err := w.commit(grace, nil); err != nil {
		return err
	}
	w.monitor.setRole(Active, w.committed.Lease.Holder)
	return nil
}

// run returns nil after it has released the lease, which it does when ctx ends
// or when the follower has ended and all of its steps are in.
func (w *writer) run(ctx context.Context) error {
	grace, cancel := withGrace(ctx)
	defer cancel()
	defer w.endRun()
	for ctx.Err() == nil {
		w.fill(ctx)
		if w.closed && len(w.pending) == 0 || ctx.Err() != nil {
			break
		}
		batch := w.batch()
		err := w.commit(grace, batch)
		if large, ok := errors.AsType[*TooLargeError](err); ok {
			err = w.hold(ctx, grace, batch[:messageAt(batch, large.Index)], large)
		}
		if err != nil {
			return err
		}
	}
	w.committed.Lease.Holder = ""
	return w.commit(grace, nil)
}

// hold commits the steps before a message that is too large, and waits before it is offered again.
func (w *writer) hold(ctx, grace context.Context, before []step, large *TooLargeError) error {
	if err := w.commit(grace, before); err != nil {
		return err
	}
	w.monitor.failed(CauseTooLarge, fmt.Errorf("%s is %w", describe(w.pending[0].message), large))
	sleep(ctx, min(holdInterval, time.Until(w.renewAt)), nil)
	return nil
}

// withGrace returns a context that ends stopGrace after ctx does.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	grace, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		sleep(grace, stopGrace, nil)
		cancel()
	})
	return grace, func() { stop(); cancel() }
}

// fill takes what the outbox has, up to a batch. With nothing to commit it
// waits until there is something, or until the lease needs renewing.
func (w *writer) fill(ctx context.Context) {
	size := 0
	for i := range w.pending {
		size += len(w.pending[i].message.Body)
	}
	for len(w.pending) < w.maxBatch && size < maxBatchBytes {
		if w.next == nil && !w.takeRun(ctx) {
			return
		}
		if s, ok := w.next(); !ok {
			w.endRun()
		} else if len(w.pending) == 0 && w.canWait(&s) {
			w.committed.Progress = s.after
			w.monitor.reached(&s.after, s.asOf)
		} else {
			w.pending, size = append(w.pending, s), size+len(s.message.Body)
		}
	}
}

func (w *writer) takeRun(ctx context.Context) bool {
	if w.closed || len(w.out.runs) == 0 && len(w.pending) > 0 {
		return false
	}
	select {
	case r, open := <-w.out.runs:
		if w.closed = !open; open {
			w.next, w.stop = iter.Pull(r.steps)
			w.out.room.Release(r.size)
		}
		return open
	case <-time.After(time.Until(w.renewAt)):
	case <-ctx.Done():
	}
	return false
}

func (w *writer) endRun() {
	if w.stop != nil {
		w.stop()
	}
	w.next, w.stop = nil, nil
}

// canWait reports whether s can ride with the next commit, because it only
// notes that the server's head has moved. A cursor that moved cannot wait: the
// old one may expire.
func (w *writer) canWait(s *step) bool {
	moved := w.committed.Progress
	moved.Position.Complete(s.after.Position.Done)
	return !s.hasMessage() && s.stored == nil && s.completes == "" && moved == s.after && time.Now().Before(w.renewAt)
}

// batch returns the pending steps that can share a commit. One that opens an
// epoch goes alone, for the sake of [AtLeastOnce].
func (w *writer) batch() []step {
	for i := range w.pending {
		if w.pending[i].after.Feed.Epoch != w.committed.Feed.Epoch {
			return w.pending[:max(i, 1)]
		}
	}
	return w.pending
}

// commit stores the first of the pending steps. With none, it renews the lease.
func (w *writer) commit(ctx context.Context, steps []step) error {
	defer func() { clear(w.messages) }()
	next := w.committed
	next.Lease.Revision++
	w.messages = w.messages[:0]
	for i := range steps {
		if steps[i].hasMessage() {
			w.messages = append(w.messages, steps[i].message)
		}
	}
	var asOf time.Time
	if len(steps) > 0 {
		next.Progress, asOf = steps[len(steps)-1].after, steps[len(steps)-1].asOf
	}

	began := time.Now()
	if err := w.dest.Commit(ctx, w.messages, next); err != nil {
		return err
	}
	w.committed, w.renewAt = next, began.Add(min(next.Lease.Duration/3, maxBackoff))
	w.lease.committed(next)
	w.monitor.reached(&next.Progress, asOf)
	w.monitor.committed(steps, time.Since(began))
	for i := range steps {
		if steps[i].stored != nil {
			close(steps[i].stored)
		}
	}
	w.pending = slices.Delete(w.pending, 0, len(steps))
	return nil
}

// messageAt returns the index of the step that holds the nth message.
func messageAt(steps []step, n int) int {
	return slices.IndexFunc(steps, func(s step) bool {
		if s.hasMessage() {
			n--
		}
		return n < 0
	})
}

func describe(m Message) string {
	if m.Type == "" {
		return fmt.Sprintf("the value of key %s (%d bytes)", m.Subject, len(m.Body))
	}
	return fmt.Sprintf("event %s (%s, subject %q, %d bytes)", m.ID, m.Type, m.Subject, len(m.Body))
}
