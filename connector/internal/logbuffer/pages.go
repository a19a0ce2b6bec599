package logbuffer

import (
	"cmp"
	"math"
	"slices"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector/iggy"
)

// heldPages is a reader's unbroken stretch of the log.
type heldPages struct {
	// read have been returned to the sink, and unread are yet to be.
	read, unread           []*page
	readBytes, unreadBytes int
	// packedBytes is how much of them counts against the buffer.
	packedBytes int

	// want is the query for what follows them all.
	want iggy.Query
	// lastRecord is the one that want's cursor follows, if it is known.
	lastRecord progress.Mark
	// stalled is the newest answer to want that did not move the cursor, until it has been returned.
	stalled *page

	// earliest is set while the pages begin at Iggy's earliest record, for want of a cursor.
	earliest *fromEarliest
	// servesEarliest means that the next page answers a query from the earliest record.
	servesEarliest bool
	ledger         ledger

	// head is the server's last op, and evicted the last that it no longer has.
	head, evicted uint64
	// leastLag is the nearest that the pages have come to the head, in ops.
	leastLag uint64
}

// noPages returns an empty stretch, which begins at q's cursor.
func noPages(q iggy.Query) heldPages {
	return heldPages{want: q, leastLag: math.MaxUint64}
}

func (h *heldPages) all() []*page { return slices.Concat(h.read, h.unread) }

// isNowhere reports whether the reader has nothing to ask for.
func (h *heldPages) isNowhere() bool { return h.want.After == "" && h.earliest == nil }

// indexAfter returns the index of the page that follows cursor, or -1.
func indexAfter(pages []*page, cursor iggy.Cursor) int {
	return slices.IndexFunc(pages, func(p *page) bool { return p.after == cursor })
}

// acceptsHistory reports whether the pages are of this history, or of none yet.
func (h *heldPages) acceptsHistory(logID string) bool {
	return h.want.LogID == "" || h.want.LogID == logID
}

// areOf reports whether the pages are of q's groups and history. A server
// that is behind them casts no doubt on that: it may only be starting, or stale.
func (h *heldPages) areOf(q iggy.Query) bool {
	if h.want.Groups != widen(q.Groups) {
		return false
	}
	if q.LogID == "" { // which stands for the server's present history
		return !h.wereReset()
	}
	// After a restore the log id stays, so it does not tell on which side of that q is.
	wereUndone := h.wereReset() && !h.wereWiped()
	return h.want.LogID == q.LogID && !wereUndone
}

// wereReset reports whether the server no longer knows the history of the pages.
func (h *heldPages) wereReset() bool {
	return h.stalled != nil && h.stalled.answer.Status == iggy.Reset
}

// wereWiped reports whether the server has gone on to another log id.
func (h *heldPages) wereWiped() bool {
	return h.wereReset() && h.stalled.answer.LogID != h.want.LogID
}

// spans reports whether the unread pages are of q's history and groups, begin before op and reach it.
func (h *heldPages) spans(q iggy.Query, op uint64) bool {
	beginsBefore := len(h.unread) > 0 && h.unread[0].afterOp < op
	return h.areOf(q) && beginsBefore && op <= h.want.MinHead
}

// continuedBy reports whether the answer to q continues the pages, and after how many of its records.
func (h *heldPages) continuedBy(q iggy.Query, a Answer) (skip int, continues bool) {
	if h.awaitsFirstPage() {
		return 0, h.want == q
	}
	sameSelection := h.want.Groups == q.Groups && h.acceptsHistory(a.LogID)
	addsNothing := h.want.After == a.Next || a.HeadOp < h.want.MinHead
	if h.isNowhere() || !sameSelection || addsNothing {
		return 0, false
	}
	if h.want.After == q.After {
		return 0, true
	}

	// Another reader asked from an earlier cursor. Its page serves if it holds our last record.
	i, _ := slices.BinarySearchFunc(a.Records, h.lastRecord, func(record iggy.Record, mark progress.Mark) int {
		return cmp.Or(cmp.Compare(record.Op, mark.Op), cmp.Compare(record.Ordinal, mark.Ordinal))
	})
	holdsLastRecord := i < len(a.Records) && progress.MarkOf(a.Records[i]) == h.lastRecord
	// A page that ends with that record, short of the head, may end before our cursor.
	goesFurther := i+1 < len(a.Records) || !a.HasMore
	return i + 1, holdsLastRecord && goesFurther
}

// add appends the page that was made of a.
func (h *heldPages) add(p *page, a Answer) {
	h.unread = append(h.unread, p)
	h.unreadBytes += p.size
	h.stalled = nil
	h.ledger.add(a.Records[p.skip:])
	h.want.From = ""
	h.want.After = a.Next
	h.want.LogID = a.LogID
	if len(a.Records) > 0 {
		h.lastRecord = progress.MarkOf(a.Records[len(a.Records)-1])
	}
	h.noteReach(a)
}

// noteReach notes the op that the pages reach after a.
func (h *heldPages) noteReach(a Answer) {
	if a.HasMore {
		h.want.MinHead = max(h.want.MinHead, h.lastRecord.Op)
	} else {
		h.want.MinHead = a.HeadOp
	}
	h.noteLag()
}

// rewindTo makes the read pages from index i on unread again.
func (h *heldPages) rewindTo(i int) {
	again := h.read[i:]
	for _, p := range again {
		h.readBytes -= p.size
		h.unreadBytes += p.size
	}
	h.unread = slices.Concat(again, h.unread)
	h.read = h.read[:i]
}

// lag is how many ops the server has beyond the pages.
func (h *heldPages) lag() uint64 { return max(h.head, h.want.MinHead) - h.want.MinHead }

func (h *heldPages) noteLag() {
	if h.head > 0 {
		h.leastLag = min(h.leastLag, h.lag())
	}
}

// atRisk reports whether Iggy might evict what follows the pages. It may evict
// one record for each that it takes in, so the pages must keep pace with the
// head. A backlog on a quiet server is safe, and draining one takes no buffer.
func (h *heldPages) atRisk() bool {
	hasReachedHead := h.leastLag == 0
	isNextToGo := h.awaitsFirstPage() || h.earliest != nil && h.evicted > 0
	return hasReachedHead || isNextToGo || h.lag() > h.leastLag
}
