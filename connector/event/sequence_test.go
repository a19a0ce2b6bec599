package event_test

import (
	"fmt"
	"testing"
	"time"

	"iggybridge/connector/event"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func changeAt(epoch string, seq, op uint64, at time.Time) event.Event {
	return event.Event{
		ID: fmt.Sprint(op, "-0-00"), Type: event.TypePrefix + "change.streams.stream_deleted",
		Source: "/iggy", LogID: "log", Epoch: epoch, Seq: seq, Time: at,
	}
}

func expectPlace(t *testing.T, s *event.Sequence, e event.Event, want event.Place) {
	t.Helper()
	if got := s.Observe(&e); got != want {
		t.Errorf("%s is placed as %d, want %d", e.Encode(), got, want)
	}
}

func TestAReaderThatStartsInsideAnEpochKeepsToItsSource(t *testing.T) {
	for _, kind := range []string{"change.streams.stream_deleted", "rebuild.started", "rebuild.completed"} {
		var s event.Sequence
		expectPlace(t, &s, changeAt("a", 7, 7, noon), event.InOrder)
		expectPlace(t, &s, changeAt("a", 8, 8, noon), event.InOrder)
		expectPlace(t, &s, event.Event{Type: event.TypePrefix + kind, Source: "/other", Epoch: "theirs", Seq: 1}, event.Foreign)
		expectPlace(t, &s, changeAt("a", 9, 9, noon), event.InOrder)
	}
}

func TestALoneForeignEventAtTheStartDoesNotShutTheFeedOut(t *testing.T) {
	var s event.Sequence
	expectPlace(t, &s, event.Event{Type: event.TypePrefix + "item.users", Source: "/other", Epoch: "theirs", Seq: 5}, event.InOrder)
	expectPlace(t, &s, changeAt("a", 7, 7, noon), event.AfterGap)
	expectPlace(t, &s, changeAt("a", 8, 8, noon), event.InOrder)
}

func TestAChangeFromBeforeTheReadingIsARepeatAndALaterOneShowsAGap(t *testing.T) {
	var s event.Sequence
	marker := event.Started{Reason: event.Periodic, LogID: "log", Op: 10}.Event()
	marker.Source, marker.LogID, marker.Epoch, marker.Seq, marker.Time = "/iggy", "log", "c", 1, noon
	expectPlace(t, &s, marker, event.InOrder)
	expectPlace(t, &s, changeAt("a", 3, 5, noon.Add(time.Hour)), event.Repeat)   // by a clock that is ahead
	expectPlace(t, &s, changeAt("a", 9, 50, noon.Add(-time.Hour)), event.Repeat) // of a history that a restore has undone
	expectPlace(t, &s, changeAt("d", 4, 11, noon.Add(time.Hour)), event.AfterGap)
}

func TestARescueThatGoesBackAndKnowsNoEarlierEpochIsFollowed(t *testing.T) {
	var s event.Sequence
	expectPlace(t, &s, changeAt("a", 7, 7, noon), event.InOrder)
	opening := changeAt("b", 1, 2, noon.Add(-time.Hour))
	opening.Reason = event.DestinationLost
	expectPlace(t, &s, opening, event.AfterGap)
	expectPlace(t, &s, changeAt("b", 2, 7, noon), event.InOrder)
	expectPlace(t, &s, changeAt("b", 3, 8, noon), event.InOrder)
	expectPlace(t, &s, opening, event.Repeat)
}
