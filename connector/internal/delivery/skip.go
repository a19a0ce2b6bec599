package delivery

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"iggybridge/connector"
	"iggybridge/internal/base/delay"
)

// A Skipper is a [Producer] whose messages an operator may pass over.
type Skipper interface {
	// InPlaceOf returns the message that tells consumers of a skipped one, with
	// the same number. It returns false if they are to hear nothing, and later messages are
	// then made again with lower numbers. An empty message leaves the number unused instead.
	InPlaceOf(skipped connector.Message) (connector.Message, bool)
}

// errRenumber ends a term whose queued messages count one that was dropped.
var errRenumber = errors.New("a message was dropped")

// A skipDesk takes an operator's request to the writer. The request names
// one message, so that it can never pass over another.
type skipDesk struct {
	// wake ends the writer's pause.
	wake chan struct{}

	mu sync.Mutex
	// held is the id of the message that the destination fails to take, if any.
	held string
	// wanted is the id that was asked for, and skipped the last that was passed over.
	wanted, skipped string
}

func newSkipDesk() *skipDesk { return &skipDesk{wake: make(chan struct{}, 1)} }

// hold notes which message fails, or that none does. A request for another lapses.
func (d *skipDesk) hold(id string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.held = id
	if d.wanted != id {
		d.wanted = ""
	}
}

// request asks for the held message to be skipped, and returns its id, or "" if there is none.
func (d *skipDesk) request() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.wanted = d.held
	// An earlier request may have yet to learn its outcome, so that stays unless the message is back.
	if d.skipped == d.held {
		d.skipped = ""
	}
	select {
	case d.wake <- struct{}{}:
	default:
	}
	return d.wanted
}

func (d *skipDesk) withdraw() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.wanted = ""
}

// grant reports whether the message with this id is to be skipped, and then counts it as skipped.
func (d *skipDesk) grant(id string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.wanted == "" || d.wanted != id {
		return false
	}
	d.skipped = id
	d.held, d.wanted = "", ""
	return true
}

func (d *skipDesk) outcome(id string) (skipped, waiting bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.skipped == id, d.wanted == id
}

// Skip passes over the oldest message, if the destination fails to take it, and
// returns its id. If ctx ends while a commit is under way, the request stands.
// It may be called at any time, if the producer is a [Skipper].
func (h *Holder) Skip(ctx context.Context) (id string, err error) {
	id = h.skips.request()
	if id == "" {
		return "", h.whyNotHeld()
	}
	for {
		skipped, waiting := h.skips.outcome(id)
		switch {
		case skipped:
			return id, nil
		case !waiting:
			return "", h.whyNotHeld()
		case ctx.Err() == nil:
			delay.Sleep(ctx, 20*time.Millisecond, nil)
		case h.monitor.Status().Role == connector.Active:
			return id, nil
		default:
			h.skips.withdraw()
			return "", h.whyNotHeld()
		}
	}
}

func (h *Holder) whyNotHeld() error {
	switch s := h.monitor.Status(); {
	case s.Role == connector.Standby:
		return fmt.Errorf("this bridge is a standby for it: ask the holder, %s", s.Holder)
	case s.Problem != "":
		return fmt.Errorf("it is not held at an event, and no skip cures its problem: %s", s.Problem)
	}
	return errors.New("it is not held at any event")
}

// oldestMessage returns the first pending step that has one, and its index, or nil.
func (w *writer) oldestMessage() (*Step, int) {
	at := messageAt(w.pending, 0)
	if at < 0 {
		return nil, 0
	}
	return &w.pending[at], at
}

// skipIfAsked replaces or drops the oldest message.
func (w *writer) skipIfAsked(ctx context.Context) error {
	oldest, at := w.oldestMessage()
	if oldest == nil || !w.skips.grant(oldest.Message.ID) {
		return nil
	}
	w.monitor.log.Warn("skipping an event on request", "id", oldest.Message.ID, "type", oldest.Message.Type, "subject", oldest.Message.Subject)
	w.monitor.Recovered(connector.CauseSink)
	w.clearFailures()
	w.offerAt = time.Time{}
	if notice, ok := w.skipper.InPlaceOf(oldest.Message); ok {
		oldest.Message = notice
		return nil
	}
	oldest.Message = connector.Message{}
	oldest.After.Feed.Seq--
	if err := w.commit(ctx, w.pending[:at+1], w.lease.self); err != nil {
		return errors.Join(errRenumber, err)
	}
	return errRenumber
}
