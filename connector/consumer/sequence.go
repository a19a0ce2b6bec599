package consumer

import "iggybridge/connector/event"

// Place is where an event stands to those before it.
type Place int

// The places of an event.
const (
	// InOrder follows the last event, or is the first.
	InOrder Place = iota
	// Repeat is to be dropped: it has been passed before, or something else has put it among the feed's events.
	Repeat
	// AfterGap is new, but events before it may be missing.
	AfterGap
)

// A Sequence follows a feed or a route that is read in order. The zero value is
// ready. It is not safe for concurrent use.
type Sequence struct{ events event.Sequence }

// Observe places e, and moves on to it unless it is a repeat. So each gap is reported once.
func (s *Sequence) Observe(e Event) Place {
	switch place := s.events.Observe(&e.Event); {
	case place.Ignored():
		return Repeat
	case place == event.AfterGap:
		return AfterGap
	}
	return InOrder
}
