package feed_test

import (
	"testing"

	"iggybridge/connector/event"
	"iggybridge/connector/feed"
)

// In Kafka the first offsets can hold only the markers of transactions, so that a search has one empty offset left.
func TestASearchEndsWhereverTheFirstEventLies(t *testing.T) {
	for empty := range 4 {
		for changes := range 80 {
			s := newScript()
			s.events = make([][]byte, empty)
			want := s.snapshot(event.Initial, 1, 1)
			s.changes(changes)
			if found, err := feed.Newest(t.Context(), s.feed()); err != nil || found.Offset != want {
				t.Errorf("after %d empty offsets and with %d changes: offset %d, %v", empty, changes, found.Offset, err)
			}
		}
	}
}
