package follow

import (
	"context"
	"time"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector/internal/logbuffer"
	"iggybridge/internal/base/delay"
)

const (
	// countInterval is how often the evicted changes are counted.
	countInterval = 500 * time.Millisecond
	// lastCountTimeout keeps a slow Iggy from holding up a stop.
	lastCountTimeout = 500 * time.Millisecond
)

// reportEvicted tells the monitor how many changes are here that both Iggy and
// the destination lack. When ctx ends they are about to be dropped, and it warns of that.
func (f *Follower) reportEvicted(ctx context.Context, counter *logbuffer.Counter) {
	for ctx.Err() == nil {
		f.monitor.HoldsEvicted(f.countEvicted(ctx, counter))
		delay.Sleep(ctx, countInterval, nil)
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastCountTimeout)
	defer cancel()
	if count := f.countEvicted(ctx, counter); count > 0 {
		f.cfg.Logger.Warn("stopping with changes in memory that Iggy has evicted and the sink may still lack: "+
			"they are lost unless another bridge has kept them too", "evicted_changes", count)
	}
	f.monitor.HoldsEvicted(0)
}

// countEvicted leaves out the changes that the checkpoint covers. Until one has been seen, it leaves out none.
func (f *Follower) countEvicted(ctx context.Context, counter *logbuffer.Counter) int {
	stored, known := f.monitor.Stored()
	if known && stored.Scope == progress.Nowhere {
		return 0 // the sink is owed a snapshot, and no change before that
	}
	return counter.Count(ctx, stored.LogID, max(stored.Done, stored.SkipTo.Op))
}
