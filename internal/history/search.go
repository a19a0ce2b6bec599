package history

import (
	"context"
	"iter"
	"math"
	"slices"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
)

// A Search asks for the newest entries of a selection.
type Search struct {
	Selection
	// Keep chooses among the changes. Gaps are always kept.
	Keep func(*entity.Event) bool
	// Broad says that most changes are wanted, so that the last few are likely to fill the page.
	Broad bool
	// UpTo, if set, marks the newest entry that is wanted.
	UpTo Bookmark
	// Size is the number of entries on a full page.
	Size int
	// TimeLimit is how long the search goes on to older snapshots, before it leaves the page short.
	TimeLimit time.Duration
}

// A Page holds entries, newest first.
type Page struct {
	Entries []Entry
	// Older, if set, is the [Search.UpTo] of the next page.
	Older Bookmark
	// Searched is the time of the oldest snapshot that the search came to.
	Searched time.Time
	// End is the offset for [Feed.ChangedSince].
	End int64
}

// Search goes back from snapshot to snapshot until it has a page.
func (f Feed) Search(ctx context.Context, search Search) (Page, error) {
	began := time.Now()
	pinned, err := f.pin(ctx)
	if err != nil {
		return Page{}, err
	}
	part, err := pinned.periodFor(ctx, search.Selection)
	if err != nil {
		return Page{}, err
	}
	if part.baseless != nil {
		return Page{}, part.baseless
	}

	s := searcher{feed: f, search: search, period: part, upTo: search.UpTo}
	if s.upTo.IsZero() {
		s.upTo = Bookmark{Offset: pinned.end}
	}
	page := Page{End: pinned.end}
	for snapshot, err := range pinned.startsOf(ctx, part) {
		if err != nil {
			return Page{}, err
		}
		if snapshot.Offset < part.from {
			break
		}
		if snapshot.Offset > min(part.horizon.base.Offset, s.upTo.Offset) {
			continue // newer than all that is wanted
		}
		// Without progress, the next page would be this one again.
		madeProgress := !page.Searched.IsZero() && s.upTo != search.UpTo
		if madeProgress && time.Since(began) > search.TimeLimit {
			page.Older = s.upTo
			break
		}

		// One entry more than the page holds tells where the next page begins.
		entries, err := s.stepBack(ctx, snapshot, search.Size+1-len(page.Entries))
		if err != nil {
			return Page{}, err
		}
		page.Entries = append(page.Entries, entries...)
		page.Searched = snapshot.Time
		if len(page.Entries) > search.Size {
			page.Older = page.Entries[search.Size].Bookmark
			page.Entries = page.Entries[:search.Size]
			break
		}
	}
	return page, nil
}

// startsOf yields the snapshots, newest first, and then the feed's first event if that is earlier still.
func (p pinnedFeed) startsOf(ctx context.Context, part period) iter.Seq2[feed.Snapshot, error] {
	return func(yield func(feed.Snapshot, error) bool) {
		for snapshot, err := range feed.All(ctx, p) {
			if !yield(snapshot, err) {
				return
			}
		}
		if part.from < part.start.Offset {
			yield(feed.Snapshot{Offset: part.from, Time: part.start.Time}, nil)
		}
	}
}

// A searcher is a search on its way back through the feed.
type searcher struct {
	feed   Feed
	search Search
	period period
	// upTo marks the newest entry that has not been looked at.
	upTo Bookmark
}

// tailPerEntry is how many offsets a broad search first looks at for each entry that it wants.
// Before those it folds without making entries, so the timeline of a long feed opens up to three times as fast.
const tailPerEntry = 400

// stepBack returns the last entries between a snapshot and upTo, newest first, and moves upTo back to that snapshot.
func (s *searcher) stepBack(ctx context.Context, snapshot feed.Snapshot, wanted int) ([]Entry, error) {
	var quietBefore int64
	tailBegins := s.upTo.Offset - int64(tailPerEntry*wanted)
	if s.search.Broad && tailBegins > snapshot.Offset {
		quietBefore = tailBegins
	}
	entries, snapshotEnd, err := s.lastEntries(ctx, snapshot, quietBefore, wanted)
	tailHadTooFew := quietBefore > 0 && len(entries) < wanted
	if err == nil && tailHadTooFew {
		entries, snapshotEnd, err = s.lastEntries(ctx, snapshot, 0, wanted)
	}
	if err != nil {
		return nil, err
	}

	// What this snapshot mended shows only in a fold from the one before, so the next step must take it in.
	throughSnapshot := Bookmark{Offset: snapshotEnd, Index: math.MaxInt32}
	if s.upTo.after(throughSnapshot) {
		s.upTo = throughSnapshot
	}
	return entries, nil
}

// lastEntries folds from a snapshot to upTo, and returns the last entries from the offset
// quietBefore on, newest first. It also returns the last offset of the snapshot that it read.
func (s *searcher) lastEntries(ctx context.Context, snapshot feed.Snapshot, quietBefore int64, wanted int) (entries []Entry, snapshotEnd int64, err error) {
	part := s.period
	part.from = snapshot.Offset
	part.to = min(s.upTo.Offset+1, part.to)
	l := s.feed.newLister(s.search.Selection, part, func(e Entry) error {
		if !s.keeps(e) {
			return nil
		}
		if len(entries) == wanted {
			entries = entries[1:]
		}
		entries = append(entries, e)
		return nil
	})
	l.quietBefore = quietBefore

	snapshotEnd = snapshot.Offset
	err = s.feed.replay(ctx, &l.period.reading, l.replay, func(e *feed.Stored) error {
		if !l.replay.fold.HasBase() {
			snapshotEnd = e.Offset
		}
		return l.take(e)
	})
	if err == nil {
		err = l.release()
	}
	slices.Reverse(entries)
	return entries, snapshotEnd, err
}

func (s *searcher) keeps(e Entry) bool {
	if e.Bookmark.after(s.upTo) {
		return false
	}
	return e.Gap != nil || s.search.Keep(e.Event)
}

// ChangedSince reports whether more than heartbeats came at or after an offset.
// If not, it returns the offset to ask about next time. It folds nothing.
func (f Feed) ChangedSince(ctx context.Context, offset int64) (changed bool, next int64, err error) {
	_, end, err := f.Reader.Offsets(ctx)
	if err != nil {
		return false, 0, err
	}
	if end <= offset {
		madeAnew := end < offset
		return madeAnew, end, nil
	}
	err = f.scan(ctx, offset, end, func(e *feed.Stored) error {
		if e.Kind() == event.KindHeartbeat {
			return nil
		}
		changed = true
		return errStopScan
	})
	return changed, end, err
}
