package pipeline_test

import (
	"sync/atomic"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
	"iggybridge/connector/pipeline"
)

func TestLatestIsSavedBeforeAnyEvent(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	r.cfg.From = iggy.Latest
	head := r.sim.HeadOp()
	r.deliver()
	r.sim.Churn(20)
	r.deliver()
	r.wantOutline("changes")
	r.judge(judge.Options{Start: judge.AfterOp(head)})
}

func (r *rig) cursor() iggy.Cursor {
	page, err := r.client.Reader().Read(r.t.Context(), iggy.Query{From: iggy.Latest, Limit: 1})
	must(r.t, err)
	return page.Next
}

func TestAStartCursorCanBeCorrectedUntilItHasServed(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	foreign := r.cursor()
	r.sim.Wipe()
	r.sim.Churn(20)
	r.cfg.After, r.cfg.StopOnReset = foreign, true
	r.start().wantStop("BRIDGE_ON_RESET")

	head := r.sim.HeadOp()
	r.cfg.After = r.cursor()
	r.sim.Churn(20)
	r.deliver()
	r.judge(judge.Options{Start: judge.AfterOp(head)})
}

func TestEarliestReachesResourceRecordsOlderThanTheActivityHistory(t *testing.T) {
	r := newRig(t, iggytest.Options{ActivityCapacity: 10, MaxPage: 7})
	r.sim.Churn(200)
	r.cfg.From, r.maxBatch = iggy.Earliest, 3
	commits := 0
	r.inject(func([]connector.Message) (bool, error) { // every term is cut short
		commits++
		if commits%20 == 0 {
			return true, errInjected
		}
		return true, nil
	})
	r.deliver()
	r.wantOutline("changes", "changes")
	r.judge(judge.Options{Start: judge.Earliest()})
	if first := r.snapshot()[0]; first.ID[:4] != "1-0-" {
		t.Errorf("the feed begins with %s, want the first record", first.ID)
	}
}

func TestTimeBoundsAreInclusiveAndEndTheRun(t *testing.T) {
	var seconds atomic.Int64
	at := func(second int64) time.Time { return time.Unix(1_700_000_000+second, 0) }
	r := newRig(t, iggytest.Options{MaxPage: 2, Now: func() time.Time { return at(seconds.Load()) }})
	for range 9 {
		seconds.Add(1)
		r.sim.CreateStream(at(seconds.Load()).String())
	}
	for until, want := range map[int64]int{6: 4, 100: 7} {
		r.broker = &broker{maxBatch: 100}
		r.cfg.From, r.cfg.Since, r.cfg.Until = iggy.Earliest, at(3), at(until)
		must(t, r.start().result())
		if got := r.snapshot(); len(got) != want || !decode[event.Event](t, got[0].Body).Time.Equal(at(3)) {
			t.Errorf("until second %d gave %d events, want %d from second 3", until, len(got), want)
		}
	}
}

func TestAOneOffJobDoesNotEndAtAStaleHead(t *testing.T) {
	r := newRig(t, iggytest.Options{Nodes: 2})
	r.cfg.After = r.cursor()
	head := r.sim.HeadOp()
	r.sim.Node(0).Freeze()
	r.sim.ChurnResources(10)
	r.cfg.Until = time.Now()
	must(t, r.start().result())
	r.judge(judge.Options{Start: judge.AfterOp(head)})
}

func TestAnUnknownRecordIsForwardedOrStoppedAt(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	r.cfg.From, r.cfg.StopOnUnknown = iggy.Earliest, true
	r.sim.Append("200", "1", `"body":"AA=="`)
	r.sim.CreateStream("second")
	for range 2 {
		r.start().wantStop("BRIDGE_UNKNOWN_RECORDS")
		if got := len(r.snapshot()); got != 2 {
			t.Fatalf("got %d events, want only the two before the record", got)
		}
	}
	r.cfg.StopOnUnknown = false
	r.deliver()
	if summary := r.judge(judge.Options{Start: judge.AfterOp(0)}); summary.Changes != 4 {
		t.Errorf("got %d changes, want 4", summary.Changes)
	}
}

func TestAnImpossibleConfigIsRefused(t *testing.T) {
	for _, cfg := range []pipeline.Config{
		{From: "newest"},
		{After: "mc1_x"},
		{From: iggy.Latest, After: "mc1_x"},
		{Since: time.Now()},
		{From: iggy.Earliest, Since: time.Unix(2, 0), Until: time.Unix(1, 0)},
		{Lease: -1},
	} {
		if _, err := pipeline.New(nil, nil, cfg); err == nil {
			t.Errorf("%+v was accepted", cfg)
		}
	}
}
