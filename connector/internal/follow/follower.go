// Package follow turns Iggy's log into the steps of a feed, or of a destination
// of keys. It knows nothing of leases, batches or brokers.
//
// state.go has the states and their transitions.
package follow

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/internal/delivery"
	"iggybridge/connector/internal/logbuffer"
)

// Config has the fields of pipeline.Config that concern the log, with their defaults filled in.
type Config struct {
	Name, Source string
	Groups       iggy.Groups
	From         iggy.From
	After        iggy.Cursor
	Since, Until time.Time

	StopOnUnknown, StopOnReset bool

	HeartbeatInterval, RebuildInterval time.Duration
	RebuildWithinRetention             bool
	// OutageLimit is how long the source may fail before the term ends.
	OutageLimit time.Duration

	Logger *slog.Logger
}

// formerHoldersTurn is how long a standby whose history has expired leaves a free lease
// alone. The holder may have only let go, and still have that history in memory.
const formerHoldersTurn = 3 * time.Second

// A Follower is a [delivery.Producer]. It holds what outlasts a term.
type Follower struct {
	cfg     Config
	monitor *delivery.Monitor
	// reader serves the position, and spare the snapshot that is being taken.
	reader, spare *logbuffer.Reader

	// requests counts those for a rebuild until a term has committed to them.
	requests atomic.Int64
	// mendRequested means that a route has met a hole in the feed.
	mendRequested atomic.Bool
	mends         mendSchedule
	// wake ends a wait for the log.
	wake chan struct{}

	// own holds the log ids that this bridge's server has had, and live those of holders that were seen alive.
	own, live map[string]bool
	// foreign means that the last checkpoint that was found is another cluster's.
	foreign bool
	// heldAt is when a checkpoint last named a holder.
	heldAt time.Time

	// These are set by Begin.
	keys            connector.Loader     // nil for a feed
	feed            connector.FeedReader // nil unless its events can be read back
	rebuildInterval time.Duration
	// saved is the checkpoint's position, if the term began after events that were stored beyond it.
	saved *progress.Position
	begun bool
	// unfinished counts the snapshots in a row whose term ended while they were being published.
	unfinished int
}

// New does not connect.
func New(cfg Config, monitor *delivery.Monitor) *Follower {
	return &Follower{cfg: cfg, monitor: monitor, wake: make(chan struct{}, 1), own: map[string]bool{}, live: map[string]bool{}}
}

// Open lets the follower read the log, until the result is called.
func (f *Follower) Open(log *logbuffer.Log) (closeReaders func()) {
	f.reader, f.spare = log.Open(f.monitor.SawLog), log.Open(f.monitor.SawLog)
	return func() {
		f.reader.Close()
		f.spare.Close()
	}
}

// RequestRebuild may be called at any time.
func (f *Follower) RequestRebuild() {
	f.requests.Add(1)
	f.interrupt()
}

// RequestMend asks for a snapshot on behalf of a reader that cannot go on
// exactly. Such requests are served more and more rarely. It may be called at any time.
func (f *Follower) RequestMend() {
	f.mendRequested.Store(true)
	f.interrupt()
}

// HasRequests reports whether a request for a rebuild is not in the checkpoint yet.
func (f *Follower) HasRequests() bool { return f.requests.Load() > 0 }

func (f *Follower) interrupt() {
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

// Probe implements [delivery.Producer]. A refusal at first contact is a mistake in the settings.
func (f *Follower) Probe(ctx context.Context) error {
	ends, err := f.reader.Ends(ctx, f.cfg.Groups, time.Second/2)
	switch {
	case err == nil:
		f.own[ends.LogID] = true
		f.monitor.Recovered(connector.CauseIggy)
	case errors.Is(err, iggy.ErrRefused) && len(f.own) == 0:
		return connector.Stop("%w", connector.Refuse("%w", err))
	case ctx.Err() == nil:
		f.monitor.Failed(connector.CauseIggy, err)
	}
	return err
}

// Watch implements [delivery.Watcher]. A standby keeps what follows the
// holder's cursor, so that a takeover after an outage loses nothing either.
func (f *Follower) Watch(found checkpoint.Checkpoint, holder delivery.Liveness) error {
	m, logID := machine{found.Progress}, found.Position.LogID
	if holder == delivery.Alive {
		f.live[logID] = true
		if f.requests.Swap(0) > 0 { // kept for a later term, it could give up a cursor long after anybody wanted that
			f.cfg.Logger.Warn("dropped a request for a rebuild, since another bridge has taken over: ask the holder", "holder", found.Lease.Holder)
		}
	}
	unknown := logID != "" && !f.own[logID] && len(f.own) > 0
	if found.Exists() { // deleting the other cluster's destination does not make it ours
		f.foreign = unknown && f.live[logID]
	}
	switch {
	case f.foreign:
		return errors.New("this destination belongs to another Iggy cluster: a running bridge writes to it from a history that this bridge's server " +
			"has never had, so this one will not take over. Correct BRIDGE_IGGY_URL, or give this cluster names of its own with BRIDGE_CLUSTER")
	case unknown && holder == delivery.Unknown:
		return delivery.ErrUnsure
	case found.Lease.Holder != "" && found.Position.Cursor != "":
		f.heldAt = time.Now()
		f.reader.Watch(m.query(), m.firstNeeded())
	case time.Since(f.heldAt) < formerHoldersTurn && f.reader.HasExpired():
		return delivery.ErrUnsure
	}
	return nil
}

// Describe implements [delivery.Producer].
func (f *Follower) Describe(p progress.Progress) delivery.Standing {
	s := delivery.Standing{LogID: p.Position.LogID, Op: p.Position.Done, Cursor: p.Position.Cursor, Rebuilding: p.Rebuild.Reason}
	switch m := (machine{p}); {
	case m.state() == unplaced:
		s.Withheld = "it has yet to find its start"
	case m.state() == awaitingSnapshot, m.state() == rescuing, m.Rebuild.Lost != 0, m.Rebuild.Reason == event.Initial:
		s.Withheld = fmt.Sprintf("consumers lack changes until a snapshot is complete (%s)", m.Rebuild.Reason)
	}
	return s
}

func micros(t time.Time) uint64 { return uint64(max(t.UnixMicro(), 0)) }
