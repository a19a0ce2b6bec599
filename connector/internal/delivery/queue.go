package delivery

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"iggybridge/checkpoint/progress"
)

const (
	// stepBytes is about what a step takes besides its body.
	stepBytes = 600
	// sendBytes is the size at which steps are sent without a call of Send.
	sendBytes = 192 << 10
	// maxSends bounds the calls of Send whose steps wait for the writer.
	maxSends = 512
)

// A Queue carries one term's steps from the producer to the writer. Its methods
// wait while it is full, and do nothing once the term has ended.
type Queue struct {
	// ctx ends with the term.
	ctx context.Context
	// capacity bounds the bytes of the steps that wait for the writer, and room counts them.
	capacity int64
	room     *semaphore.Weighted
	sent     chan []Step
	// spare takes emptied slices back to the producer, which saves an allocation for each Send.
	spare chan []Step

	// These belong to the producer's goroutine.
	unsent      []Step
	unsentBytes int64
	// lastSent has the progress of the last step that was sent, and no message.
	lastSent Step
}

func newQueue(ctx context.Context, from progress.Progress, capacity int64) *Queue {
	return &Queue{
		ctx:      ctx,
		capacity: capacity,
		room:     semaphore.NewWeighted(capacity),
		sent:     make(chan []Step, maxSends),
		spare:    make(chan []Step, capacity/sendBytes),
		lastSent: Step{After: from},
	}
}

// Put adds a step. The writer may not see it before the next Send.
func (q *Queue) Put(s Step) {
	q.unsent = append(q.unsent, s)
	q.unsentBytes += stepBytes + int64(len(s.Message.Body))
	if q.unsentBytes >= sendBytes {
		q.Send()
	}
}

// Send hands the steps that were put to the writer.
func (q *Queue) Send() {
	steps := q.unsent
	if len(steps) == 0 {
		return
	}
	size := min(q.unsentBytes, q.capacity) // or else a huge step would wait for ever
	last := &steps[len(steps)-1]
	q.lastSent = Step{After: last.After, AsOf: last.AsOf}
	q.unsent = q.emptySlice()
	q.unsentBytes = 0

	if err := q.room.Acquire(q.ctx, size); err != nil {
		return
	}
	select {
	case q.sent <- steps:
	case <-q.ctx.Done():
	}
}

func (q *Queue) emptySlice() []Step {
	select {
	case steps := <-q.spare:
		return steps
	default:
		return nil
	}
}

// Flush returns nil once every step that was put has been committed.
func (q *Queue) Flush() error {
	q.Send()
	last := q.lastSent
	last.stored = make(chan struct{})
	q.Put(last)
	q.Send()
	select {
	case <-last.stored:
		return nil
	case <-q.ctx.Done():
		return q.ctx.Err()
	}
}

// close tells the writer that nothing more will come.
func (q *Queue) close() {
	q.Send()
	close(q.sent)
}

// take returns the steps of one Send, or none if there are none by the deadline.
func (q *Queue) take(ctx context.Context, deadline time.Time) (steps []Step, open bool) {
	select {
	case steps, open = <-q.sent:
	default:
		wait := time.Until(deadline)
		if wait <= 0 {
			return nil, true
		}
		select {
		case steps, open = <-q.sent:
		case <-time.After(wait):
			return nil, true
		case <-ctx.Done():
			return nil, true
		}
	}
	size := int64(len(steps)*stepBytes + sizeOf(steps))
	q.room.Release(min(size, q.capacity))
	return steps, open
}

// recycle gives back a slice that take returned.
func (q *Queue) recycle(steps []Step) {
	clear(steps)
	select {
	case q.spare <- steps[:0]:
	default:
	}
}
