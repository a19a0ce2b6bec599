//go:build linux

package bench

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"iggybridge/connector/iggy"
	"iggybridge/connector/pipeline"
)

// giveBack is how long the bridge has to return its memory after a snapshot, unless the checking takes longer.
const giveBack = 3 * time.Second

const (
	secondsRow = "seconds"
	afterRow   = "MiB afterwards"
)

// A listing is a state with its recorded pages.
type listing struct {
	*source
	name  string
	state map[string]json.RawMessage
	size  float64 // of the items, in MiB
}

func newListing(t *testing.T, n int) listing {
	l := listing{source: newSource(t), name: fmt.Sprint(n, " items")}
	l.Populate(n - 1)
	l.show(fullNode)
	l.recordResourceHistory(t)
	_, err := pipeline.TakeSnapshot(t.Context(), l.reader(t), iggy.All)
	must(t, "record the listing", err)
	l.state = l.State()
	for _, item := range l.state {
		l.size += float64(len(item)) / mebibyte
	}
	return l
}

func (r rig) snapshot(t *testing.T, results *table) {
	if !contenders.has(bridge) {
		return
	}
	if !measures.has("drain") {
		_, events := newBacklog(t, *records)
		r.warm(t, events)
	}
	small, large := newListing(t, *items), newListing(t, 10**items)
	for round := range (*rounds + 1) / 2 {
		for _, l := range inTurn([]listing{small, large}, round) {
			step(t, l.name, func(t *testing.T) { r.snapshotOnce(t, l, results) })
		}
	}
	results.atMost("time, large / small", results.median(secondsRow, large.name)/results.median(secondsRow, small.name), 12)
	for _, l := range []listing{small, large} {
		results.add("MiB of items", l.name, l.size)
		results.atMost(l.name+", highest peak, MiB", results.most(peakRow, l.name), memoryTarget+3*l.size)
		results.atMost(l.name+", most afterwards, MiB", results.most(afterRow, l.name), memoryTarget)
	}
}

// snapshotOnce times a new bridge from its request for the first page to the stored end marker.
func (r rig) snapshotOnce(t *testing.T, l listing, results *table) {
	destination, count := r.create(t), len(l.state)+2
	l.show(fullNode)
	resume := quiet()
	p := r.launch(t, bridge, l.url(), destination, nil)
	line := r.watch(t, destination, count)
	resume()
	ended := line.passed(t, r.verify(t, destination, count, snapshotCheck(l.state)))
	time.Sleep(time.Until(ended.Add(giveBack)))
	results.add(secondsRow, l.name, ended.Sub(l.firstRead(t)).Seconds())
	results.add(peakRow, l.name, p.peak(t))
	results.add(afterRow, l.name, p.resident(t))
}
