// Package logbuffer follows Iggy's log for all the sinks of a process, and
// keeps what they cannot take yet.
//
// Each sink has a [Reader], which reads ahead of it on a goroutine of its own.
// A page that one reader fetches goes to every reader that it continues, so
// readers that have met share one poll from then on, and a slow sink holds no other back.
//
// A reader keeps a little for its sink's next steps. It keeps more, compressed,
// only while Iggy might evict what the sink has yet to take. Until it is known
// what that is, a reader can keep all that Iggy has: see [Reader.KeepAll].
package logbuffer

import (
	"slices"
	"sync"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
)

// An Answer is a page, and the time at which the server was asked for it.
type Answer struct {
	iggy.Page
	AskedAt time.Time
}

// A Log is what the readers of one cluster share. It is safe for concurrent use.
type Log struct {
	newSource    func() connector.Source
	capacity     int
	pollInterval time.Duration

	mu      sync.Mutex // also guards the readers
	readers []*Reader
	// used is the size of the packed records that readers hold.
	used int
	// ends holds the last answer for each selection of groups, without its records.
	ends map[iggy.Groups]Answer
}

// New returns a log that keeps up to capacity bytes of records for sinks that
// cannot take them, and waits up to pollInterval between polls when idle.
func New(newSource func() connector.Source, capacity int, pollInterval time.Duration) *Log {
	return &Log{
		newSource:    newSource,
		capacity:     capacity,
		pollInterval: pollInterval,
		ends:         map[iggy.Groups]Answer{},
	}
}

// noteEnds tells the readers of these groups where the server's log now begins and ends.
func (l *Log) noteEnds(groups iggy.Groups, a Answer) {
	a.Records = nil
	a.Items = nil
	l.ends[groups] = a
	for _, r := range l.readers {
		if r.pages.want.Groups == groups && r.pages.acceptsHistory(a.LogID) {
			r.pages.head = a.HeadOp
			r.pages.evicted = a.LastEvicted()
			r.onEnds(a.OldestOp, a.HeadOp)
		}
	}
}

// share gives the outcome of a fetch to every reader that it concerns.
func (l *Log) share(f fetch) {
	if f.succeeded() {
		l.noteEnds(f.query.Groups, f.answer)
	}
	if !f.moved() {
		for _, r := range l.readers {
			if r.pages.want == f.query {
				r.stall(f)
				r.schedule(f)
			}
		}
		return
	}
	var packed *packedRecords // made once, for all who cannot take the page yet
	for _, r := range l.readers {
		if skip, continues := r.pages.continuedBy(f.query, f.answer); continues {
			packed = r.accept(f.answer, skip, packed)
			r.schedule(f)
		}
	}
}

// beingFetched reports whether some reader is waiting for the answer to q.
func (l *Log) beingFetched(q iggy.Query) bool {
	return slices.ContainsFunc(l.readers, func(r *Reader) bool { return r.pacing.fetching == q })
}

// fairShare is how much of a full buffer each reader may claim.
func (l *Log) fairShare() int { return l.capacity / len(l.readers) }

// mayKeep reports whether r may keep more: the buffer has room, or r has less than its share.
func (l *Log) mayKeep(r *Reader) bool {
	return l.used < l.capacity || r.pages.packedBytes < l.fairShare()
}

// makeRoom takes room for r from the reader with the most, whose sink may be down for good.
func (l *Log) makeRoom(r *Reader) {
	for l.used >= l.capacity && l.mayKeep(r) {
		largest := slices.MaxFunc(l.readers, func(a, b *Reader) int { return a.pages.packedBytes - b.pages.packedBytes })
		if largest.pages.packedBytes <= l.fairShare() || len(largest.pages.unread) == 0 {
			return
		}
		largest.dropNewest()
	}
}

// retain counts packed records against r, and against the buffer unless another reader has them already.
func (l *Log) retain(r *Reader, packed *packedRecords) {
	r.pages.packedBytes += packed.size
	packed.readers++
	if packed.readers == 1 {
		l.used += packed.size
	}
}

// release undoes retain, for a page that r gives up.
func (l *Log) release(r *Reader, p *page) {
	if p.packed == nil {
		return
	}
	r.pages.packedBytes -= p.packed.size
	p.packed.readers--
	if p.packed.readers == 0 {
		l.used -= p.packed.size
	}
}
