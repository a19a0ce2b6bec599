package follow

import (
	"context"
	"fmt"
	"time"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/internal/delivery"
	"iggybridge/connector/internal/logbuffer"
)

// This file decides what of the log is kept between terms, and how a term goes on from that.

// promptLook is how long a new bridge waits for its checkpoint before it keeps all that Iggy has.
const promptLook = 200 * time.Millisecond

// keepAll begins, after a wait, to keep all that Iggy has of these groups.
func (f *Follower) keepAll(groups iggy.Groups, wait time.Duration) {
	if f.cfg.needsHistory() {
		f.reader.KeepAll(groups, f.spare, wait)
	}
}

// keepAfter keeps what follows a stored position or, if Iggy has evicted that, all that is left.
func (f *Follower) keepAfter(m machine) {
	if !m.hasPlace() {
		f.reader.CancelKeepAll()
		f.spare.CancelKeepAll()
		return
	}
	q := m.query()
	needed := m.firstNeeded()
	f.chooseReader(q)
	kept, found := f.reader.Kept(q)
	canGoOn := found && kept.Covers(needed) || f.reader.LastEvicted(q) < needed
	isOfNoUse := !found || kept.UpTo+1 < needed
	switch {
	case canGoOn && q.After != "":
		f.reader.Watch(q, needed)
		if m.state() == following {
			f.spare.Clear()
		}
	case !canGoOn && isOfNoUse && m.state() == following:
		f.keepAll(m.Groups, 0)
	}
}

// chooseReader lets the spare serve q, if only the spare has kept records of its groups.
func (f *Follower) chooseReader(q iggy.Query) {
	_, readerHas := f.reader.Kept(q)
	_, spareHas := f.spare.Kept(q)
	if spareHas && !readerHas {
		f.swapReaders()
	}
}

// cannotGoOn reports whether the changes after a stored position are neither in Iggy nor kept here.
func (f *Follower) cannotGoOn(m machine) bool {
	if m.state() != following {
		return false
	}
	q := m.query()
	kept, found := f.reader.Kept(q)
	isKept := found && kept.Covers(m.firstNeeded())
	return !isKept && f.reader.LastEvicted(q) >= m.firstNeeded()
}

// useKeptPages lets a term begin with what was kept, where Iggy no longer has it.
func (f *Follower) useKeptPages(ctx context.Context, t delivery.Takeover, m *machine) error {
	if m.state() == following {
		if err := f.followKept(ctx, t, m); err != nil {
			return err
		}
	}
	startsEarliest := m.state() == unplaced && f.cfg.From == iggy.Earliest
	readsResourcesFirst := startsEarliest || m.state() == early || m.state() == rescuing
	if !readsResourcesFirst {
		f.spare.Clear()
		return nil
	}

	f.readKeptResources(m)
	kept, found := f.keptBySpare(m)
	if !found || !f.hasOutlivedIggy(m, kept) {
		f.spare.Clear()
		return nil
	}
	f.spare.ServeEarliest(0)
	if m.state() == rescuing && kept.Covers(m.Position.Done+1) {
		return f.leaveRescueForKept(ctx, t, m, kept)
	}
	return nil
}

// readKeptResources is for a position that reads the resource groups alone.
func (f *Follower) readKeptResources(m *machine) {
	f.chooseReader(m.query())
	kept, found := f.reader.Kept(m.query())
	if !found {
		return
	}
	if cursor := m.Position.Cursor; cursor != "" {
		rewound := *m
		rewound.Position.Rewind()
		if f.reader.Holds(cursor) || !kept.Covers(rewound.firstNeeded()) {
			return
		}
		*m = rewound
	}
	if kept.FromEarliest || kept.Covers(m.firstNeeded()) {
		f.reader.ServeEarliest(m.firstNeeded())
	}
}

// followKept is for a position whose cursor Iggy may no longer serve. The kept
// pages end in other places than the holder's did, so it reads them as if from the earliest record.
func (f *Follower) followKept(ctx context.Context, t delivery.Takeover, m *machine) error {
	q := m.query()
	f.chooseReader(q)
	kept, found := f.reader.Kept(q)
	if !found || !m.knowsItsOp() || q.After != "" && f.reader.Holds(q.After) {
		return nil
	}
	var unanswered error
	if q.After != "" {
		var leaveToIggy bool
		leaveToIggy, unanswered = f.iggyCanJudge(ctx, q, kept)
		if leaveToIggy {
			return nil
		}
	}

	beginsTooLate := kept.After >= m.firstNeeded()
	switch {
	case kept.Covers(m.firstNeeded()):
		return f.rereadKept(ctx, t, m, kept)
	case beginsTooLate && f.hasOutlivedIggy(m, kept):
		if unanswered != nil {
			return fmt.Errorf("cannot tell whether Iggy still has what follows the checkpoint: %w", unanswered)
		}
		f.cfg.Logger.Warn("history has expired: publishing the later changes that were kept, and then a snapshot",
			"after_op", m.Position.Done, "kept_after_op", kept.After)
		m.rescue(iggy.Activity)
		m.Position.Rewind()
	}
	return nil
}

// iggyCanJudge reports whether Iggy serves q's cursor, or has been restored to before it.
// If not, and without an error, what follows the cursor is gone from Iggy.
func (f *Follower) iggyCanJudge(ctx context.Context, q iggy.Query, kept logbuffer.Stretch) (bool, error) {
	answer, err := f.reader.Ask(ctx, q)
	wasWiped := answer.Status == iggy.Reset && answer.LogID != q.LogID
	hasFallenBehind := answer.Status == iggy.Behind && kept.UpTo >= q.MinHead
	switch {
	case err != nil:
		return false, err
	case hasFallenBehind:
		return false, errBehind
	}
	return answer.Status != iggy.Expired && !wasWiped, nil
}

// rereadKept gives up the cursor for the kept pages, unless that could repeat a change.
func (f *Follower) rereadKept(ctx context.Context, t delivery.Takeover, m *machine, kept logbuffer.Stretch) error {
	if m.mayBeInsideOp() {
		last, known, err := f.lastOfUnfinishedOp(ctx, t, m)
		if !known {
			return err
		}
		m.Position.SkipTo = last
	}
	if m.Position.Cursor != "" {
		m.rereadAfter(kept.After)
	}
	f.reader.ServeEarliest(m.firstNeeded())
	return nil
}

// leaveRescueForKept is for a rescue that an earlier term took past the start of what the spare has kept.
func (f *Follower) leaveRescueForKept(ctx context.Context, t delivery.Takeover, m *machine, kept logbuffer.Stretch) error {
	last, known, err := f.lastOfUnfinishedOp(ctx, t, m)
	if !known {
		return err
	}
	m.followAllGroups()
	m.Position.SkipTo = last
	m.rereadAfter(kept.After)
	f.followSpare(m)
	return nil
}

// lastOfUnfinishedOp returns the last record that was published of the op after
// Done, or noMark if none was. Only the stored feed can show that, and not always.
func (f *Follower) lastOfUnfinishedOp(ctx context.Context, t delivery.Takeover, m *machine) (_ progress.Mark, known bool, _ error) {
	if m.Position.Seen <= m.Position.Done {
		return noMark, true, nil
	}
	tail, err := f.storedTail(ctx, t, m.Feed)
	if err != nil {
		return noMark, false, fmt.Errorf("the destination's last events cannot be read: %w", err)
	}
	last, found := tail.lastWithOp()
	if !found || !tail.endsAt(m.Feed) {
		return noMark, false, nil
	}
	if last.kind != event.KindChange || last.op <= m.Position.Done {
		return noMark, true, nil
	}
	return progress.MarkOf(last.record()), true, nil
}

// followSpare lets the spare's pages serve a position that has no cursor, and drops the reader's.
func (f *Follower) followSpare(m *machine) {
	f.swapReaders()
	f.spare.Clear()
	f.reader.ServeEarliest(m.firstNeeded())
}

// hasOutlivedIggy reports whether Iggy has evicted some of a stretch of the feed's groups.
func (f *Follower) hasOutlivedIggy(m *machine, kept logbuffer.Stretch) bool {
	return f.reader.LastEvicted(m.queryAllGroups()) > kept.After
}

// keptBySpare returns what the spare has kept of all the feed's groups, while the position reads the resources alone.
func (f *Follower) keptBySpare(m *machine) (logbuffer.Stretch, bool) {
	kept, found := f.spare.Kept(m.queryAllGroups())
	return kept, found && kept.FromEarliest
}

// rescueLeadsToKept reports whether the rescue can end where the kept records of all groups begin.
func (p *publisher) rescueLeadsToKept() bool {
	if p.machine.state() != rescuing {
		return false
	}
	_, found := p.follower.keptBySpare(&p.machine)
	return found
}

// rescueUpToKept rescues the resource records that precede what the spare has
// kept, and then follows all groups from there. The snapshot stays owed.
func (p *publisher) rescueUpToKept(ctx context.Context) error {
	f := p.follower
	m := &p.machine
	kept, _ := f.keptBySpare(m)
	// The new epoch begins with a whole op, so the rescue finishes one that may have been begun.
	lastBegun := min(m.Position.Seen, m.Position.Done+1)
	if boundary := max(kept.After, lastBegun); m.Position.Done < boundary {
		if err := p.catchUp(ctx, boundary); err != nil {
			return err
		}
		if !p.rescueLeadsToKept() {
			return nil
		}
	}

	m.followAllGroups()
	p.save()
	// Until the rescued changes are stored, the reader's pages may be their only copy.
	if err := p.out.Flush(); err != nil {
		return err
	}
	f.followSpare(m)
	return nil
}
