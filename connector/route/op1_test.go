package route_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/route"
	"iggybridge/internal/test/testbed"
)

// A fillingWriter has published up to an op, of those that Iggy had at the start.
type fillingWriter struct {
	idleWriter
	op   atomic.Uint64
	head uint64
}

func (w *fillingWriter) Status() connector.Status {
	return connector.Status{Role: connector.Active, Op: w.op.Load(), HeadOp: w.head}
}

func (r *rig) awaitProblem(phrase string) {
	r.t.Helper()
	testbed.Eventually(r.t, "the route says "+phrase, func() bool { return strings.Contains(r.route.Status().Problem, phrase) })
}

func TestARouteFromLatestSendsNoneOfTheOldChangesWithWhichAFeedFills(t *testing.T) {
	for _, knowsHead := range []bool{true, false} {
		t.Run(map[bool]string{true: "beside the feed's writer", false: "in another process"}[knowsHead], func(t *testing.T) {
			r := newRigWithoutFeed(t)
			r.DeleteStream(r.CreateStream("old"))
			r.CreateStream("a")
			writer := &fillingWriter{head: r.HeadOp()}
			from := &route.Feed{Reader: r.feed}
			if knowsHead {
				from.Writer = writer
			}
			r.cfg.Start.Latest = true
			r.route, r.stop = run(t, from, r.store, r.cfg)
			r.awaitProblem("waiting for a snapshot")

			r.CreateStream("b")
			r.bridge.Config.From = iggy.Earliest
			r.bridge.Start()
			r.publish()
			writer.op.Store(r.HeadOp())
			r.expect(createdB)
		})
	}
}

func TestAHeartbeatDoesNotHideThatAFeedBeginsAtOp1(t *testing.T) {
	r := newRigWithoutFeed(t)
	r.bridge.Config.From, r.bridge.Config.Groups = iggy.Earliest, iggy.Streams
	r.bridge.Config.HeartbeatInterval = time.Millisecond
	r.bridge.Start()
	testbed.Eventually(t, "a heartbeat", func() bool { return len(r.bridge.Events()) > 0 })
	r.CreateStream("a")
	r.publish()
	r.cfg.Start.Earliest = true
	r.start()
	r.expect("synced", "record created streams/0")
}

func TestAFeedThatBeganAtACursorNeverClaimsToBeginAtOp1(t *testing.T) {
	r := newRigWithoutFeed(t)
	r.CreateStream("a")
	newest, err := r.bridge.Source().Read(t.Context(), iggy.Query{From: iggy.Latest, Limit: 1})
	must(t, err)
	r.bridge.Config.After = newest.Next
	r.bridge.Start()
	r.bridge.Settle()
	r.bridge.Stop()

	r.bridge.Config.After, r.bridge.Config.From = "", iggy.Earliest // over which the checkpoint wins
	r.CreateStream("b")
	r.bridge.Start()
	r.bridge.Settle()
	first, err := event.Decode(r.bridge.Events()[0])
	must(t, err)
	if opening, _ := first.Opening(); opening.Lost != iggy.Known {
		t.Errorf("the feed opens with %s", first.Encode())
	}
}

func TestARouteFromLatestThatStartsInALossTellsOfItOnce(t *testing.T) {
	r := newRig(t)
	r.Append("quotas", "quota_set", `"quota":5`)
	r.bridge.Settle()
	for _, m := range r.bridge.BeforeLastSnapshot()[r.copied:] {
		r.feed.Append(m.Body)
	}
	r.cfg.Start.Latest = true
	r.start()
	r.expect("gap unknown_record false")
}
