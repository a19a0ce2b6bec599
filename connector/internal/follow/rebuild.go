package follow

import (
	"context"
	"errors"
	"fmt"
	"time"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/internal/delivery"
	"iggybridge/connector/mirror"
	"iggybridge/internal/base/delay"
)

const (
	// freeInterruptions is how many snapshots in a row may be interrupted before the next has to wait.
	freeInterruptions = 2
	longestHoldOff    = 5 * time.Minute
)

// noteReasonsToRebuild looks for those that do not come from the log.
func (p *publisher) noteReasonsToRebuild(ctx context.Context) error {
	m := &p.machine
	groups := p.follower.groups()
	if m.state() == unplaced {
		m.Groups = groups
		return nil
	}
	if m.Groups != groups {
		added := groups &^ m.Groups
		m.Rebuild.Owe(event.GroupsChanged, added)
	}
	if p.periodicIsDue() {
		m.Rebuild.Owe(event.Periodic, 0)
	}
	if p.follower.mendRequested.Swap(false) {
		p.askForMend()
	}
	return p.storeRequests(ctx)
}

// storeRequests puts an operator's requests for a rebuild into the checkpoint.
func (p *publisher) storeRequests(ctx context.Context) error {
	requests := p.follower.requests.Load()
	if requests == 0 {
		return nil
	}
	// While every node is behind the cursor, a request is the operator's word that Iggy was restored.
	q := p.machine.query()
	q.Limit = 1
	_, err := p.ask(ctx, q)
	if errors.Is(err, errBehind) && !p.follower.reader.HasUnread() {
		p.giveUpCursor()
	}

	p.machine.Rebuild.Owe(event.Requested, 0)
	p.rebuildAfter = time.Time{}
	p.follower.mends.settle()
	p.save()
	if err := p.out.Flush(); err != nil {
		return err
	}
	p.follower.requests.Add(-requests)
	return nil
}

func (p *publisher) periodicIsDue() bool {
	interval := p.follower.rebuildInterval
	return interval > 0 && p.machine.state() == following && time.Since(p.machine.Rebuild.Last) >= interval
}

func (p *publisher) rebuildCanBegin() bool {
	if !p.machine.Rebuild.Owed() || p.listing != nil {
		return false
	}
	return !time.Now().Before(p.rebuildAfter) && !p.mendMustWait()
}

// beginRebuild starts a listing.
func (p *publisher) beginRebuild(ctx context.Context) {
	p.save()
	if err := p.render.prepare(ctx); err != nil {
		p.postponeRebuild(err)
		return
	}
	m := &p.machine
	groups := p.follower.groups()
	lacksResourceMark := m.Position.Resource.Checksum == "" || m.Groups != groups
	l := &listing{
		source:            &snapshotSource{reader: p.follower.spare},
		resourcesOnly:     p.lastListingExpired && p.knowsActivity(),
		needsLastResource: lacksResourceMark && !p.follower.writesKeys(),
	}
	if !m.hasPlace() {
		l.source.health = p.health
		p.follower.reader.Clear()
	}
	q := iggy.Query{Groups: groups & iggy.Known, LogID: m.Position.LogID, MinHead: m.Position.Seen}
	l.start(ctx, q, p.monitor, p.follower.interrupt)
	p.listing = l
	p.lastListingExpired = false
}

// knowsActivity reports whether the destination should have every member and session, since it has missed no change.
func (p *publisher) knowsActivity() bool {
	m := &p.machine
	return m.state() == following && !m.consumersLackChanges() && p.follower.groups().Has(iggy.Activity)
}

// awaitListing waits until the listing has ended, or the next may begin.
func (p *publisher) awaitListing(ctx context.Context) {
	wait := time.Until(p.rebuildAfter)
	if p.listing != nil {
		wait = time.Hour // its end wakes us
	}
	delay.Sleep(ctx, wait, p.follower.wake)
}

func (p *publisher) dropListing() {
	if p.listing == nil {
		return
	}
	p.listing.stop()
	p.listing = nil
	p.follower.spare.Clear()
}

// finishRebuild makes the listing exact at an op that the feed has not passed,
// publishes the changes that can still be had up to there, and then the snapshot.
// If that fails, the feed goes on and a later attempt starts afresh.
func (p *publisher) finishRebuild(ctx context.Context) error {
	l := p.listing
	if errors.Is(l.err, errListingExpired) && !l.resourcesOnly && p.knowsActivity() {
		p.cfg.Logger.Info("the state takes longer to list than the activity history lasts: listing the resources alone")
		p.dropListing()
		p.lastListingExpired = true
		return nil
	}
	if l.err == nil {
		l.err = p.makeExact(ctx, l)
	}
	if l.err != nil {
		return p.giveUpListing(ctx, l.err)
	}

	if err := p.catchUp(ctx, l.snapshot.Op); err != nil {
		return err // the listing is kept for the next try
	}
	if p.listing != l {
		return nil // its history has ended
	}
	l.err = p.checkSameHistory(ctx, l)
	if l.err != nil {
		return p.giveUpListing(ctx, l.err)
	}
	return p.publishSnapshot(ctx, l)
}

// makeExact replays the log over what was listed, at least as far as the feed has come.
func (p *publisher) makeExact(ctx context.Context, l *listing) error {
	if l.resourcesOnly {
		if err := p.addActivity(ctx, l); err != nil {
			return err
		}
	}
	minHead := max(l.head, p.machine.Position.Seen)
	return l.snapshot.replay(ctx, l.source, minHead, noLimit)
}

// addActivity completes a listing of the resources with the members and
// sessions that the destination has. Like listed items, they are the state at
// some op after the replay's start, so the replay makes them exact too.
func (p *publisher) addActivity(ctx context.Context, l *listing) error {
	if err := p.catchUp(ctx, l.head); err != nil {
		return err
	}
	if p.listing != l || !p.knowsActivity() {
		return errListingExpired
	}
	known, err := p.render.delivered(ctx)
	if err != nil {
		return fmt.Errorf("%w (and its members and sessions cannot be taken from the destination: %w)", errListingExpired, err)
	}
	for item := range known.Items(iggy.Activity&p.follower.groups(), "") {
		l.snapshot.State.Set(item.Group, item.Subject, item.Raw)
	}
	l.resourcesOnly = false
	return nil
}

// checkSameHistory fails if the changes that were published are of another history than the snapshot.
func (p *publisher) checkSameHistory(ctx context.Context, l *listing) error {
	if logID := p.machine.Position.LogID; logID != "" && logID != l.snapshot.LogID {
		return errOtherHistory
	}
	readSinceListing := p.askedAt.After(l.source.listedAt)
	if !p.machine.hasPlace() || readSinceListing {
		return nil
	}
	answer, err := p.follower.reader.Recheck(ctx)
	if err != nil {
		return err
	}
	if answer.Status == iggy.Reset || answer.Status == iggy.Behind {
		return errOtherHistory
	}
	return nil
}

// giveUpListing is for a listing that cannot become a snapshot. It returns why, if the publisher's loop must act on that.
func (p *publisher) giveUpListing(ctx context.Context, why error) error {
	if ctx.Err() != nil || errors.Is(why, errSourceGone) || errors.Is(why, errPastUntil) || connector.Stops(why) {
		return why
	}
	// A feed that has a place finds this out by itself, after the changes that were kept.
	if errors.Is(why, errOtherHistory) && p.machine.Position.LogID != "" && !p.machine.hasPlace() {
		return p.historyChanged()
	}
	if errors.Is(why, mirror.ErrNotUnderstood) && p.follower.mends.isOwed() {
		p.follower.mends.tried(time.Now())
	}
	p.dropListing()
	p.postponeRebuild(why)
	return nil
}

func (p *publisher) postponeRebuild(why error) {
	if !errors.Is(why, errUnanswered) {
		p.monitor.Failed(connector.CauseRebuild, fmt.Errorf("a snapshot will be taken again: %w", why))
	}
	p.rebuildAfter = time.Now().Add(p.rebuildRetry.NextBackOff())
}

// holdOffInterruptedSnapshots spares Iggy and the consumers an endless run of snapshots that the destination cannot take.
func (p *publisher) holdOffInterruptedSnapshots() {
	if !p.machine.Rebuild.Owed() {
		p.follower.interruptedSnapshots = 0
	}
	interrupted := p.follower.interruptedSnapshots
	if interrupted <= freeInterruptions {
		return
	}
	doublings := min(interrupted-freeInterruptions-1, 10)
	wait := min(time.Second<<doublings, longestHoldOff)
	p.rebuildAfter = time.Now().Add(wait)
	p.monitor.Failed(connector.CauseRebuild, fmt.Errorf("%d snapshots in a row were interrupted: the next begins in %s, or at POST /rebuild", interrupted, wait))
}

// publishSnapshot moves the position to the snapshot. The rebuild stays owed
// until the last step, so one that is interrupted is done again. The reader
// keeps what Iggy logs meanwhile.
func (p *publisher) publishSnapshot(ctx context.Context, l *listing) error {
	// Until the changes before the marker are stored, the reader's pages may be their only copy.
	if err := p.out.Flush(); err != nil {
		return err
	}
	m := &p.machine
	s := &l.snapshot
	p.follower.swapReaders()
	p.dropListing()
	m.beginSnapshot(s, p.follower.groups())
	p.follower.noteSnapshotBegun(s)
	p.rebuildRetry.Reset()
	p.monitor.Recovered(connector.CauseRebuild)
	reason := m.Rebuild.Reason
	p.cfg.Logger.Info("rebuilding", "reason", reason, "lost", m.Rebuild.Lost.Names(), "op", s.Op, "items", s.State.Len())

	published := 0
	for message := range p.render.snapshot(s) {
		p.out.Put(delivery.Step{Message: message, After: p.midSnapshot(), AsOf: p.asOf})
		if ctx.Err() != nil {
			return ctx.Err()
		}
		published++
		if published%iggy.MaxLimit == 0 {
			p.monitor.Progress(l.began, "items_published", published)
		}
	}

	last := p.render.completed(s)
	m.endSnapshot(time.Now())
	p.asOf = l.source.askedAt
	p.out.Put(delivery.Step{Message: last, After: m.Progress, AsOf: p.asOf, Completes: reason})
	if err := p.out.Flush(); err != nil {
		return err
	}
	p.follower.interruptedSnapshots = 0
	return nil
}

// midSnapshot returns the progress to store in the middle of a snapshot. If the
// term ends there, the next opens another epoch, and compares keys anew.
func (p *publisher) midSnapshot() progress.Progress {
	stored := p.machine.Progress
	stored.Feed.Closed = true
	if p.follower.writesKeys() {
		stored.Position.Abandon()
	}
	return stored
}

// noteSnapshotBegun is for a snapshot that is about to be published. It serves as any mend that is owed.
func (f *Follower) noteSnapshotBegun(s *Snapshot) {
	f.ownLogIDs[s.LogID] = true
	f.mendRequested.Store(false)
	if f.mends.isOwed() {
		f.mends.tried(time.Now())
		f.mends.settle()
	}
	f.interruptedSnapshots++ // until it is complete
}
