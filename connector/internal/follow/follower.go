package follow

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/connector/internal/delivery"
	"iggybridge/connector/internal/logbuffer"
	"iggybridge/connector/signature"
	"iggybridge/internal/base/delay"
)

// Config has the fields of pipeline.Config that concern the log, with their defaults filled in.
type Config struct {
	Name, Source string
	Groups       iggy.Groups
	From         iggy.From
	After        iggy.Cursor
	Since, Until time.Time

	StopOnUnknown, StopOnReset bool
	// ForKeys means that the destination is known to hold keys, before a term has shown it.
	ForKeys bool

	HeartbeatInterval, RebuildInterval time.Duration
	RebuildWithinRetention             bool
	// OutageLimit is how long the source may fail before the term ends.
	OutageLimit time.Duration

	Keys   *signature.Keyring
	Logger *slog.Logger
}

func (c *Config) isOneOffJob() bool { return !c.Until.IsZero() }

// needsHistory reports whether Iggy's past records are worth keeping. A destination of keys is compared
// with a snapshot in each term, so it needs them only if they may hold a reason to stop.
func (c *Config) needsHistory() bool { return !c.ForKeys || c.StopOnReset || c.StopOnUnknown }

// A bridge that would lose changes by taking over first gives the holder, which may have them in memory, time to show.
const (
	// turnAfterLettingGo is for a holder that may have only let go.
	turnAfterLettingGo = 3 * time.Second
	// turnAfterOutage is for a holder that may be waiting to try the destination again.
	turnAfterOutage = delay.Longest + 3*time.Second
	// shortestOutage is the time without a checkpoint that counts as one.
	shortestOutage = time.Second
)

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

	// firstEnds is where the log ended when this bridge first reached its server.
	firstEnds iggy.Page
	// ownLogIDs are those that this bridge's server has had.
	ownLogIDs map[string]bool
	// liveLogIDs are those of holders that were seen alive.
	liveLogIDs map[string]bool
	// destIsForeign means that the last checkpoint that was found is another cluster's.
	destIsForeign bool
	// heldAt is when a checkpoint last named a holder.
	heldAt time.Time
	// watchedAt is when a checkpoint was last found between terms, and backAt when the first was after an outage.
	watchedAt, backAt time.Time
	lag               lagWatch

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

// Open lets the follower read the log, until the result is called. The end of ctx means that it is stopping.
func (f *Follower) Open(ctx context.Context, log *logbuffer.Log) (closeReaders func()) {
	f.reader = log.Open(f.monitor.SawLog)
	f.spare = log.Open(f.monitor.SawLog)
	f.keepAll(f.cfg.Groups, promptLook)
	f.watchedAt = time.Now()

	counter := log.NewCounter(f.reader, f.spare)
	ctx, stopCounting := context.WithCancel(ctx)
	var counting sync.WaitGroup
	counting.Go(func() { f.reportEvicted(ctx, counter) })
	return func() {
		stopCounting()
		counting.Wait()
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
		if f.firstEnds.Status != iggy.OK {
			f.firstEnds = ends.Page
		}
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
		f.reader.Clear()
		f.spare.Clear()
		return errForeignDestination
	case isUnknownHistory && holder == delivery.Unknown:
		return delivery.ErrUnsure
	}

	m := machine{found.Progress}
	f.keepAfter(m)
	f.noteWatched(found.Lease)
	wouldLose := f.cfg.needsHistory() && f.cannotGoOn(m)
	if wouldLose && f.holderMayReturn(found.Lease, holder) {
		return delivery.ErrUnsure
	}
	return nil
}

func (f *Follower) noteWatched(lease checkpoint.Lease) {
	now := time.Now()
	if now.Sub(f.watchedAt) > shortestOutage {
		f.backAt = now
	}
	if lease.Holder != "" {
		f.heldAt = now
	}
	f.watchedAt = now
}

// holderMayReturn reports whether a holder that has fallen silent still has its turn.
func (f *Follower) holderMayReturn(lease checkpoint.Lease, holder delivery.Liveness) bool {
	if lease.Holder == "" {
		return time.Since(f.heldAt) < turnAfterLettingGo
	}
	return holder == delivery.Gone && time.Since(f.backAt) < turnAfterOutage
}

// WouldLose implements [delivery.Keeper].
func (f *Follower) WouldLose(found checkpoint.Checkpoint) bool {
	return f.cannotGoOn(machine{found.Progress})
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
		Position:   p.Position,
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
