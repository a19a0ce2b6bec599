//go:build linux

package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"iggybridge/connector/event"
	"iggybridge/internal/test/testbed"
	"iggybridge/internal/test/testkey"
)

// The most that a bridge should hold while it follows or drains, in MiB.
const (
	memoryTarget      = 64
	routeMemoryTarget = 128
)

// Rows that more than one place names.
const (
	speedRow = "records/s"
	peakRow  = "peak MiB"
	cpuRow   = "CPU µs/record"
)

var fromEarliest = testbed.Env{"BRIDGE_START": "earliest"}

func (r rig) drain(t *testing.T, results *table) {
	src, events := newBacklog(t, *records)
	r.warm(t, events)
	if r.name == "kafka" { // each contender speaks other versions of the protocol, whose paths are still cold
		for _, contender := range slices.Repeat(contenders.without(limit), 2) {
			step(t, "warm", func(t *testing.T) { r.drainOnce(t, contender, src, events, new(table)) })
		}
	}
	for round := range *rounds {
		for _, contender := range inTurn(contenders.chosen, round) {
			step(t, contender, func(t *testing.T) { r.drainOnce(t, contender, src, events, results) })
		}
	}
	speed := results.median(speedRow, bridge)
	results.atLeast("bridge / bento", speed/results.median(speedRow, bento), 4)
	if r.name == "nats" {
		results.atLeast("bridge / limit", speed/results.median(speedRow, limit), 0.9)
	}
	results.atMost("highest peak, MiB", results.most(peakRow, bridge), memoryTarget)
}

// catchUp restarts the bridge behind a backlog. Unlike a burst, that is safe in Iggy, so it needs no buffer.
func (r rig) catchUp(t *testing.T, results *table) {
	if !contenders.has(bridge) {
		return
	}
	src, events := newBacklog(t, *records)
	r.warm(t, events)
	for range *rounds {
		step(t, bridge, func(t *testing.T) { r.catchUpOnce(t, src, events, results) })
	}
	results.atMost("highest peak, MiB", results.most(peakRow, bridge), memoryTarget)
}

func (r rig) catchUpOnce(t *testing.T, src *source, events []event.Event, results *table) {
	destination := r.create(t)
	step(t, "first run", func(t *testing.T) { r.prime(t, bridge, src, destination, events) })
	src.show(fullNode)

	resume := quiet()
	began := time.Now()
	p := r.launch(t, bridge, src.url(), destination, nil)
	line := r.watch(t, destination, len(events))
	resume()

	took := line.passed(t, r.verify(t, destination, len(events), changesCheck(events))).Sub(began)
	results.add(speedRow, bridge, float64(len(events)-1)/took.Seconds())
	results.add(peakRow, bridge, p.peak(t))
}

// signedDrain has the bridge alone, since no other contender signs.
func (r rig) signedDrain(t *testing.T, results *table) {
	if !contenders.has(bridge) {
		return
	}
	r.keyFile = testkey.File(t, testkey.Named("bench").Private)
	src, events := newBacklog(t, *records)
	r.warm(t, events)
	for range *rounds {
		step(t, bridge, func(t *testing.T) { r.drainOnce(t, bridge, src, events, results) })
	}
	results.atLeast(speedRow, results.median(speedRow, bridge), 15_000)
	results.atMost("highest peak, MiB", results.most(peakRow, bridge), memoryTarget)
}

// drainOnce leaves start-up out: the backlog appears once the contender has delivered the record before it.
func (r rig) drainOnce(t *testing.T, contender string, src *source, events []event.Event, results *table) {
	destination, backlog := r.create(t), float64(len(events)-1)
	finish := func(began time.Time, line timeline) {
		took := line.passed(t, r.verify(t, destination, len(events), changesCheck(events))).Sub(began)
		results.add(speedRow, contender, backlog/took.Seconds())
		results.add(secondsRow, contender, took.Seconds())
	}
	if contender == limit {
		commits, outcome := r.prepare(t, destination, events), make(chan error, 1)
		must(t, "commit the first record", commits[0]())
		r.verify(t, destination, 1, changesCheck(events))
		resume, began := quiet(), time.Now()
		go func() { outcome <- commitAll(commits[1:]) }()
		line := r.watch(t, destination, len(events))
		resume()
		must(t, "commit the backlog", <-outcome)
		finish(began, line)
		return
	}
	p := r.prime(t, contender, src, destination, events)
	resume, before := quiet(), p.cpu(t)
	src.show(fullNode)
	line := r.watch(t, destination, len(events))
	resume()
	used := p.cpu(t) - before
	finish(src.firstRead(t), line)
	results.add(cpuRow, contender, float64(used.Microseconds())/backlog)
	results.add(peakRow, contender, p.peak(t))
}

// prime starts a contender, and waits until it has delivered the one record that the source shows.
func (r rig) prime(t *testing.T, contender string, src *source, destination string, events []event.Event) process {
	src.show(primedNode)
	p := r.launch(t, contender, src.url(), destination, fromEarliest)
	r.verify(t, destination, 1, changesCheck(events))
	return p
}

// warm has the limit publish the events until a JVM has compiled its busy paths.
func (r rig) warm(t *testing.T, events []event.Event) {
	for range map[string]int{"nats": 1, "kafka": 5}[r.name] {
		step(t, "warm", func(t *testing.T) {
			must(t, "warm the broker", commitAll(r.prepare(t, r.create(t), events)))
		})
	}
}

func commitAll(commits []func() error) error {
	for _, commit := range commits {
		if err := commit(); err != nil {
			return err
		}
	}
	return nil
}

// outage kills the broker under the bridge, and lets the backlog appear meanwhile.
func (r rig) outage(t *testing.T, results *table) {
	if !contenders.has(bridge) {
		return
	}
	src, events := newBacklog(t, *records)
	destination := r.create(t)
	p := r.prime(t, bridge, src, destination, events)
	results.add("MiB before", bridge, p.resident(t))
	r.kill()
	src.show(fullNode)
	var resident [4]float64
	for i := range resident {
		time.Sleep(*outageLength / time.Duration(len(resident)))
		resident[i] = p.resident(t)
		results.add(fmt.Sprintf("MiB after %d%%", 100*(i+1)/len(resident)), bridge, resident[i])
	}
	r.restart()
	r.verify(t, destination, len(events), changesCheck(events))
	results.atMost("growth over the last three quarters, MiB", resident[3]-resident[0], 2)
	results.atMost("peak, with the drain that follows, MiB", p.peak(t), memoryTarget)
}
