package follow

import (
	"context"
	"fmt"
	"time"

	"iggybridge/connector/iggy"
	"iggybridge/connector/internal/logbuffer"
)

// This file decides what of the log is kept between terms, and how a term goes on from that.

// promptLook is how long a new bridge waits for its checkpoint before it keeps all that Iggy has.
const promptLook = 200 * time.Millisecond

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
		f.reader.KeepAll(m.Groups, f.spare, 0)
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
func (f *Follower) useKeptPages(ctx context.Context, m *machine) error {
	if m.state() == following {
		if err := f.followKept(ctx, m); err != nil {
			return err
		}
	}
	startsEarliest := m.state() == unplaced && f.cfg.From == iggy.Earliest
	readsResourcesFirst := startsEarliest || m.state() == early || m.state() == rescuing
	if !readsResourcesFirst {
		f.spare.Clear()
		return nil
	}

	f.chooseReader(m.query())
	kept, found := f.reader.Kept(m.query())
	hasAllThatIggyHas := found && (kept.FromEarliest || kept.Covers(m.firstNeeded()))
	if m.Position.Cursor == "" && hasAllThatIggyHas {
		f.reader.ServeEarliest(m.firstNeeded())
	}
	if kept, found := f.keptBySpare(m); found && f.hasOutlivedIggy(m, kept) {
		f.spare.ServeEarliest(0)
	} else {
		f.spare.Clear()
	}
	return nil
}

// followKept is for a position whose cursor Iggy may no longer serve. The kept
// pages end in other places than the holder's did, so it reads them as if from the earliest record.
func (f *Follower) followKept(ctx context.Context, m *machine) error {
	q := m.query()
	f.chooseReader(q)
	kept, found := f.reader.Kept(q)
	if !found || q.After != "" && f.reader.Holds(q.After) {
		return nil
	}
	var unanswered error
	if q.After != "" {
		var answer logbuffer.Answer
		answer, unanswered = f.reader.Ask(ctx, q)
		if unanswered == nil && answer.Status != iggy.Expired {
			return nil
		}
	}

	beginsTooLate := kept.After >= m.firstNeeded()
	switch {
	case kept.Covers(m.firstNeeded()):
		if q.After != "" {
			m.rereadAfter(kept.After)
		}
		f.reader.ServeEarliest(m.firstNeeded())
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
	boundary := max(kept.After, m.Position.SkipTo.Op)
	if m.Position.Done < boundary {
		return p.catchUp(ctx, boundary)
	}

	m.followAllGroups()
	p.save()
	// Until the rescued changes are stored, the reader's pages may be their only copy.
	if err := p.out.Flush(); err != nil {
		return err
	}
	f.swapReaders()
	f.spare.Clear()
	f.reader.ServeEarliest(m.firstNeeded())
	return nil
}
