package logbuffer

import (
	"cmp"

	"iggybridge/connector/iggy"
)

// This file decides which pages a reader keeps. All of it runs under log.mu.

const (
	// readAheadBytes is how much a reader holds ready for a sink that is working through a backlog.
	readAheadBytes = 256 << 10
	// keepBehindBytes covers the steps that a sink has taken and not yet stored, in case it has to start over.
	keepBehindBytes = 2 << 20
)

// seek makes the page after q's cursor the next, and keeps what it can.
func (r *Reader) seek(q iggy.Query) {
	pages := &r.pages
	q.Groups = widen(q.Groups)
	sameHistory := q.LogID == "" || pages.acceptsHistory(q.LogID)
	if q.After == "" || q.Groups != pages.want.Groups || !sameHistory {
		r.startOver(q)
		return
	}

	pages.earliest = nil
	pages.servesEarliest = false
	isAhead := q.After == pages.want.After || indexAfter(pages.unread, q.After) >= 0
	if isAhead {
		for len(pages.unread) > 0 && pages.unread[0].after != q.After {
			r.pass()
		}
	} else {
		i := indexAfter(pages.read, q.After)
		if i < 0 {
			r.startOver(q)
			return
		}
		pages.rewindTo(i)
	}
	if len(pages.unread) == 0 {
		pages.want.LogID = cmp.Or(pages.want.LogID, q.LogID)
		pages.want.MinHead = max(pages.want.MinHead, q.MinHead)
	}
}

// startOver gives up every page, and reads on from q's cursor if it has one.
func (r *Reader) startOver(q iggy.Query) {
	for _, p := range r.pages.all() {
		r.log.release(r, p)
	}
	r.pages = noPages(q)
	r.pacing.restart()
}

// take returns the next answer to q, or nil if there is none yet.
func (r *Reader) take(q iggy.Query) *page {
	if len(r.pages.unread) > 0 {
		return r.pass()
	}
	stalled := r.pages.stalled
	r.pages.stalled = nil
	if stalled == nil || stalled.isOlderThan(q) {
		return nil
	}
	return stalled
}

// pass moves over the first unread page, and returns it.
func (r *Reader) pass() *page {
	pages := &r.pages
	p := shift(&pages.unread)
	pages.unreadBytes -= p.size
	pages.read = append(pages.read, p)
	pages.readBytes += p.size

	for len(pages.read) > 1 && pages.readBytes > keepBehindBytes {
		oldest := shift(&pages.read)
		pages.readBytes -= oldest.size
		r.log.release(r, oldest)
	}
	return p
}

// passUpTo moves over the unread pages that end before op, except for the last.
func (r *Reader) passUpTo(op uint64) {
	for len(r.pages.unread) > 1 && r.pages.unread[1].afterOp < op {
		r.pass()
	}
}

// shift removes the first page, and leaves no pointer to it in the slice's array.
func shift(pages *[]*page) *page {
	first := (*pages)[0]
	(*pages)[0] = nil
	*pages = (*pages)[1:]
	return first
}

// accept adds a page if the sink will soon take it, or else, packed, if Iggy might
// evict it. It takes and returns the packed form of the records, which is nil until one is made.
func (r *Reader) accept(a Answer, skip int, packed *packedRecords) *packedRecords {
	if r.pages.awaitsFirstPage() {
		r.pages.beginAt(a)
	}
	p := &page{
		answer:      a,
		after:       r.pages.want.After,
		afterOp:     r.pages.want.MinHead,
		afterRecord: r.pages.lastRecord,
		skip:        skip,
	}
	r.pages.noteLag()
	switch {
	case r.sinkNeedsMore():
		p.size = unpackedSize(a.Records)
	case r.pages.atRisk():
		r.log.makeRoom(r)
		if !r.log.mayKeep(r) {
			if !r.pages.canDropOldest() {
				return packed
			}
			r.dropOldest()
		}
		if packed == nil {
			packed = pack(a.Records)
		}
		r.log.retain(r, packed)
		p.answer.Records = nil
		p.packed = packed
		p.size = packed.size
	default:
		return packed
	}
	r.pages.add(p, a)
	r.answered.raise()
	return packed
}

// stall notes a fetch that leaves the cursor where it is.
func (r *Reader) stall(f fetch) {
	if r.pages.wasOverrunAtStart(f) {
		r.startAtEarliest(r.pages.want.Groups, r.pages.earliest.leadsUpTo, 0)
		return
	}
	r.pages.stalled = &page{answer: f.answer, err: f.err}
	if f.succeeded() {
		r.pages.noteReach(f.answer)
	}
	r.answered.raise()
}

// sinkNeedsMore reports whether the sink will soon have taken all that is ready for it.
func (r *Reader) sinkNeedsMore() bool {
	hasSink := !r.pacing.standby && r.pages.earliest == nil
	return hasSink && r.pages.unreadBytes < readAheadBytes
}

// hasRoom reports whether the reader could keep another page.
func (r *Reader) hasRoom() bool { return r.log.mayKeep(r) || r.pages.canDropOldest() }

// dropNewest gives up the last unread page, to be fetched again.
func (r *Reader) dropNewest() {
	pages := &r.pages
	last := len(pages.unread) - 1
	p := pages.unread[last]
	r.log.release(r, p)
	pages.unread[last] = nil
	pages.unread = pages.unread[:last]
	pages.unreadBytes -= p.size
	pages.ledger.forgetAfter(p.afterOp)

	if p.after == "" {
		pages.want.From = iggy.Earliest
	}
	pages.want.After = p.after
	pages.want.MinHead = p.afterOp
	pages.lastRecord = p.afterRecord
	pages.stalled = nil
}
