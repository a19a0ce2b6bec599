package delivery

import (
	"context"
	"slices"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
)

// longestRenewal spaces out the renewals of a long lease.
const longestRenewal = 3 * time.Second

// An attempt is a commit of the first pending steps.
type attempt struct {
	checkpoint checkpoint.Checkpoint
	steps      int
	took       time.Duration
}

// renew commits no steps, and this process's name on the lease.
func (w *writer) renew(ctx context.Context) error { return w.commit(ctx, nil, w.lease.self) }

// release commits no steps, and a lease without a holder.
func (w *writer) release(ctx context.Context) error { return w.commit(ctx, nil, "") }

func (w *writer) renewalIsDue() bool { return !time.Now().Before(w.renewAt) }

// commit stores steps, which are the first of the pending ones, and a lease that names holder.
func (w *writer) commit(ctx context.Context, steps []Step, holder string) error {
	w.messages = w.messages[:0]
	for i := range steps {
		if steps[i].hasMessage() {
			w.messages = append(w.messages, steps[i].Message)
		}
	}
	defer clear(w.messages)
	return w.store(ctx, steps, w.messages, holder)
}

// store is commit for steps of whose messages the destination lacks only these.
func (w *writer) store(ctx context.Context, steps []Step, messages []connector.Message, holder string) error {
	w.revision++
	next := w.committed
	next.Lease = checkpoint.Lease{Holder: holder, Duration: w.leaseDuration, Revision: w.revision}
	if len(steps) > 0 {
		next.Progress = steps[len(steps)-1].After
	}
	began := time.Now()
	err := w.dest.Commit(ctx, messages, next)
	tried := attempt{checkpoint: next, steps: len(steps), took: time.Since(began)}
	if err != nil {
		if len(steps) > 0 {
			w.unsettled = tried
		}
		return err
	}
	w.renewAt = began.Add(min(w.leaseDuration/3, longestRenewal))
	w.settle(tried)
	return nil
}

// settle notes that an attempt was stored.
func (w *writer) settle(a attempt) {
	steps := w.pending[:a.steps]
	var asOf time.Time
	if len(steps) > 0 {
		asOf = steps[len(steps)-1].AsOf
	}
	if haveMessages(steps) {
		w.clearFailures()
		w.skips.hold("")
	}
	w.committed = a.checkpoint
	w.unsettled = attempt{}
	w.lease.committed(a.checkpoint)
	w.monitor.committed(w.placeOf(a.checkpoint.Progress, asOf), steps, a.took)
	for i := range steps {
		if steps[i].stored != nil {
			close(steps[i].stored)
		}
	}
	w.pending = slices.Delete(w.pending, 0, len(steps))
}

func (w *writer) placeOf(p progress.Progress, asOf time.Time) place {
	return place{feed: p.Feed, standing: w.describe(p), asOf: asOf}
}

// wrote reports whether found is from this writer's last commit, or from a later one whose outcome was unknown.
func (w *writer) wrote(found checkpoint.Lease) bool {
	if found.Revision < w.committed.Lease.Revision {
		return false // rolled back
	}
	if found.Holder != "" {
		return found.Holder == w.lease.self
	}
	// A file names no holder, and nor does a checkpoint after this writer has let go.
	return found.Revision == w.committed.Lease.Revision ||
		found.Revision == w.unsettled.checkpoint.Lease.Revision ||
		found.Revision == w.revision
}

// resume goes on from a checkpoint that this writer wrote.
func (w *writer) resume(found checkpoint.Checkpoint) {
	failedBatchWasStored := found.Lease.Revision == w.unsettled.checkpoint.Lease.Revision
	if failedBatchWasStored {
		w.settle(w.unsettled)
	}
	w.committed.Feed = found.Feed // a file learns of an epoch before its first event
	// Neither another bridge nor a commit that is still under way can have a revision from the clock.
	w.revision = max(w.revision, clockRevision())
}

// firstRevision returns the revision after which a term's commits are numbered.
func firstRevision(t Takeover) uint64 {
	revision := max(t.Checkpoint.Lease.Revision, t.Remembered.Lease.Revision)
	if !t.Checkpoint.Exists() || t.Checkpoint.Unproven || t.RolledBack() {
		// A standby may remember a higher one, from before the destination was deleted.
		return max(revision, clockRevision())
	}
	return revision
}

func clockRevision() uint64 { return uint64(max(time.Now().UnixMicro(), 0)) }
