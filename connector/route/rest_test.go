package route_test

import (
	"sync/atomic"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/connector/route"
)

const (
	initialToken = "initial created users/1/tokens/Y2k"
	tokenDeleted = "record deleted users/1/tokens/Y2k"
	initialAda   = "initial created users/1"
)

// A steadyWriter has published all of a log up to an op.
type steadyWriter struct {
	idleWriter
	logID string
	op    atomic.Uint64
}

func (w *steadyWriter) Status() connector.Status {
	return connector.Status{Role: connector.Active, Ready: true, LogID: w.logID, Op: w.op.Load()}
}

// publishHalfAnOp deactivates a user, and leaves the record of its deleted token to the next publish.
func (r *rig) publishHalfAnOp() *steadyWriter {
	ada := r.CreateUser("ada")
	r.As(ada).CreateToken("ci", time.Time{})
	r.publish()
	writer := &steadyWriter{logID: r.LogID()}
	writer.op.Store(r.HeadOp())

	r.SetActive(ada, false)
	r.bridge.Settle()
	records := r.bridge.Events()[r.copied:]
	if len(records) != 2 {
		r.t.Fatalf("the op has %d records", len(records))
	}
	r.feed.Append(records[0])
	r.copied++
	return writer
}

func TestSyncedWaitsForTheRestOfAnOpThatIsBeingWritten(t *testing.T) {
	r := newRig(t)
	writer := r.publishHalfAnOp()
	r.route, r.stop = run(t, &route.Feed{Reader: r.feed, Writer: writer}, r.store, r.cfg)
	r.awaitProblem("waiting for the rest of op")

	r.publish()
	writer.op.Store(r.HeadOp())
	r.expect(initialA, initialRoot, initialAda, initialToken, tokenDeleted, "synced")
	r.CreateStream("b")
	r.publish()
	r.expect(createdB)
	r.keepsPromise()
}

func TestARouteStartsEvenIfTheRestOfAnOpNeverComes(t *testing.T) {
	r := newRig(t)
	writer := r.publishHalfAnOp()
	r.cfg.Lease = 100 * time.Millisecond
	r.route, r.stop = run(t, &route.Feed{Reader: r.feed, Writer: writer}, r.store, r.cfg)
	r.expect(initialA, initialRoot, initialAda, initialToken, "synced")
	r.publish()
	r.expect(tokenDeleted)
}

func TestAResyncInsideAnOpLosesNoRecordAndEndsWithTheOp(t *testing.T) {
	r := newRig(t)
	r.cfg.Scope.Groups = iggy.Streams
	r.start()
	r.expect(initialA, "synced")
	r.publishHalfAnOp()
	r.settle()
	r.stop()

	r.publish()
	r.CreateStream("b")
	r.publish()
	r.store.maxBatch = 1
	before := len(r.store.history)
	r.cfg.Scope.Groups = 0
	r.start()
	r.expect("gap filter_changed true", initialA, initialRoot, initialAda, initialToken, tokenDeleted, "synced", createdB)
	r.stop()

	for _, from := range r.store.history[before:] {
		hasBegunListing := from.checkpoint.Route.Listing != "" || from.checkpoint.Route.Resync == ""
		if hasBegunListing {
			resumesAlike(t, r.cfg, r.bridge.Events(), from, r.store.events[from.events:])
		}
	}
}
