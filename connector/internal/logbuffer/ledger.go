package logbuffer

import (
	"context"
	"sort"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
)

// rings are the groups that Iggy evicts together.
var rings = [...]iggy.Groups{iggy.Resource, iggy.Activity}

// A ledger has the op of each record that a reader has taken in, by ring and in
// order. It outlasts the pages, since a sink holds their records until they are stored.
type ledger [len(rings)][]uint64

func (l *ledger) add(records []iggy.Record) {
	for i := range records {
		ring := 0
		if iggy.Activity.Has(iggy.GroupNamed(records[i].Group)) {
			ring = 1
		}
		l[ring] = append(l[ring], records[i].Op)
	}
}

func (l *ledger) forgetUpTo(op uint64) {
	for ring, ops := range l {
		l[ring] = ops[countUpTo(ops, op):]
		if len(l[ring]) == 0 {
			l[ring] = nil // which frees the array
		}
	}
}

func (l *ledger) forgetAfter(op uint64) {
	for ring, ops := range l {
		l[ring] = ops[:countUpTo(ops, op)]
	}
}

func countUpTo(ops []uint64, op uint64) int {
	return sort.Search(len(ops), func(i int) bool { return ops[i] > op })
}

// A Counter counts the records that Iggy has evicted, among those that the two
// readers of one sink have taken in. It is for one goroutine, which need not be theirs.
type Counter struct {
	log     *Log
	source  connector.Source
	readers [2]*Reader
	// ends are the last answers about each ring.
	ends [len(rings)]iggy.Page
}

// NewCounter returns a counter that must be called regularly, or else the readers' ledgers grow for ever.
func (l *Log) NewCounter(a, b *Reader) *Counter {
	return &Counter{log: l, source: l.newSource(), readers: [2]*Reader{a, b}}
}

// Count leaves out the records up to the op stored, which is of the history logID,
// and forgets them. It asks Iggy only if some of the rest may have been evicted.
func (c *Counter) Count(ctx context.Context, logID string, stored uint64) int {
	if !c.forget(logID, stored) {
		return 0
	}
	for ring, groups := range rings {
		page, err := c.source.Read(ctx, endsQuery(groups))
		if err == nil && page.Status == iggy.OK { // or else its last answer stands
			c.ends[ring] = page
		}
	}

	c.log.mu.Lock()
	defer c.log.mu.Unlock()
	count := 0
	for ring := range rings {
		count += countBoth(c.evictedOps(c.readers[0], ring), c.evictedOps(c.readers[1], ring))
	}
	return count
}

// forget drops the stored records from the ledgers. It reports whether one is left that is older than the start of Iggy's shorter ring.
func (c *Counter) forget(logID string, stored uint64) (mayBeEvicted bool) {
	c.log.mu.Lock()
	defer c.log.mu.Unlock()
	for _, r := range c.readers {
		if r.pages.want.LogID == logID {
			r.pages.ledger.forgetUpTo(stored)
		}
		for _, ops := range r.pages.ledger {
			isGone := countUpTo(ops, r.pages.evicted) > 0 || len(ops) > 0 && r.pages.wereWiped()
			mayBeEvicted = mayBeEvicted || isGone
		}
	}
	return mayBeEvicted
}

func (c *Counter) evictedOps(r *Reader, ring int) []uint64 {
	ops := r.pages.ledger[ring]
	if r.pages.wereWiped() {
		return ops
	}
	ends := c.ends[ring]
	if ends.LogID != r.pages.want.LogID {
		return nil
	}
	return ops[:countUpTo(ops, ends.LastEvicted())]
}

// countBoth counts two unbroken runs of one ring, and their overlap once.
func countBoth(a, b []uint64) int {
	if len(a) == 0 {
		return len(b)
	}
	overlap := countUpTo(b, a[len(a)-1]) - countUpTo(b, a[0]-1)
	return len(a) + len(b) - overlap
}
