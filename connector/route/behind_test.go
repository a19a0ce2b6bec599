package route_test

import (
	"errors"
	"testing"

	"iggybridge/connector/iggy/iggytest"
)

// cutFeedAt leaves the feed as a broker shows it that has fallen behind its cluster.
func (r *rig) cutFeedAt(end int64) {
	r.feed.Fail(errors.New("the broker is gone"))
	r.feed.Reset()
	r.feed.Append(r.bridge.Events()[:end]...)
	r.copied = int(end)
	r.feed.Fail(nil)
}

func TestARouteWaitsForABrokerThatIsBehindItsPlace(t *testing.T) {
	for _, name := range []string{"at a restart", "at a restart, before its base", "while it runs"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.start()
			r.expect(initialA, initialRoot, "synced")
			earlierEnd := r.end()
			if name == "at a restart, before its base" {
				r.snapshot()
			}
			r.CreateStream("b")
			r.publish()
			r.expect(createdB)

			if name == "while it runs" {
				r.feed.Fail(errors.New("the broker is gone"))
				r.awaitProblem("the broker is gone")
				r.cutFeedAt(earlierEnd)
			} else {
				r.stop()
				r.cutFeedAt(earlierEnd)
				r.start()
			}
			r.awaitProblem("ends before the route's place")
			r.CreateStream("c")
			r.publish()
			r.expect(createdC)
			r.keepsPromise()
		})
	}
}

func TestARouteStartsAfreshOnceAShortFeedHoldsSomethingNewer(t *testing.T) {
	r := newRig(t)
	r.start()
	r.expect(initialA, initialRoot, "synced")
	earlierEnd := r.end()
	for range 20 {
		r.ChangePassword(0, iggytest.Password)
	}
	r.publish()
	r.settle()
	r.stop()
	r.news()

	published := r.copied
	r.cutFeedAt(earlierEnd)
	r.start()
	r.awaitProblem("ends before the route's place")
	r.copied = published // what was cut is gone for good
	r.snapshot()
	r.expect("gap feed_expired true", initialA, initialRoot, "synced", "gap feed_gap false", "synced")
}
