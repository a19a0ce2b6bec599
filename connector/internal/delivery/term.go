package delivery

import (
	"context"
	"fmt"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/internal/base/delay"
)

// A term is one run of the producer, and the writer that commits its steps. It
// lasts for as long as nobody else writes to the destination.
type term struct {
	writer
	// start runs the producer, once the lease has been claimed. It is nil after that.
	start  func()
	cancel context.CancelFunc
	// produced is closed when the producer has returned result.
	produced chan struct{}
	result   error
}

// endedError is the error of a term whose producer returned by itself.
type endedError struct{ why error }

func (e endedError) Error() string { return fmt.Sprint("the producer has ended: ", e.why) }

func (h *Holder) beginTerm(ctx context.Context, takeover Takeover) (*term, error) {
	from, err := h.producer.Begin(ctx, takeover)
	if err != nil {
		return nil, err
	}
	// A first revision comes from the clock, so that it is higher than any which
	// a standby remembers from a destination that has since been deleted.
	revision := max(takeover.Checkpoint.Lease.Revision, takeover.Remembered.Lease.Revision)
	if !takeover.Checkpoint.Exists() || takeover.RolledBack() {
		revision = max(revision, clockRevision())
	}
	ctx, cancel := context.WithCancel(ctx)
	t := &term{cancel: cancel, produced: make(chan struct{})}
	t.writer = writer{
		Holder: h, queue: newQueue(ctx, from, int64(h.batches.largest*3/2)), revision: revision,
		committed: checkpoint.Checkpoint{Source: h.cfg.Source, Progress: from},
	}
	t.start = func() { go t.produce(ctx, from) }
	return t, nil
}

func clockRevision() uint64 { return uint64(max(time.Now().UnixMicro(), 0)) }

func (t *term) produce(ctx context.Context, from progress.Progress) {
	defer close(t.produced)
	t.result = t.producer.Produce(ctx, from, t.queue)
	t.queue.close()
}

// serve claims the lease and commits. It returns nil only when ctx has ended.
func (t *term) serve(ctx context.Context, maxBatch int) error {
	grace, cancel := withGrace(ctx)
	defer cancel()
	if err := t.claim(grace, maxBatch); err != nil {
		return err
	}
	if t.reached = true; t.start != nil {
		t.start()
		t.start = nil
	}
	if err := t.run(ctx, grace); err != nil || ctx.Err() != nil {
		return err
	}
	<-t.produced
	return endedError{t.result}
}

// resume reports whether the term can go on under a new grant, because the
// checkpoint is the last that it committed or one whose outcome was unknown.
func (t *term) resume(grant connector.Grant) bool {
	found := grant.Checkpoint.Lease
	// A file names no holder, and nor does a checkpoint after this term has let go.
	unnamed := found.Holder == "" &&
		(found.Revision == t.committed.Lease.Revision || found.Revision == t.unsettled.checkpoint.Lease.Revision || found.Revision == t.revision)
	if t.start != nil || grant.Lost || found.Revision < t.committed.Lease.Revision || found.Holder != t.lease.holder && !unnamed {
		return false
	}
	if found.Revision == t.unsettled.checkpoint.Lease.Revision {
		t.settle(t.unsettled)
	}
	t.committed.Feed = grant.Checkpoint.Feed // a file learns of an epoch before its first event
	// No other bridge can have used a revision from the clock, and no commit that is still under way.
	t.revision = max(t.revision, clockRevision())
	return true
}

func (t *term) end() {
	if t.cancel(); t.start == nil {
		<-t.produced
	}
}

// stopGrace is how long after a stop the commit in flight and the release may take.
const stopGrace = 3 * time.Second

// withGrace returns a context that ends stopGrace after ctx does.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	grace, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		delay.Sleep(grace, stopGrace, nil)
		cancel()
	})
	return grace, func() { stop(); cancel() }
}
