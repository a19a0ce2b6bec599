package logbuffer

import (
	"cmp"
	"math"
	"slices"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector/iggy"
)

const (
	// readAheadBytes is how much a reader holds ready for a sink that is working through a backlog.
	readAheadBytes = 256 << 10
	// keepBehindBytes covers the steps that a sink has taken and not yet stored, in case it has to start over.
	keepBehindBytes = 2 << 20
	// burstOps is how much of a sudden backlog is read at once, whatever Iggy seems to have room for.
	burstOps = 8 << 10
)

// pages is a reader's unbroken run of the log.
type pages struct {
	// read have been returned, and unread are yet to be.
	read, unread           []*page
	readBytes, unreadBytes int
	packedBytes            int

	// want is the query for what follows them all. It has no cursor while the reader is nowhere.
	want iggy.Query
	// last is the record that want's cursor follows, if it is known.
	last progress.Mark
	// stalled is the newest answer to want that did not move the cursor, until it has been returned.
	stalled *page

	// head is the server's last op. The reader keeps within leastLag ops of it,
	// the nearest that it has been: for each record that Iggy takes in, it may evict one.
	head, leastLag uint64
}

// seek makes the page after q's cursor the next, and keeps what it can.
func (r *Reader) seek(q iggy.Query) {
	q.Groups = widen(q.Groups)
	follows := func(p *page) bool { return p.after == q.After }
	same := q.After != "" && q.Groups == r.want.Groups && (q.LogID == r.want.LogID || q.LogID == "" || r.want.LogID == "")
	if i := slices.IndexFunc(r.unread, follows); same && (i >= 0 || q.After == r.want.After) {
		for len(r.unread) > 0 && !follows(r.unread[0]) {
			r.pass()
		}
	} else if i := slices.IndexFunc(r.read, follows); same && i >= 0 {
		for _, p := range r.read[i:] {
			r.readBytes, r.unreadBytes = r.readBytes-p.size, r.unreadBytes+p.size
		}
		r.read, r.unread = r.read[:i], slices.Concat(r.read[i:], r.unread)
	} else {
		for _, p := range slices.Concat(r.read, r.unread) {
			r.release(p)
		}
		r.pages, r.pacing = pages{want: q, leastLag: math.MaxUint64}, pacing{fetching: r.fetching, wakesAt: r.wakesAt}
		return
	}
	if len(r.unread) == 0 {
		r.want.LogID, r.want.MinHead = cmp.Or(r.want.LogID, q.LogID), max(r.want.MinHead, q.MinHead)
	}
}

// spans reports whether the unread pages are of q's history and groups, begin before op and reach it.
func (r *Reader) spans(q iggy.Query, op uint64) bool {
	superseded := r.stalled != nil && (r.stalled.Status == iggy.Reset || r.stalled.Status == iggy.Behind)
	return !superseded && r.want.LogID == q.LogID && r.want.Groups == widen(q.Groups) &&
		len(r.unread) > 0 && r.unread[0].afterOp < op && op <= r.want.MinHead
}

// take returns the next answer, or nil if there is none yet.
func (r *Reader) take(q iggy.Query) *page {
	if len(r.unread) > 0 {
		return r.pass()
	}
	p := r.stalled
	if r.stalled = nil; p != nil && p.Status == iggy.OK && p.HeadOp < q.MinHead {
		return nil
	}
	return p
}

// pass moves over the first unread page.
func (r *Reader) pass() *page {
	p := r.unread[0]
	r.unread[0], r.unread, r.unreadBytes = nil, r.unread[1:], r.unreadBytes-p.size
	r.read, r.readBytes = append(r.read, p), r.readBytes+p.size
	// A page of a backlog that was in no danger can be asked for again.
	safe := p.HasMore && p.packed == nil && p.size >= readAheadBytes
	for len(r.read) > 1 && (safe || r.readBytes > keepBehindBytes) {
		r.release(r.read[0])
		r.readBytes -= r.read[0].size
		r.read[0], r.read = nil, r.read[1:]
	}
	return p
}

// placeIn reports whether the answer to q continues this reader's pages, and after how many of its records.
func (r *Reader) placeIn(q iggy.Query, a Answer) (skip int, continues bool) {
	switch {
	case r.want.After == "", r.want.After == a.Next, r.want.Groups != q.Groups, r.want.LogID != "" && r.want.LogID != a.LogID, a.HeadOp < r.want.MinHead:
		return 0, false
	case r.want.After == q.After:
		return 0, true
	}
	i, _ := slices.BinarySearchFunc(a.Records, r.last, func(record iggy.Record, id progress.Mark) int {
		return cmp.Or(cmp.Compare(record.Op, id.Op), cmp.Compare(record.Ordinal, id.Ordinal))
	})
	// With nothing after that record, the answer's cursor may be the earlier one.
	return i + 1, i < len(a.Records) && progress.MarkOf(a.Records[i]) == r.last && (i+1 < len(a.Records) || !a.HasMore)
}

// accept adds a page if the sink will soon take it, or else if Iggy might evict
// it. It returns the packed form of the records, if that has been made.
func (r *Reader) accept(a Answer, skip int, packed *packedRecords) *packedRecords {
	p := &page{Answer: a, after: r.want.After, afterOp: r.want.MinHead, follows: r.last, skip: skip}
	r.noteLag()
	switch r.noteBurst(a); {
	case r.hungry():
		p.size = unpackedSize(a.Records)
	case r.atRisk() && r.log.makeRoom(r):
		if packed == nil {
			packed = pack(a.Records)
		}
		if packed.holders++; packed.holders == 1 {
			r.log.used += packed.size
		}
		p.Records, p.packed, p.size = nil, packed, packed.size
		r.packedBytes += packed.size
	default:
		return packed
	}
	r.unread, r.unreadBytes, r.stalled = append(r.unread, p), r.unreadBytes+p.size, nil
	r.want.After, r.want.LogID = a.Next, a.LogID
	if len(a.Records) > 0 {
		r.last = progress.MarkOf(a.Records[len(a.Records)-1])
	}
	r.advance(a)
	return packed
}

// stall notes an answer that leaves the cursor where it is.
func (r *Reader) stall(a Answer, err error) {
	r.stalled = &page{Answer: a, err: err}
	if err == nil && a.Status == iggy.OK {
		r.advance(a)
	} else {
		r.answered.raise()
	}
}

func (r *Reader) advance(a Answer) {
	if r.want.MinHead = max(r.want.MinHead, r.last.Op); !a.HasMore {
		r.want.MinHead = a.HeadOp
	}
	r.noteLag()
	r.answered.raise()
}

func (r *Reader) lag() uint64 { return max(r.head, r.want.MinHead) - r.want.MinHead }

func (r *Reader) noteLag() {
	if r.head > 0 {
		r.leastLag = min(r.leastLag, r.lag())
	}
}

// noteBurst lets a reader that was at the head leave most of a sudden backlog
// with Iggy, if that has plenty of room. It keeps pace with whatever comes next.
func (r *Reader) noteBurst(a Answer) {
	if roomy := a.OldestOp <= 1 || r.lag() < (a.HeadOp-a.OldestOp)/4; roomy && r.leastLag == 0 && r.lag() > burstOps {
		r.leastLag = r.lag() - burstOps
	}
}

// hungry reports whether the sink will soon have taken all that is ready for it.
func (r *Reader) hungry() bool { return !r.passive && r.unreadBytes < readAheadBytes }

// atRisk reports whether Iggy might evict what follows the reader's pages. A
// backlog on a quiet server is safe, so draining one takes no memory.
func (r *Reader) atRisk() bool { return r.leastLag == 0 || r.lag() > r.leastLag }

// dropNewest gives up the last unread page, to be fetched again, and reports whether there was one.
func (r *Reader) dropNewest() bool {
	n := len(r.unread) - 1
	if n < 0 {
		return false
	}
	p := r.unread[n]
	r.release(p)
	r.unread[n], r.unread, r.unreadBytes = nil, r.unread[:n], r.unreadBytes-p.size
	r.want.After, r.want.MinHead, r.last, r.stalled = p.after, p.afterOp, p.follows, nil
	return true
}

func (r *Reader) release(p *page) {
	if p.packed == nil {
		return
	}
	r.packedBytes -= p.packed.size
	if p.packed.holders--; p.packed.holders == 0 {
		r.log.used -= p.packed.size
	}
}
