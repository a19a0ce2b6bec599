package sinktest

import (
	"iggybridge/connector"
	"iggybridge/connector/event"
)

func deliversOddNames(r *rig) {
	create := func(suffix string) {
		for _, name := range []string{"a.b", "a b", "*", ">", `"q"\`, "line\r\nbreak", "<&>\u2028", "поток/流🦀"} {
			r.sim.CreateTopic(r.sim.CreateStream(name+suffix), name, 2)
			r.sim.CreateUser(name + suffix)
		}
	}
	create(" as an item")
	b := r.start()
	r.settle(b)
	create(" as a change")
	r.sim.Churn(200)
	r.settle(b)
	b.stop()
}

func resumesMidStream(r *rig) {
	r.sim.Churn(50)
	b := r.start()
	r.settle(b)
	b.client.crashAfter(2)
	r.sim.Populate(6 * maxBatch)
	r.sim.Churn(100)
	r.awaitCrash(b)

	b = r.start()
	r.settle(b)
	b.stop()

	r.sim.Churn(100)
	b = r.start()
	got := r.settle(b)
	if !r.holdsState.Load() && got.Epochs != 1 {
		r.t.Errorf("a crash and a restart made %d epochs, with the rebuilds %v: want the first to go on", got.Epochs, got.Rebuilds)
	}
	b.stop()
}

func resumesMidSnapshot(r *rig) {
	r.sim.Populate(8 * maxBatch)
	doomed := r.connect()
	doomed.crashAfter(3)
	r.awaitCrash(r.startWith(doomed))
	r.sim.Churn(50)
	b := r.start()
	got := r.settle(b)
	begunAgainOnce := got.Interrupted == 1 && got.Rebuilds[string(event.Initial)] == 1
	if !r.holdsState.Load() && !begunAgainOnce {
		r.t.Errorf("got %d interrupted snapshots and the rebuilds %v: want one, and then a whole initial one", got.Interrupted, got.Rebuilds)
	}
	b.stop()
}

// repeatsRebuild catches a broker that takes the items of a second snapshot for duplicates.
func repeatsRebuild(r *rig) {
	r.sim.Churn(100)
	b := r.start()
	first := r.settle(b)
	for n := range uint64(2) {
		r.must("request a rebuild", b.pipeline.RequestRebuild())
		r.awaitStatus(b, "the rebuild", func(s connector.Status) bool { return s.Rebuilds[event.Requested] > n })
	}
	got := r.settle(b)
	if got.Items != 3*first.Items {
		r.t.Errorf("three snapshots of %d items gave %d", first.Items, got.Items)
	}
	b.stop()
}

func recoversFromExpiry(r *rig) {
	doomed := r.sim.CreateStream("deleted while history expires")
	r.sim.CreateTopic(doomed, "along with it", 3)
	b := r.start()
	r.settle(b)
	b.stop()

	r.sim.DeleteStream(doomed)
	r.sim.Node(0).SetCapacity(5, 5)
	r.sim.ChurnResources(50)
	b = r.start()
	got := r.settle(b)
	if !r.holdsState.Load() && got.Rebuilds[string(event.Expired)] != 1 {
		r.t.Errorf("got the rebuilds %v: want one for expired history", got.Rebuilds)
	}
	b.stop()
}
