package history

import (
	"cmp"
	"context"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/entity/where"
	"iggybridge/connector/iggy"
)

// A Selection chooses changes. The zero value chooses all that the feed holds.
type Selection struct {
	// Since and Until are inclusive.
	Since, Until time.Time
	Scope        entity.Scope
	Where        *where.Filter
	// User, if set, chooses what those who had this name did, and what was done to them.
	User string
	// Brief gives one entry for a record and its cascades, with no items, and none for a handover.
	Brief bool

	// named holds the groups that the asker named one by one, and compared the names that Where looks for.
	named    iggy.Groups
	compared []lookup
}

func (s Selection) window() window { return window{since: s.Since, until: s.Until} }

// An Entry is a change or a gap.
type Entry struct {
	*entity.Event
	// Source is that of the feed's event.
	Source   string
	Bookmark Bookmark
	// During is when a gap was, or a change that a snapshot has shown. For a gap
	// that very many changes follow, or that is listed as it comes, it has no end.
	During Gap

	precedesBase bool
}

// A Bookmark finds an entry again among those of one [Selection], and orders them.
type Bookmark struct {
	// Offset is that of the feed's event behind the entry.
	Offset int64
	// Index counts the entries that this one event gave.
	Index int
}

// IsZero reports whether b marks no entry.
func (b Bookmark) IsZero() bool { return b == Bookmark{} }

func (b Bookmark) after(other Bookmark) bool {
	return cmp.Or(cmp.Compare(b.Offset, other.Offset), cmp.Compare(b.Index, other.Index)) > 0
}

// Log visits the selected changes, oldest first, and the gaps among them. It notes what the list covers.
// It fails with a [*WordError] if Where needs a group that the feed does not carry.
func (f Feed) Log(ctx context.Context, selection Selection, visit func(Entry) error) error {
	pinned, err := f.pin(ctx)
	if err != nil {
		return err
	}
	l, names, err := f.prepareList(ctx, pinned, selection, visit)
	if err != nil {
		return err
	}
	if err := f.listStored(ctx, l); err != nil {
		return err
	}
	reach := f.noteSelection(selection, l.replay.cover)
	matched := l.listed || l.handovers > 0
	if matched && !l.listed {
		f.note("Only handovers of partitions match, which --all lists.")
	}
	// A match vouches for a single name. Among several, it would hide one that is mistyped.
	lookups := len(selection.lookups())
	if matched && lookups <= 1 {
		return nil
	}
	if names == nil && lookups > 0 {
		names, err = f.takeCensus(ctx, pinned, selection.window())
		if err != nil {
			return err
		}
	}
	if matched {
		f.noteUnknownNames(selection, names)
	} else {
		f.noteNothing(selection, names, reach)
	}
	return nil
}

// prepareList returns a lister that has read nothing yet, and the census if the selection needs one.
func (f Feed) prepareList(ctx context.Context, pinned pinnedFeed, selection Selection, visit func(Entry) error) (*lister, *census, error) {
	part, err := pinned.periodFor(ctx, selection)
	if err != nil {
		return nil, nil, err
	}
	l := f.newLister(selection, part, visit)
	l.tellsOfStart = part.fromFirstEvent
	if selection.User == "" {
		return l, nil, nil
	}
	names, err := f.takeCensus(ctx, pinned, part.window)
	if err != nil {
		return nil, nil, err
	}
	l.people, err = names.people(selection.User, part.window)
	if err != nil && part.baseless != nil {
		return nil, nil, part.baseless
	}
	if err != nil {
		return nil, nil, err
	}
	f.notePeople(names, l.people)
	return l, names, nil
}

// periodFor refuses a selection that needs what the feed does not carry.
func (p pinnedFeed) periodFor(ctx context.Context, s Selection) (period, error) {
	part, err := p.periodOf(ctx, s.window())
	if err != nil {
		return period{}, err
	}
	carried, err := p.carriedIn(ctx, part)
	if err != nil {
		return period{}, err
	}
	needed := s.named
	if s.User != "" {
		needed |= iggy.Users
	}
	if !carried.Has(s.Scope.Carried()) {
		needed |= s.Scope.Carried()
	}
	if missing := needed &^ carried; missing != 0 {
		return period{}, refuseNotCarried(missing, "in that time")
	}
	if err := s.Where.CheckGroups(carried); err != nil {
		return period{}, cannotWork(err)
	}
	return part, nil
}

// listStored visits the entries that the feed holds now.
func (f Feed) listStored(ctx context.Context, l *lister) error {
	defer l.noteFailures()
	if err := f.replay(ctx, &l.period.reading, l.replay, l.take); err != nil {
		return err
	}
	return l.finish()
}

// finish visits the entries that still wait, once all is read.
func (l *lister) finish() error {
	if l.period.baseless != nil && !l.sawChange {
		return l.period.baseless
	}
	if err := l.release(); err != nil {
		return err
	}
	return l.tellOfStart(nil)
}
