package consumer

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
)

// Why a [Mirror] is not current, besides [ErrNotUnderstood]. The next rebuild cures them all.
var (
	// ErrNoSnapshot means that there has been no whole snapshot yet, or none since Iggy's changes were lost.
	ErrNoSnapshot = errors.New("waiting for a snapshot")
	// ErrGap means that events are missing.
	ErrGap = errors.New("events are missing")
)

// A Mirror keeps Iggy's current state from the feed. It is the typed view of an
// [entity.Fold]. While that is not exact, it keeps its last good state.
//
// The zero value is ready. It is safe for concurrent use, and readers never wait.
type Mirror struct {
	view atomic.Pointer[View]

	mu       sync.Mutex
	fold     *entity.Fold
	watchers []func(change)
}

// View returns the present state.
func (m *Mirror) View() View {
	if v := m.view.Load(); v != nil {
		return *v
	}
	return View{}
}

// Current is short for m.View().Current().
func (m *Mirror) Current() bool { return m.View().Current() }

// Apply takes the next message of the feed, and runs the callbacks for it.
//
// An error is worth logging, but keep feeding: if it wraps [ErrGap] or
// [ErrNotUnderstood], the mirror has stopped until the next rebuild. Any other
// means that the message was not an event of this feed, and was left out.
func (m *Mirror) Apply(message []byte) error {
	e, err := event.Decode(message)
	if err != nil {
		return err
	}
	if e.OfRoute() {
		return errors.New("not an event of the feed, but of a route")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.fold == nil {
		m.fold = entity.NewFold(entity.Scope{})
	}
	switch place := m.fold.Place(&e); place {
	case event.Foreign:
		return fmt.Errorf("not an event of this feed, but of the source %.80q", e.Source)
	case event.Repeat:
		return nil
	default:
		return m.stop(m.take(e, place))
	}
}

// take folds an event, and returns why the mirror must stop, if the event is to blame.
func (m *Mirror) take(e event.Event, place event.Place) error {
	base := m.fold.Base()
	changes, gap := m.foldEvent(e)
	switch {
	case m.fold.Lost() != 0:
		m.doubt()
		return faultOf(&e, place, gap)
	case m.fold.Base() != base:
		return m.publish(m.changesSinceView())
	case !m.Current():
		return nil // it could not decode an earlier change
	}
	return m.publish(changes)
}

// foldEvent returns what a record changed, and the gap that the event revealed, if any.
func (m *Mirror) foldEvent(e event.Event) (changes []mirror.Change, gap *entity.Gap) {
	collect := func(told *entity.Event) error {
		if c := told.Change; c != nil {
			changes = append(changes, mirror.Change{Group: iggy.GroupNamed(c.Group), Subject: told.Subject, Before: c.Before, After: c.After})
		} else if told.Gap != nil {
			gap = told.Gap
		}
		return nil
	}
	if e.Kind() != event.KindCompleted {
		_ = m.fold.Apply(e, collect) // collect returns no error
		return changes, gap
	}
	// A snapshot is compared with the view, which may be older than the fold's state.
	base := m.fold.Base()
	_ = m.fold.Apply(e, nil)
	if m.fold.Base() == base {
		gap = m.fold.Gap()
	}
	return nil, gap
}

// faultOf returns nil for a loss that the bridge announces, since its snapshot is on the way.
func faultOf(e *event.Event, place event.Place, gap *entity.Gap) error {
	missing := fmt.Errorf("%w in or before epoch %.80q", ErrGap, e.Epoch)
	switch {
	case e.Kind() == event.KindStarted:
		return nil
	case place == event.AfterGap:
		return missing
	case gap == nil:
		return nil
	case gap.Reason == entity.UnknownRecord:
		return fmt.Errorf("event %.80q is %w", e.ID, ErrNotUnderstood)
	case e.Seq == 1, gap.Reason == event.Initial:
		return nil
	}
	return missing
}

// stop waits for the next rebuild, unless err is nil.
func (m *Mirror) stop(err error) error {
	if err != nil {
		v := m.View()
		v.err = err
		m.view.Store(&v)
	}
	return err
}

// doubt ends being current, but keeps an earlier reason for that.
func (m *Mirror) doubt() {
	if m.Current() {
		_ = m.stop(ErrNoSnapshot)
	}
}

func (m *Mirror) changesSinceView() []mirror.Change {
	v := m.View()
	switch {
	case v.state == nil:
		return slices.Collect(mirror.Replacement(mirror.New(0), m.fold.State()))
	case v.logID != m.fold.LogID():
		return slices.Collect(mirror.Replacement(v.state, m.fold.State()))
	}
	return slices.Collect(mirror.Succession(v.state, m.fold.State()))
}

// publish shows readers the fold's state, and then tells the watchers how it differs.
func (m *Mirror) publish(raw []mirror.Change) error {
	changes, err := decodeChanges(raw)
	if err != nil {
		return err
	}
	next := m.View()
	if len(raw) > 0 || next.state == nil {
		next.state, next.names = m.fold.State().Clone(), next.names.after(changes)
	}
	next.logID, next.op, next.groups, next.err = m.fold.LogID(), m.fold.Op(), m.fold.Groups(), nil
	m.view.Store(&next)
	for _, c := range changes {
		if !next.groups.Has(c.group) {
			continue // no longer in the feed, which is not a delete
		}
		for _, notify := range m.watchers {
			notify(c)
		}
	}
	return nil
}
