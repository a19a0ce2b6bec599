// Package logbuffer follows Iggy's log for all the sinks of a process, and
// keeps what they cannot take yet.
//
// Each sink has a [Reader], which reads ahead of it on a goroutine of its own.
// A page that one reader fetches goes to every reader that it continues, so
// readers that have met share one poll from then on, and a slow sink holds no other back.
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
	return &Log{newSource: newSource, capacity: capacity, pollInterval: pollInterval, ends: map[iggy.Groups]Answer{}}
}

// noteEnds tells the readers of these groups where the server's log now begins and ends.
func (l *Log) noteEnds(groups iggy.Groups, a Answer) {
	a.Records, a.Items = nil, nil
	l.ends[groups] = a
	for _, r := range l.readers {
		if r.want.Groups == groups && (r.want.LogID == "" || r.want.LogID == a.LogID) {
			r.head = a.HeadOp
			r.onEnds(a.OldestOp, a.HeadOp)
		}
	}
}

// share gives the outcome of a query to every reader that it concerns.
func (l *Log) share(by *Reader, q iggy.Query, a Answer, err error) {
	ok := err == nil && a.Status == iggy.OK
	if ok {
		l.noteEnds(q.Groups, a)
	}
	moved := ok && a.Next != q.After
	var packed *packedRecords // made once, for all who cannot take the page yet
	for _, r := range l.readers {
		if skip, continues := r.placeIn(q, a); moved && continues {
			packed = r.accept(a, skip, packed)
		} else if !moved && r.want == q {
			r.stall(a, err)
		} else {
			continue
		}
		r.schedule(a, ok, moved, r == by)
	}
}

// beingFetched reports whether some reader is waiting for the answer to q.
func (l *Log) beingFetched(q iggy.Query) bool {
	return slices.ContainsFunc(l.readers, func(r *Reader) bool { return r.fetching == q })
}

// mayKeep reports whether r may keep more: the buffer has room, or r has less than its share.
func (l *Log) mayKeep(r *Reader) bool {
	return l.used < l.capacity || r.packedBytes < l.capacity/len(l.readers)
}

// makeRoom takes it from the reader with the most, whose sink may be down for good. It reports whether r may keep more.
func (l *Log) makeRoom(r *Reader) bool {
	for l.used >= l.capacity && l.mayKeep(r) {
		greedy := slices.MaxFunc(l.readers, func(a, b *Reader) int { return a.packedBytes - b.packedBytes })
		if greedy.packedBytes <= l.capacity/len(l.readers) || !greedy.dropNewest() {
			break
		}
	}
	return l.mayKeep(r)
}
