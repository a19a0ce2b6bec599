package iggytest

import (
	"iter"
	"math"
	"sort"
)

const maxScan = 65536 // records for one page

// view is what one node knows: the log, how much of each ring it has evicted, and the state.
type view struct {
	log     changeLog
	evicted [ringCount]int
	state   *state
}

func (v *view) answer(q query) page {
	p := page{phase: q.phase(), status: statusOK, logID: v.log.id, oldestOp: 1, headOp: v.log.head}
	if last := v.lastEvicted(q.groups); last != nil {
		p.oldestOp = last.Op + 1
		p.retainedSince = last.Timestamp
	}
	switch q.from {
	case "current":
		v.listItems(&p, q)
	case "latest":
		p.next = v.newestUpTo(v.log.head, q.groups)
	case "earliest":
		p.next = v.newestUpTo(p.oldestOp-1, q.groups)
		q.limit = max(q.limit, 1) // an empty page would leave next on an evicted record
		v.listRecords(&p, q)
	default:
		p.next = *q.after
		p.status = v.statusAfter(p.next, q.groups)
		if p.status == statusOK {
			v.listRecords(&p, q)
		}
	}
	return p
}

// statusAfter decides whether the node can continue from c. The order of the cases is Iggy's.
func (v *view) statusAfter(c cursor, groups selection) status {
	evictedFrom := func(groups selection) bool {
		last := v.lastEvicted(groups)
		return last != nil && c.compare(last) <= 0
	}
	switch r := v.retained(c); {
	case c.logID != v.log.id:
		return statusReset
	case c.op > v.log.head:
		return statusBehind
	case r != nil && r.checksum != c.checksum:
		return statusReset
	case evictedFrom(groups):
		return statusExpired
	case r != nil || c.op == 0:
		return statusOK
	case evictedFrom(everyGroup):
		return statusExpired
	default:
		return statusReset
	}
}

// retained returns the record at the op and ordinal of c, if the node still has it.
func (v *view) retained(c cursor) *Record {
	for r := range ringCount {
		kept := v.log.rings[r][v.evicted[r]:]
		if i, found := sort.Find(len(kept), func(i int) int { return c.compare(&v.log.records[kept[i]]) }); found {
			return &v.log.records[kept[i]]
		}
	}
	return nil
}

// lastEvicted returns the newest record that the rings of these groups have lost, if any.
func (v *view) lastEvicted(groups selection) *Record {
	return v.newestOf(groups, func(r ring) int { return v.evicted[r] })
}

// newestUpTo returns the cursor of the last record that the rings of these groups had been given at op.
func (v *view) newestUpTo(op uint64, groups selection) cursor {
	return v.cursorAt(v.newestOf(groups, func(r ring) int {
		return sort.Search(len(v.log.rings[r]), func(i int) bool { return v.log.records[v.log.rings[r][i]].Op > op })
	}))
}

// newestOf returns the newest among the first count(r) records of each selected ring, or nil.
func (v *view) newestOf(groups selection, count func(ring) int) *Record {
	newest := -1
	for r := range ringCount {
		if n := count(r); n > 0 && groups.reads(r) {
			newest = max(newest, v.log.rings[r][n-1])
		}
	}
	if newest < 0 {
		return nil
	}
	return &v.log.records[newest]
}

func (v *view) cursorAt(r *Record) cursor {
	if r == nil {
		return cursor{logID: v.log.id}
	}
	return cursor{logID: v.log.id, op: r.Op, checksum: r.checksum, ordinal: r.Ordinal}
}

// listRecords fills p with what follows p.next, and moves p.next.
func (v *view) listRecords(p *page, q query) {
	scanned := 0
	for r := range v.scan(p.next, q) {
		if r.Timestamp > q.until {
			return
		}
		scanned++
		if scanned > maxScan {
			p.hasMore = true
			return
		}
		if q.groups.has(r.group) {
			added := p.add(r.Raw, q.limit)
			if !added {
				p.hasMore = true
				return
			}
		}
		p.next = v.cursorAt(r)
	}
}

// scan merges the selected rings, from the first record that is after c and not before q.since.
func (v *view) scan(c cursor, q query) iter.Seq[*Record] {
	var rest [ringCount][]int
	for r, indexes := range v.log.rings {
		if q.groups.reads(ring(r)) {
			first := sort.Search(len(indexes), func(i int) bool {
				record := &v.log.records[indexes[i]]
				return c.compare(record) < 0 && record.Timestamp >= q.since
			})
			rest[r] = indexes[first:]
		}
	}
	return func(yield func(*Record) bool) {
		a, b := rest[resourceRing], rest[activityRing]
		for len(a)+len(b) > 0 {
			otherIsNext := len(a) == 0 || len(b) > 0 && b[0] < a[0]
			if otherIsNext {
				a, b = b, a
			}
			if !yield(&v.log.records[a[0]]) {
				return
			}
			a = a[1:]
		}
	}
}

// nothingListed is in the token of an empty first page. A token has to name a stream or a user, and none has this id.
var nothingListed = root.child(math.MaxUint32)

// listItems fills p with a page of the state as it is now, whatever it was at the anchor.
func (v *view) listItems(p *page, q query) {
	var token pageToken
	if q.token == nil {
		token = pageToken{anchor: v.newestUpTo(v.log.head, q.groups), mask: q.groups.mask(), group: streams, key: nothingListed}
		if !q.groups.has(streams) {
			token.group = users
		}
	} else {
		token = *q.token
		p.status = v.statusAfter(token.anchor, q.groups)
		if p.status == statusOK && token.head > v.log.head {
			p.status = statusBehind
		}
	}
	p.next = token.anchor
	if p.status != statusOK {
		return
	}
	token.head = v.log.head
	after := token.key + "\x00"
	if token.key == nothingListed {
		after = root
	}
	resumed := token.group
	for g := resumed; g < groupCount; g++ {
		if g != resumed {
			after = root
		}
		if !q.groups.has(g) {
			continue
		}
		for r := range v.state[g].from(after) {
			added := p.add(r.item, q.limit)
			if !added {
				p.hasMore = true
				p.token = &token
				return
			}
			token.group = g
			token.key = r.key
		}
	}
}
