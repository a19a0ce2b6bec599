package connector

import (
	"context"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"iggybridge/connector/event"
	"iggybridge/internal/progress"
)

// A step is one message, or none, and the progress that holds once it is
// stored. A commit can therefore end after any step.
type step struct {
	message Message
	after   progress.Progress
	// asOf is when the server last had nothing that is newer than this step.
	asOf time.Time
	// completes is set on the last step of a rebuild.
	completes event.Reason
	// stored, if set, is closed when the step has been committed.
	stored chan struct{}
}

func (s *step) hasMessage() bool { return s.message.Type != "" || s.message.Subject != "" }

// A draft is the progress as the follower sees it, ahead of the destination,
// and the steps that it has not yet handed to the writer.
type draft struct {
	progress.Progress
	asOf  time.Time
	steps []step
}

// add drafts a message after which the present progress holds.
func (d *draft) add(m Message) { d.steps = append(d.steps, d.step(m)) }

// mark drafts the present progress alone.
func (d *draft) mark() { d.add(Message{}) }

func (d *draft) step(m Message) step { return step{message: m, after: d.Progress, asOf: d.asOf} }

const (
	// readAhead bounds the bytes in the outbox, and so the memory of a sink's outage.
	readAhead = 2 << 20
	// stepSize is about what a step takes besides its body.
	stepSize = 512
)

// An outbox carries steps from the follower to the writer.
type outbox struct {
	runs chan run
	room *semaphore.Weighted
	// spare takes emptied slices back to the follower.
	spare chan []step
}

// A run is a sequence of steps. That of a snapshot is made as it is taken, and has no size.
type run struct {
	steps iter.Seq[step]
	size  int64
}

func newOutbox() *outbox {
	return &outbox{runs: make(chan run, readAhead/stepSize), room: semaphore.NewWeighted(readAhead), spare: make(chan []step, 1)}
}

// send hands over the draft's steps, and waits while the outbox is full.
func (o *outbox) send(ctx context.Context, d *draft) error {
	steps, size := d.steps, 0
	if len(steps) == 0 {
		return nil
	}
	select {
	case d.steps = <-o.spare:
	default:
		d.steps = nil
	}
	for i := range steps {
		size += stepSize + len(steps[i].message.Body)
	}
	return o.push(ctx, size, func(yield func(step) bool) {
		slices.Values(steps)(yield)
		clear(steps)
		select {
		case o.spare <- steps[:0]:
		default:
		}
	})
}

func (o *outbox) push(ctx context.Context, size int, steps iter.Seq[step]) error {
	r := run{steps, int64(min(max(size, stepSize), readAhead))}
	if err := o.room.Acquire(ctx, r.size); err != nil {
		return err
	}
	o.runs <- r // there is a slot for the smallest size of run
	return nil
}

// flush returns once everything that was drafted has been committed.
func (o *outbox) flush(ctx context.Context, d *draft) error {
	last := d.step(Message{})
	last.stored = make(chan struct{})
	d.steps = append(d.steps, last)
	if err := o.send(ctx, d); err != nil {
		return err
	}
	select {
	case <-last.stored:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// close tells the writer to finish what is there and to let go of the lease.
func (o *outbox) close() { close(o.runs) }

// A signal stays raised until it is settled, and also ends a sleep.
type signal struct {
	pending atomic.Int64
	wake    chan struct{}
}

func newSignal() *signal { return &signal{wake: make(chan struct{}, 1)} }

func (s *signal) raise() {
	s.pending.Add(1)
	select {
	case s.wake <- struct{}{}:
	default:
	}
}
