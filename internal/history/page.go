package history

import (
	"cmp"
	"context"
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
	// UpTo, if set, is the place of the newest entry that is wanted.
	UpTo Place
	Size int
	// TimeLimit is how long older snapshots are still turned to, before the page is left short.
	TimeLimit time.Duration
}

// A Page holds entries, newest first.
type Page struct {
	Entries []Entry
	// Older, if set, is the [Search.UpTo] of the next page.
	Older Place
	// Searched is the time of the oldest snapshot that was turned to.
	Searched time.Time
	// End is the offset for [Feed.ChangedSince].
	End int64
}

func (p Place) after(other Place) bool {
	return cmp.Or(cmp.Compare(p.Offset, other.Offset), cmp.Compare(p.Index, other.Index)) > 0
}

// tailPerEntry is how many offsets a broad search first looks at for each entry.
// Before them it folds silently, which is three times as fast.
const tailPerEntry = 400

// Search goes back from snapshot to snapshot until it has a page.
func (f Feed) Search(ctx context.Context, search Search) (Page, error) {
	began := time.Now()
	h, err := f.hold(ctx)
	if err != nil {
		return Page{}, err
	}
	b, err := h.bound(ctx, Moment{Time: search.Until})
	if err != nil {
		return Page{}, err
	}
	var oldest feed.Snapshot
	if !search.Since.IsZero() {
		if oldest, _, err = h.start(ctx, search.Since); err != nil {
			return Page{}, err
		}
	}
	page, upTo := Page{End: h.end}, cmp.Or(search.UpTo, Place{Offset: h.end})
	for s, err := range feed.All(ctx, h) {
		switch {
		case err != nil:
			return Page{}, err
		case s.Offset < oldest.Offset:
			return page, nil
		case s.Offset > min(b.base.Offset, upTo.Offset):
			continue
		case !page.Searched.IsZero() && upTo != search.UpTo && time.Since(began) > search.TimeLimit:
			page.Older = upTo
			return page, nil
		}
		wanted, quietBefore := search.Size+1-len(page.Entries), int64(0)
		if from := upTo.Offset - int64(tailPerEntry*wanted); search.Broad && from > s.Offset {
			quietBefore = from
		}
		entries, completed, err := f.newest(ctx, search, b, s.Offset, quietBefore, upTo, wanted)
		if err == nil && len(entries) < wanted && quietBefore > 0 {
			entries, completed, err = f.newest(ctx, search, b, s.Offset, 0, upTo, wanted)
		}
		if err != nil {
			return Page{}, err
		}
		if page.Entries, page.Searched = append(page.Entries, entries...), s.Time; len(page.Entries) > search.Size {
			page.Entries, page.Older = page.Entries[:search.Size], page.Entries[search.Size].Place
			break
		}
		// What this snapshot mended shows only in a fold from the one before it.
		if end := (Place{completed, math.MaxInt32}); upTo.after(end) {
			upTo = end
		}
	}
	return page, nil
}

// newest returns the last n entries between a snapshot and a place, newest
// first and none from before an offset, and the last offset of that snapshot that it read.
func (f Feed) newest(ctx context.Context, search Search, b bound, from, quietBefore int64, upTo Place, n int) (entries []Entry, completed int64, err error) {
	l := f.lister(search.Selection, b, func(e Entry) error {
		if !e.Place.after(upTo) && (e.Gap != nil || search.Keep(e.Event)) {
			entries = append(entries[max(len(entries)+1-n, 0):], e)
		}
		return nil
	})
	completed, l.quietBefore = from, quietBefore
	err = f.scan(ctx, from, min(upTo.Offset+1, b.end), func(e *feed.Stored) error {
		if !l.HasBase() {
			completed = e.Offset
		}
		return l.take(e)
	})
	slices.Reverse(entries)
	return entries, completed, err
}

// ChangedSince reports whether more than heartbeats came at or after an offset.
// If not, it returns the offset to ask about next time. It folds nothing.
func (f Feed) ChangedSince(ctx context.Context, offset int64) (changed bool, next int64, err error) {
	h, err := f.hold(ctx)
	if err != nil || h.end <= offset {
		return h.end < offset, h.end, err
	}
	err = f.scan(ctx, offset, h.end, func(e *feed.Stored) error {
		if changed = e.Kind() != event.KindHeartbeat; changed {
			return errDone
		}
		return nil
	})
	return changed, h.end, err
}
