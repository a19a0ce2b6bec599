package route_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/route"
	"iggybridge/internal/test/memfeed"
	"iggybridge/internal/test/testbed"
)

const (
	largeItems = 100
	itemBytes  = 40 << 10
	stateBytes = largeItems * itemBytes
)

// largeSnapshot returns a feed whose streams have ids that no other generation has.
func largeSnapshot(generation int) (feed [][]byte) {
	var place progress.Feed
	add := func(e event.Event) {
		e.Source, e.LogID = "/iggy", "log"
		place.Number(&e)
		feed = append(feed, e.Encode())
	}
	add(event.Started{Reason: event.Initial, LogID: "log", Op: 1, Groups: iggy.Known.Names()}.Event())
	for i := range largeItems {
		id := generation*largeItems + i
		raw := fmt.Appendf(nil, `{"group":"streams","stream_id":%d,"name":%q}`, id, strings.Repeat("x", itemBytes))
		add(event.Item(iggy.Item{Group: iggy.Streams, Subject: fmt.Sprint("streams/", id), Raw: raw}))
	}
	add(event.Completed{LogID: "log", Op: 1, Items: largeItems}.Event())
	return feed
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func runUntilReady(t *testing.T, feed *route.Feed) (stop func()) {
	r, stop := run(t, feed, new(store), config(entity.Scope{Groups: iggy.Users}, route.Start{}))
	testbed.Eventually(t, "the route is ready", func() bool { return r.Status().Ready })
	return stop
}

func TestWhatARouteHeldDoesNotOutliveItsTerm(t *testing.T) {
	stored := new(memfeed.Feed)
	feed := &route.Feed{Reader: stored}
	before := liveHeap()
	for generation := range 8 {
		stored.Reset()
		stored.Append(largeSnapshot(generation)...)
		runUntilReady(t, feed)()
	}
	stored.Reset()
	if grown := liveHeap() - before; grown > stateBytes {
		t.Errorf("%d bytes are still held, where one state has %d", grown, stateBytes)
	}
	runtime.KeepAlive(feed)
}

func TestTheRoutesOfOneFeedHoldEachItemOnce(t *testing.T) {
	feed := &route.Feed{Reader: memfeed.Of(largeSnapshot(0)...)}
	runUntilReady(t, feed)
	before := liveHeap()
	for range 8 {
		runUntilReady(t, feed)
	}
	if grown := liveHeap() - before; grown > 3*stateBytes {
		t.Errorf("eight more routes take %d bytes, where one state has %d", grown, stateBytes)
	}
}
