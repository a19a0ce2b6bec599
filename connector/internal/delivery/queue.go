// Package delivery holds a destination and commits steps to it. It knows
// nothing of where the steps come from.
package delivery

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/event"
)

// A Step is one message, or none, and the progress that holds once it is
// stored. A commit can therefore end after any step.
type Step struct {
	Message connector.Message
	After   progress.Progress
	// AsOf is when the server last had nothing that is newer than this step.
	AsOf time.Time
	// Completes is set on the last step of a rebuild.
	Completes event.Reason
	// stored, if set, is closed when the step has been committed.
	stored chan struct{}
}

// MessageOf encodes an event that has its place in a feed or a route.
func MessageOf(e *event.Event) connector.Message {
	return connector.Message{Type: e.Type, ID: e.ID, Epoch: e.Epoch, Seq: e.Seq, Subject: e.Subject, Body: e.Encode()}
}

func (s Step) hasMessage() bool { return s.Message.Type != "" || s.Message.Subject != "" }

const (
	// stepBytes is about what a step takes besides its body.
	stepBytes = 576
	// sendBytes is the size at which steps are sent without a call of Send.
	sendBytes = 192 << 10
	// maxSends bounds the calls of Send whose steps wait for the writer.
	maxSends = 512
)

// A Queue carries one term's steps from the producer to the writer. Its methods
// wait while it is full, and do nothing once the term has ended.
type Queue struct {
	term context.Context
	// size bounds the bytes of the steps that wait for the writer.
	size int64
	room *semaphore.Weighted
	sent chan []Step
	// spare takes emptied slices back to the producer.
	spare chan []Step

	unsent      []Step
	unsentBytes int64
	last        Step
}

func newQueue(term context.Context, from progress.Progress, size int64) *Queue {
	return &Queue{
		term: term, size: size, room: semaphore.NewWeighted(size),
		sent: make(chan []Step, maxSends), spare: make(chan []Step, size/sendBytes/2),
		last: Step{After: from},
	}
}

// Put adds a step. The writer may not see it before the next Send.
func (q *Queue) Put(s Step) {
	q.unsent = append(q.unsent, s)
	if q.unsentBytes += stepBytes + int64(len(s.Message.Body)); q.unsentBytes >= sendBytes {
		q.Send()
	}
}

// Send hands the steps that were put to the writer.
func (q *Queue) Send() {
	steps, size := q.unsent, min(q.unsentBytes, q.size)
	if len(steps) == 0 {
		return
	}
	q.last = Step{After: steps[len(steps)-1].After, AsOf: steps[len(steps)-1].AsOf}
	select {
	case q.unsent = <-q.spare:
	default:
		q.unsent = nil
	}
	if q.unsentBytes = 0; q.room.Acquire(q.term, size) == nil {
		select {
		case q.sent <- steps:
		case <-q.term.Done():
		}
	}
}

// Flush returns nil once every step that was put has been committed.
func (q *Queue) Flush() error {
	q.Send()
	last := q.last
	last.stored = make(chan struct{})
	q.Put(last)
	q.Send()
	select {
	case <-last.stored:
		return nil
	case <-q.term.Done():
		return q.term.Err()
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
	q.room.Release(min(int64(len(steps)*stepBytes+sizeOf(steps)), q.size))
	return steps, open
}

func (q *Queue) recycle(steps []Step) {
	clear(steps)
	select {
	case q.spare <- steps[:0]:
	default:
	}
}
