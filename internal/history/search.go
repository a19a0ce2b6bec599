package history

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/feed"
)

// A Search asks for the newest entries of a selection.
type Search struct {
	Selection
	// Keep chooses among the changes. Gaps are always kept.
	Keep func(*entity.Event) bool
	// Streams are names or patterns that Keep looks for. A note names those that no stream had.
	Streams []string
	// UpTo, if set, marks the newest entry that is wanted.
	UpTo Bookmark
	// Size is the number of entries on a full page.
	Size int
	// Depth is how many offsets the search goes back at least, before it leaves the page short.
	Depth int64
}

// A Page holds entries, newest first.
type Page struct {
	Entries []Entry
	// Older, if set, is the [Search.UpTo] of the next page.
	Older Bookmark
	// Searched is how far back the search came, if it left the page short.
	Searched time.Time
	// End is the offset at which the feed ended.
	End int64
}

// Search returns one page, in at most two long reads. Like [Feed.Log], it notes what that covers.
func (f Feed) Search(ctx context.Context, search Search) (Page, error) {
	pinned, err := f.pin(ctx)
	if err != nil {
		return Page{}, err
	}
	s := searcher{Search: search, feed: f, pinned: pinned, upTo: search.UpTo}
	if s.upTo.IsZero() {
		s.upTo = Bookmark{Offset: pinned.end}
	}
	for _, stream := range s.Streams {
		s.compared = append(slices.Clip(s.compared), streamLookup(stream))
	}
	s.whole, s.names, err = f.prepareList(ctx, pinned, s.Selection, nil)
	if err != nil {
		return Page{}, err
	}
	found, err := s.find(ctx)
	if err != nil {
		return Page{}, err
	}

	page := Page{Entries: found.entries, End: pinned.end}
	switch {
	case found.overflows:
		page.Older = page.Entries[s.Size].Bookmark
		page.Entries = page.Entries[:s.Size]
	case !found.reachesStart:
		// What a snapshot mended shows only in a fold from the one before, so the next page takes it in.
		page.Older = Bookmark{Offset: found.snapshotEnd, Index: math.MaxInt32}
		page.Searched = found.snapshot.Time.In(f.zone())
	}
	return page, s.notePage(ctx, page, found.cover)
}

// A searcher is a search under way.
type searcher struct {
	Search
	feed   Feed
	pinned pinnedFeed
	// upTo marks the newest entry that may be on the page.
	upTo Bookmark
	// whole would list all of the selection. It never reads: each look takes its period and its people.
	whole *lister
	// names is nil until a census is taken.
	names *census
}

// A look is what one read from a snapshot has found.
type look struct {
	// entries are the last, newest first. If they overflow the page, it is by one, where the next page begins.
	entries   []Entry
	overflows bool
	// reachesStart means that nothing of the selection is older than the read.
	reachesStart bool
	snapshot     feed.Snapshot
	snapshotEnd  int64
	cover        *recorder
}

// tailPerEntry is how many offsets a first look makes entries of, for each one that it wants.
// Before those it only folds, so the timeline of a long feed opens up to three times as fast.
const tailPerEntry = 400

func (s *searcher) find(ctx context.Context) (look, error) {
	newest := min(s.upTo.Offset, s.whole.period.horizon.base.Offset)
	near, err := s.snapshotAt(ctx, newest)
	if err != nil {
		return look{}, err
	}
	// It is older than near, or else the next page could be this one again.
	far, err := s.snapshotAt(ctx, near.Offset-1-s.Depth)
	if err != nil {
		return look{}, err
	}

	tail := s.upTo.Offset - int64(tailPerEntry*s.Size)
	hasReadToSpare := s.User == "" && len(s.lookups()) == 0 // otherwise a census needs one of the two long reads
	savesWork := max(near.Offset, tail) > far.Offset
	if hasReadToSpare && savesWork {
		first, err := s.lookFrom(ctx, near, tail)
		if err != nil || first.overflows {
			return first, err
		}
	}
	return s.lookFrom(ctx, far, 0)
}

// snapshotAt returns the last snapshot at or before an offset, or else the start of the period.
func (s *searcher) snapshotAt(ctx context.Context, offset int64) (feed.Snapshot, error) {
	start := feed.Snapshot{Offset: s.whole.period.from}
	if offset <= start.Offset {
		return start, nil
	}
	found, err := feed.AtOffset(ctx, s.pinned, offset)
	if errors.Is(err, feed.ErrNone) || err == nil && found.Offset < start.Offset {
		return start, nil
	}
	return found, err
}

// lookFrom folds from a snapshot to upTo, and keeps the last entries from the offset quietBefore on.
func (s *searcher) lookFrom(ctx context.Context, snapshot feed.Snapshot, quietBefore int64) (look, error) {
	part := s.whole.period
	found := look{snapshot: snapshot, snapshotEnd: snapshot.Offset, reachesStart: snapshot.Offset == part.from}
	part.from = snapshot.Offset
	part.to = min(s.upTo.Offset+1, part.to)
	l := s.feed.newLister(s.Selection, part, func(e Entry) error {
		if s.keeps(e) {
			found.entries = append(found.entries, e)
			found.entries = found.entries[max(len(found.entries)-s.Size-1, 0):]
		}
		return nil
	})
	l.people = s.whole.people
	l.quietBefore = quietBefore
	l.tellsOfStart = s.whole.tellsOfStart && found.reachesStart && quietBefore <= part.from

	err := s.feed.replay(ctx, &l.period.reading, l.replay, func(e *feed.Stored) error {
		if !l.replay.fold.HasBase() {
			found.snapshotEnd = e.Offset
		}
		return l.take(e)
	})
	if err != nil {
		return look{}, err
	}
	if err := l.finish(); err != nil {
		return look{}, err
	}
	slices.Reverse(found.entries)
	found.overflows = len(found.entries) > s.Size
	found.cover = l.replay.cover
	return found, nil
}

func (s *searcher) keeps(e Entry) bool {
	if e.Bookmark.after(s.upTo) {
		return false
	}
	return e.Gap != nil || s.Keep(e.Event)
}

// notePage says what a page covers. Only the first knows where the feed ends, and only the last where it begins.
func (s *searcher) notePage(ctx context.Context, page Page, cover *recorder) (err error) {
	isFirst, isLast := s.UpTo.IsZero(), page.Older.IsZero()
	hasChange := slices.ContainsFunc(page.Entries, func(e Entry) bool { return e.Change != nil })
	isEmpty := isFirst && isLast && !hasChange
	// A match vouches for a single name. Among several, it would hide one that is mistyped.
	lookups := len(s.lookups())
	checksNames := lookups > 1 || lookups == 1 && isEmpty
	if checksNames && s.names == nil {
		s.names, err = s.feed.takeCensus(ctx, s.pinned, s.window())
		if err != nil {
			return err
		}
	}
	if isEmpty {
		s.feed.noteNothing(s.Selection, s.names, s.feed.noteSelection(s.Selection, cover))
		return nil
	}

	gaps := slices.DeleteFunc(cover.gaps(s.Scope.Carried()), func(gap Gap) bool {
		isAnEntry := gap.cause == lost
		return isAnEntry || gap.cause == beforeStart && !isLast || !cover.touches(gap, s.window())
	})
	w := s.window()
	if !isFirst && w.holds(cover.reached.Time) {
		w.until = cover.reached.Time
	}
	s.feed.noteWindow(w, gaps, cover)
	if checksNames {
		s.feed.noteUnknownNames(s.Selection, s.names)
	}
	return nil
}
