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
	"iggybridge/connector/iggy"
	"iggybridge/connector/internal/delivery"
	"iggybridge/connector/internal/logbuffer"
	"iggybridge/connector/signature"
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

	Keys   *signature.Keyring
	Logger *slog.Logger
}

func (c *Config) isOneOffJob() bool { return !c.Until.IsZero() }

// formerHoldersTurn is how long a standby whose history has expired leaves a free lease
// alone. The holder may have only let go, and still have that history in memory.
const formerHoldersTurn = 3 * time.Second

var errForeignDestination = errors.New("this destination belongs to another Iggy cluster: a running bridge writes to it from a history that this bridge's server " +
	"has never had, so this one will not take over. Correct BRIDGE_IGGY_URL, or give this cluster names of its own with BRIDGE_CLUSTER")

// A Follower is a [delivery.Producer]. It holds what outlasts a term.
type Follower struct {
	cfg     Config
	monitor *delivery.Monitor
	// reader serves the position.
	reader *logbuffer.Reader
	// spare keeps the log from where the position will be next, such as after a snapshot.
	spare *logbuffer.Reader

	// requests counts those for a rebuild until a term has committed to them.
	requests atomic.Int64
	// mendRequested means that a route has met a hole in the feed.
	mendRequested atomic.Bool
	mends         mendSchedule
	// interruptedSnapshots counts those in a row whose term ended while they were being published.
	interruptedSnapshots int
	// wake ends a wait for the log.
	wake chan struct{}

	// ownLogIDs are those that this bridge's server has had.
	ownLogIDs map[string]bool
	// liveLogIDs are those of holders that were seen alive.
	liveLogIDs map[string]bool
	// destIsForeign means that the last checkpoint that was found is another cluster's.
	destIsForeign bool
	// heldAt is when a checkpoint last named a holder.
	heldAt time.Time
	lag    lagWatch

	// These are set by Begin.
	keys            connector.Loader     // nil for a feed
	storedFeed      connector.FeedReader // nil unless its events can be read back; with keys, only the signed ones
	rebuildInterval time.Duration
	// checkpointed is the checkpoint's position, if the term began after events
	// that were stored beyond it, and the log has yet to bear them out.
	checkpointed *progress.Position
	hasBegun     bool
}

// New does not connect.
func New(cfg Config, monitor *delivery.Monitor) *Follower {
	return &Follower{
		cfg:        cfg,
		monitor:    monitor,
		wake:       make(chan struct{}, 1),
		ownLogIDs:  map[string]bool{},
		liveLogIDs: map[string]bool{},
	}
}

// Open lets the follower read the log, until the result is called.
func (f *Follower) Open(log *logbuffer.Log) (closeReaders func()) {
	f.reader = log.Open(f.monitor.SawLog)
	f.spare = log.Open(f.monitor.SawLog)
	return func() {
		f.reader.Close()
		f.spare.Close()
	}
}

// swapReaders lets the spare's pages serve the position.
func (f *Follower) swapReaders() { f.reader, f.spare = f.spare, f.reader }

// writesKeys reports whether the destination holds keys, rather than the feed.
func (f *Follower) writesKeys() bool { return f.keys != nil }

// groups are those that the destination is to have. Keys can be kept only for the known ones.
func (f *Follower) groups() iggy.Groups {
	if f.writesKeys() {
		return f.cfg.Groups & iggy.Known
	}
	return f.cfg.Groups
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
		f.ownLogIDs[ends.LogID] = true
		f.monitor.Recovered(connector.CauseIggy)
	case errors.Is(err, iggy.ErrRefused) && len(f.ownLogIDs) == 0:
		return connector.Stop("%w", connector.Refuse("%w", err))
	case ctx.Err() == nil:
		f.monitor.Failed(connector.CauseIggy, err)
	}
	return err
}

// Watch implements [delivery.Watcher]. A standby keeps what follows the
// holder's cursor, so that a takeover after an outage loses nothing either.
func (f *Follower) Watch(found checkpoint.Checkpoint, holder delivery.Liveness) error {
	logID := found.Position.LogID
	if holder == delivery.Alive {
		f.liveLogIDs[logID] = true
		f.dropRequests(found.Lease.Holder)
	}
	isUnknownHistory := logID != "" && len(f.ownLogIDs) > 0 && !f.ownLogIDs[logID]
	if found.Exists() { // deleting the other cluster's destination does not make it ours
		f.destIsForeign = isUnknownHistory && f.liveLogIDs[logID]
	}
	switch {
	case f.destIsForeign:
		return errForeignDestination
	case isUnknownHistory && holder == delivery.Unknown:
		return delivery.ErrUnsure
	case found.Lease.Holder != "" && found.Position.Cursor != "":
		m := machine{found.Progress}
		f.heldAt = time.Now()
		f.reader.Watch(m.query(), m.firstNeeded())
	case time.Since(f.heldAt) < formerHoldersTurn && f.reader.HasExpired():
		return delivery.ErrUnsure
	}
	return nil
}

// dropRequests is for a bridge that was deposed. Kept for a later term, a
// request could give up a cursor long after anybody wanted that.
func (f *Follower) dropRequests(holder string) {
	dropped := f.requests.Swap(0)
	if dropped > 0 {
		f.cfg.Logger.Warn("dropped a request for a rebuild, since another bridge has taken over: ask the holder", "holder", holder)
	}
}

// Describe implements [delivery.Producer].
func (f *Follower) Describe(p progress.Progress) delivery.Standing {
	s := delivery.Standing{
		LogID:      p.Position.LogID,
		Op:         p.Position.Done,
		Cursor:     p.Position.Cursor,
		Rebuilding: p.Rebuild.Reason,
	}
	m := machine{p}
	switch state := m.state(); {
	case state == unplaced:
		s.NotReadyReason = "it has yet to find its start"
	case state == awaitingSnapshot || state == rescuing || m.consumersLackChanges():
		s.NotReadyReason = fmt.Sprintf("consumers lack changes until a snapshot is complete (%s)", m.Rebuild.Reason)
	}
	return s
}

func micros(t time.Time) uint64 { return uint64(max(t.UnixMicro(), 0)) }
