package route_test

import (
	"context"
	"testing"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/route"
	"iggybridge/internal/test/testbed"
)

// A slowSink acknowledges when it is told to.
type slowSink chan struct{}

func (s slowSink) Publish(ctx context.Context, _ []connector.Message) error {
	select {
	case <-s:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func TestASlowSinkKeepsItsLeaseAndItsCheckpointWaits(t *testing.T) {
	r, sink := newRig(t), make(slowSink)
	r.cfg.Lease, r.cfg.ExactlyOnce = 100*time.Millisecond, false
	r.route, _ = run(t, &route.Feed{Reader: r.feed}, route.Leased(sink, r.store), r.cfg)
	leases := map[checkpoint.Lease]bool{}
	testbed.Eventually(t, "the lease is renewed again and again during the call", func() bool {
		saved, _ := r.store.Look(t.Context())
		if saved.Feed.Seq > 0 || saved.Lease.Duration > r.cfg.Lease+time.Millisecond {
			t.Fatalf("it passed an event that was not acknowledged, or delays a takeover: %s", saved.Encode())
		}
		leases[saved.Lease] = true
		return len(leases) > 10
	})
	close(sink)
	r.settle()
	if saved, _ := r.store.Look(t.Context()); saved.Feed.Seq != 3 || saved.Lease.Duration != r.cfg.Lease {
		t.Errorf("the checkpoint is %s", saved.Encode())
	}
}
