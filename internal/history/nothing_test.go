package history_test

import (
	"testing"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/history"
	"iggybridge/internal/test/testbed"
)

func TestNoAccessIsClaimedOnlyUpToTheLastSignOfLife(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{Now: ticking()})
	b.Iggy.CreateUser("ann")
	created := lastTime(b)
	b.Iggy.CreateStream("shop")
	feed := feedOf(b)
	for until, want := range map[string]string{created: "There was no such access.", "": "There was no such access up to that sign."} {
		_, notes := told(t, feed, history.Access, history.Words{User: "ann", Since: created, Until: until}, history.Text)
		testbed.MustHold(t, notes, want)
	}
}
