package logbuffer

import (
	"slices"
	"time"

	"iggybridge/connector/iggy"
)

// This file is for a reader that has no cursor to go on from: the sink's
// checkpoint is out of reach, or Iggy has evicted what follows it.

// fromEarliest is the state of a reader that keeps all that Iggy has, until it is given a cursor.
type fromEarliest struct {
	// first is what the first page said. Records up to its head may have been delivered long ago.
	first Stretch
	// leadsUpTo, if set, keeps the log from some op on, and only what precedes that is wanted.
	leadsUpTo *Reader
}

// A Stretch is the ops of which a reader has every record.
type Stretch struct {
	After, UpTo uint64
	// FromEarliest means that it was begun by [Reader.KeepAll], and has served no sink yet.
	FromEarliest bool
}

// Covers reports whether a sink that needs the records from op on can go on from the stretch.
func (s Stretch) Covers(op uint64) bool { return s.After < op && op <= s.UpTo+1 }

// KeepAll begins, after a wait, to keep the log from its earliest record. Iggy
// starts that where the shorter of its rings starts, so the reader older keeps the
// resource records from before there. It does nothing if r already keeps all of these groups.
func (r *Reader) KeepAll(groups iggy.Groups, older *Reader, wait time.Duration) {
	groups = widen(groups)
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	if r.pages.earliest != nil && r.pages.want.Groups == groups && r.pages.goOn() {
		return
	}
	r.startAtEarliest(groups, nil, wait)
	if groups.Has(iggy.Activity) {
		older.startAtEarliest(groups&iggy.Resource, r, wait)
	}
}

func (r *Reader) startAtEarliest(groups iggy.Groups, leadsUpTo *Reader, wait time.Duration) {
	r.startOver(iggy.Query{From: iggy.Earliest, Groups: groups, Limit: iggy.MaxLimit})
	r.pages.earliest = &fromEarliest{leadsUpTo: leadsUpTo}
	r.pacing.due = time.Now().Add(wait)
	r.changed.raise()
}

// CancelKeepAll undoes a KeepAll that has yet to read anything.
func (r *Reader) CancelKeepAll() {
	r.update(func() {
		if r.pages.awaitsFirstPage() {
			r.startOver(iggy.Query{})
		}
	})
}

// Kept returns what the reader has of q's history and groups.
func (r *Reader) Kept(q iggy.Query) (kept Stretch, found bool) {
	r.update(func() {
		pages := r.pages.all()
		found = len(pages) > 0 && r.pages.areOf(q)
		if found {
			kept = Stretch{After: pages[0].afterOp, UpTo: r.pages.want.MinHead, FromEarliest: r.pages.earliest != nil}
		}
	})
	return kept, found
}

// ServeEarliest makes the reader answer the next query from the earliest record
// itself, as Iggy would have when it had more. The answer begins before op if it can.
func (r *Reader) ServeEarliest(op uint64) {
	r.update(func() {
		r.pages.rewindTo(0)
		r.passUpTo(op)
		r.pages.servesEarliest = true
	})
}

// takeEarliest returns the page that ServeEarliest has promised, or nil.
func (r *Reader) takeEarliest(q iggy.Query) *page {
	promised := r.pages.servesEarliest && q.From == iggy.Earliest
	if !promised || len(r.pages.unread) == 0 || !r.pages.areOf(q) {
		return nil
	}
	r.pages.servesEarliest = false
	r.pages.earliest = nil
	r.pacing.standby = false
	return r.pass()
}

// openAsEarliest returns the page as if Iggy had evicted all before it.
func (p *page) openAsEarliest(q iggy.Query) (Answer, error) {
	a, err := p.open(q)
	a.OldestOp = p.afterOp + 1
	a.Records = slices.DeleteFunc(slices.Clone(a.Records), func(r iggy.Record) bool { return r.Op <= p.afterOp })
	return a, err
}

func (h *heldPages) awaitsFirstPage() bool { return h.earliest != nil && h.want.After == "" }

// beginAt notes where the first page begins, which no cursor names.
func (h *heldPages) beginAt(first Answer) {
	h.want.MinHead = first.LastEvicted()
	h.head = first.HeadOp
	h.earliest.first = Stretch{After: h.want.MinHead, UpTo: first.HeadOp}
}

// goOn reports whether Iggy still serves what follows the pages, as far as is known.
func (h *heldPages) goOn() bool {
	return h.stalled == nil || h.stalled.answer.Status != iggy.Expired && h.stalled.answer.Status != iggy.Reset
}

// hasLedUp reports whether the pages reach those of the reader that they lead up to.
func (h *heldPages) hasLedUp() bool {
	if h.earliest == nil || h.earliest.leadsUpTo == nil || h.awaitsFirstPage() {
		return false
	}
	next := h.earliest.leadsUpTo.pages.earliest
	return next == nil || h.want.MinHead > next.first.After
}

// wasOverrunAtStart reports whether Iggy evicted its backlog faster than it was
// read. The sink is more likely to lack what came after that, so the pages should begin again.
func (h *heldPages) wasOverrunAtStart(f fetch) bool {
	return h.earliest != nil && f.answer.Status == iggy.Expired && h.want.MinHead < h.earliest.first.UpTo
}

// canDropOldest reports whether a full buffer should give up its first page. The
// sink may never have lacked that, and Iggy will soon evict what follows the last.
func (h *heldPages) canDropOldest() bool {
	if h.earliest == nil || len(h.unread) < 2 {
		return false
	}
	isFromBeforeTheStart := h.unread[1].afterOp <= h.earliest.first.UpTo
	halfIsEvicted := h.unread[len(h.unread)/2].afterOp <= h.evicted
	return isFromBeforeTheStart && halfIsEvicted
}

func (r *Reader) dropOldest() {
	pages := &r.pages
	for _, p := range pages.read {
		r.log.release(r, p)
	}
	pages.read = nil
	pages.readBytes = 0

	p := shift(&pages.unread)
	pages.unreadBytes -= p.size
	r.log.release(r, p)
	pages.ledger.forgetUpTo(pages.unread[0].afterOp)
}
