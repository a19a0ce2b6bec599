package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"iggybridge/connector"
)

// Publish implements [connector.Sink]. It does not wait, neither after a failure nor between chat
// posts: it returns a [*connector.BusyError] that says for how long to, and how many were delivered.
func (s *Sink) Publish(ctx context.Context, messages []connector.Message) error {
	done := s.ahead.Skip(messages)
	s.ahead.Finish(messages[:done])
	turnEnds := time.Now().Add(turn)
	for done < len(messages) {
		if time.Now().After(turnEnds) {
			return &connector.BusyError{Delivered: done}
		}
		delivered, err := s.deliverNext(ctx, messages[done:])
		if busy, ok := errors.AsType[*connector.BusyError](err); ok {
			busy.Delivered = done
			return busy
		}
		if connector.Stops(err) && done > 0 {
			return &connector.BusyError{Delivered: done} // so that a restart does not repeat them
		}
		if err != nil {
			return err
		}
		done += delivered
	}
	return nil
}

// deliverNext makes at most one request, and counts the first messages that are done with.
// With none and no error, it has learnt something for the next call.
func (s *Sink) deliverNext(ctx context.Context, offered []connector.Message) (int, error) {
	if err := s.refreshTarget(); err != nil {
		return 0, s.hold(ctx, offered[:1], err)
	}
	if s.gone != nil {
		return 0, connector.Stop("%w", s.gone)
	}
	if s.isUnsent(offered[0]) {
		return 1, nil
	}
	if wait := time.Until(s.nextPostAt); wait > 0 {
		return 0, &connector.BusyError{Wait: wait}
	}

	p, err := s.pack(s.candidates(offered))
	s.held = nil
	if err != nil {
		return 0, s.hold(ctx, offered[:1], err)
	}
	got, err := s.send(ctx, p)
	if s.cfg.chat() != nil {
		s.nextPostAt = time.Now().Add(chatPace)
	}
	if err != nil {
		return 0, s.handleFailure(ctx, p, got, err)
	}

	s.backoff.Reset()
	s.allowance.noteTaken()
	delivered := min(len(p.messages), len(offered))
	s.ahead.Add(p.messages[delivered:])
	return delivered, nil
}

// refreshTarget reads the secrets again. What was learnt of one URL does not hold for another.
func (s *Sink) refreshTarget() error {
	fresh, err := s.cfg.readTarget(s.target)
	if err != nil {
		return fmt.Errorf("its settings could not be read again: %w", err)
	}
	if fresh.given.URL != s.target.given.URL {
		s.gone = nil
		s.allowance = allowance{}
		s.backoff.Reset()
	}
	s.target = fresh
	return nil
}

// candidates returns the messages that the next request may hold. One that
// failed is repeated as it was, under the same id, however many are offered now.
func (s *Sink) candidates(offered []connector.Message) []connector.Message {
	messages := offered
	if s.isRepeat(offered) {
		messages = s.held
	}
	messages = messages[:s.allowance.of(len(messages))]
	if unsent := slices.IndexFunc(messages, s.isUnsent); unsent > 0 {
		return messages[:unsent]
	}
	return messages
}

// isRepeat is false once an event was skipped, or another bridge has sent meanwhile.
func (s *Sink) isRepeat(offered []connector.Message) bool {
	if len(s.held) == 0 {
		return false
	}
	shared := min(len(s.held), len(offered))
	return slices.EqualFunc(s.held[:shared], offered[:shared], func(a, b connector.Message) bool {
		return a.ID == b.ID && a.Epoch == b.Epoch && a.Seq == b.Seq
	})
}

// handleFailure returns nil where the next request will differ, so that there is no problem yet.
func (s *Sink) handleFailure(ctx context.Context, p post, got answer, cause error) error {
	if got.status == http.StatusGone {
		s.gone = s.explain(p.messages, cause) // which stops the sink, unless the URL has been replaced by now
		return nil
	}
	if got.blamesContent() && s.allowance.shrink(p) {
		if got.retryAfter > 0 {
			return s.hold(ctx, p.messages, cause) // a long wait must show
		}
		return nil
	}
	s.held = slices.Clone(p.messages)
	s.transport.CloseIdleConnections() // so that the host is looked up again, in case it has moved
	return s.hold(ctx, p.messages, cause)
}

// hold returns the error with which the messages wait for another attempt.
func (s *Sink) hold(ctx context.Context, messages []connector.Message, cause error) error {
	err := s.explain(messages, cause)
	if ctx.Err() != nil {
		return err
	}
	if refused, ok := errors.AsType[*refusalError](cause); ok && refused.answer.retryAfter > 0 {
		return &connector.BusyError{Wait: refused.answer.retryAfter, Err: err}
	}
	wait := min(s.backoff.NextBackOff(), longestBackoff)
	return &connector.BusyError{Wait: max(wait, time.Until(s.nextPostAt)), Err: err}
}

func (s *Sink) explain(messages []connector.Message, cause error) error {
	err := fmt.Errorf("the webhook at %s did not take %s: %w", s.target.url.Host, describe(messages), cause)
	if s.cfg.Route != "" && mayBeTheEventsFault(cause) {
		return fmt.Errorf("%w, or pass the event with `iggybridge skip %s`", err, s.cfg.Route)
	}
	return err
}

func describe(messages []connector.Message) string {
	first := fmt.Sprintf("event %s (%s, subject %q)", messages[0].ID, messages[0].Type, messages[0].Subject)
	if len(messages) == 1 {
		return first
	}
	return fmt.Sprintf("the batch of %d that begins with %s", len(messages), first)
}
