package delivery

import (
	"fmt"
	"slices"
	"time"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/event"
)

// A Step is one message, or none, and the progress that holds once it is
// stored. A commit can therefore end after any step.
type Step struct {
	Message connector.Message
	After   progress.Progress
	// Time is that of the change behind the message, if there is one. It shows the lag while the message waits.
	Time time.Time
	// AsOf is when the server last had nothing that is newer than this step.
	AsOf time.Time
	// Completes is set on the last step of a rebuild.
	Completes event.Reason
	// stored, if set, is closed when the step has been committed.
	stored chan struct{}
}

// MessageOf encodes an event that has its place in a feed or a route.
func MessageOf(e *event.Event) connector.Message {
	return connector.Message{
		Type:    e.Type,
		ID:      e.ID,
		Epoch:   e.Epoch,
		Seq:     e.Seq,
		Subject: e.Subject,
		Body:    e.Encode(),
	}
}

func (s Step) hasMessage() bool { return s.Message.Type != "" || s.Message.Subject != "" }

func haveMessages(steps []Step) bool { return slices.ContainsFunc(steps, Step.hasMessage) }

// sizeOf returns the bytes of the steps' bodies.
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
		}
		if n == 0 {
			return i
		}
		n--
	}
	return -1
}

func nameOf(m connector.Message) string {
	if m.Type == "" {
		return fmt.Sprintf("the value of key %s (%d bytes)", m.Subject, len(m.Body))
	}
	return fmt.Sprintf("event %s (%s, subject %q, %d bytes)", m.ID, m.Type, m.Subject, len(m.Body))
}
