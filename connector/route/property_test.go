package route_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/route"
	"iggybridge/internal/base/rawjson"
	"iggybridge/internal/test/feedtest"
	"iggybridge/internal/test/memfeed"
	"iggybridge/internal/test/promise"
	"iggybridge/internal/test/testbed"
)

// With one event to a commit, an unbroken run leaves every checkpoint that a
// crash could. A route that starts from any of them must send what that run did.
func TestThePromiseHoldsWhereverARouteRestarts(t *testing.T) {
	if testing.Short() {
		t.Skip("it restarts a route after every event")
	}
	for seed, streams := range [][]string{nil, {"*a*", "*e*"}} {
		t.Run(fmt.Sprint(streams), func(t *testing.T) {
			t.Parallel()
			bridge := feedtest.Eventful(t, uint64(seed))
			feed, cfg := bridge.Events(), config(entity.Scope{Streams: streams}, route.Start{Earliest: true})
			whole := &store{maxBatch: 1}
			r, stop := run(t, &route.Feed{Reader: memfeed.Of(feed...)}, whole, cfg)
			testbed.Eventually(t, "the route has read the whole feed", func() bool {
				s := r.Status()
				return s.Ready && time.Since(s.CompleteAt) < time.Minute && s.Op == bridge.Iggy.HeadOp() && s.LogID == bridge.Iggy.LogID() &&
					(promise.Route{Streams: streams}).Check(whole.all(), bridge.Iggy) == nil
			})
			stop()

			inside := map[string]int{}
			for i, from := range whole.history {
				at := from.checkpoint.Route
				if !at.Placed() {
					continue // another start would choose other ids
				}
				until := whole.history[min(i+3, len(whole.history)-1)]
				resumesAlike(t, cfg, feed[:until.checkpoint.Route.At.Offset+1], from, whole.events[from.events:until.events])
				if at.Done > 0 && from.events < len(whole.events) {
					inside[rawjson.Text(rawjson.Get(rawjson.Get(whole.events[from.events], "data"), "cause"))]++
				}
			}
			if inside["initial"] == 0 || inside["cascade"] == 0 || inside["snapshot"] == 0 || streams != nil && inside["scope"] == 0 {
				t.Errorf("the restarts inside the events of one cause were only %v", inside)
			}
		})
	}
}

func resumesAlike(t *testing.T, cfg route.Config, feed [][]byte, from commit, want [][]byte) {
	enough := make(chan struct{})
	reached := sync.OnceFunc(func() { close(enough) })
	resumed := &store{saved: from.checkpoint.Encode(), stored: func(events int) {
		if events >= len(want) {
			reached()
		}
	}}
	_, stop := run(t, &route.Feed{Reader: memfeed.Of(feed...)}, resumed, cfg)
	defer stop()
	select {
	case <-enough:
	case <-time.After(time.Minute):
		t.Fatalf("from %s the route sent only %d events", from.checkpoint.Encode(), len(resumed.all()))
	}
	for i, got := range resumed.all()[:len(want)] {
		if !rawjson.Equal(got, want[i]) {
			t.Fatalf("from %s the route sent\n%s\nwant\n%s", from.checkpoint.Encode(), got, want[i])
		}
	}
}
