package iggytest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"sort"
	"time"
)

// Record is one record of the log.
type Record struct {
	Op        uint64
	Ordinal   uint32
	Checksum  string
	Timestamp uint64 // microseconds since 1970
	Group     string
	Kind      string
	// Subject names the entity by its ids, as in streams/3/topics/0. It is empty for a record from [Server.Append].
	Subject string
	// Raw is the record as the nodes send it. It must not be changed.
	Raw json.RawMessage

	checksum uint128
	group    group
}

// In reports whether a query for these groups returns the record. No groups means all.
func (r Record) In(groups []string) bool {
	return len(groups) == 0 || r.group != futureGroup && slices.Contains(groups, groupNames[r.group])
}

// edit is one change of the state. A nil row is an entity that does not exist.
type edit struct {
	op            uint64
	before, after *row
}

// eviction is the last op that any node had evicted from each ring, at a time of the wall clock.
type eviction struct {
	at  time.Time
	ops [ringCount]uint64
}

// changeLog is everything that was ever committed. Its slices only grow, so a copy is a snapshot.
type changeLog struct {
	id      uint128
	head    uint64
	records []Record
	rings   [ringCount][]int // indexes into records
	edits   []edit

	evictions []eviction
}

func (l *changeLog) add(r Record) {
	l.rings[r.group.ring()] = append(l.rings[r.group.ring()], len(l.records))
	l.records = append(l.records, r)
}

func (l *changeLog) noteEvicted(r ring, op uint64) {
	var last eviction
	if n := len(l.evictions); n > 0 {
		last = l.evictions[n-1]
	}
	if op > last.ops[r] {
		last.at = time.Now()
		last.ops[r] = op
		l.evictions = append(l.evictions, last)
	}
}

// upTo returns the log as it was at op. Adding to the result leaves l alone.
func (l *changeLog) upTo(op uint64) changeLog {
	records := sort.Search(len(l.records), func(i int) bool { return l.records[i].Op > op })
	edits := sort.Search(len(l.edits), func(i int) bool { return l.edits[i].op > op })
	cut := changeLog{id: l.id, head: op, records: slices.Clip(l.records[:records]), edits: slices.Clip(l.edits[:edits])}
	cut.evictions = slices.Clip(l.evictions)
	for r, indexes := range l.rings {
		cut.rings[r] = slices.Clip(indexes[:sort.SearchInts(indexes, records)])
	}
	return cut
}

func (l *changeLog) history() History {
	return History{LogID: l.id.String(), HeadOp: l.head, Records: slices.Clip(l.records), edits: l.edits, evictions: l.evictions}
}

// History is a log from its first op until it was wiped or restored, or until now.
type History struct {
	LogID  string
	HeadOp uint64
	// Records holds every record in order, evicted or not. It must not be changed.
	Records []Record

	edits     []edit
	evictions []eviction
}

// EvictedBy returns, for each ring, an op after which every node still offered all records at t, by the wall clock.
// A node evicts only when it is asked or resized, and a restore does not lower these ops.
func (h History) EvictedBy(t time.Time) (resourceOp, activityOp uint64) {
	n := sort.Search(len(h.evictions), func(i int) bool { return h.evictions[i].at.After(t) })
	if n == 0 {
		return 0, 0
	}
	return h.evictions[n-1].ops[resourceRing], h.evictions[n-1].ops[activityRing]
}

// StateAt returns the items that existed once op was committed, by subject.
func (h History) StateAt(op uint64) map[string]json.RawMessage { return h.Replay().StateAt(op) }

// Changed yields the subject of each entity that was set or deleted after one op and up to another. One may come several times.
func (h History) Changed(after, upTo uint64) iter.Seq[string] {
	return func(yield func(string) bool) {
		first := sort.Search(len(h.edits), func(i int) bool { return h.edits[i].op > after })
		for _, e := range h.edits[first:] {
			if e.op > upTo || !yield(cmp.Or(e.after, e.before).subject) {
				return
			}
		}
	}
}

// Replay returns a reader of the history's states, for a caller that needs many.
func (h History) Replay() *Replay {
	return &Replay{edits: h.edits, items: map[string]json.RawMessage{}}
}

// Replay moves through the states of a [History], at a cost that follows the distance moved.
// It is not safe for concurrent use.
type Replay struct {
	edits   []edit
	applied int
	items   map[string]json.RawMessage
}

// StateAt is like [History.StateAt], but the map must not be changed and is valid only until the next call.
func (r *Replay) StateAt(op uint64) map[string]json.RawMessage {
	for ; r.applied < len(r.edits) && r.edits[r.applied].op <= op; r.applied++ {
		r.replace(r.edits[r.applied].before, r.edits[r.applied].after)
	}
	for ; r.applied > 0 && r.edits[r.applied-1].op > op; r.applied-- {
		r.replace(r.edits[r.applied-1].after, r.edits[r.applied-1].before)
	}
	return r.items
}

func (r *Replay) replace(from, to *row) {
	if to == nil {
		delete(r.items, from.subject)
	} else {
		r.items[to.subject] = to.item
	}
}

// State returns the items that exist now, by subject. Their bytes must not be changed.
func (s *Server) State() map[string]json.RawMessage {
	s.mu.Lock()
	defer s.mu.Unlock()
	items := map[string]json.RawMessage{}
	for g := range groupCount {
		for r := range s.model.state[g].from(root) {
			items[r.subject] = r.item
		}
	}
	return items
}

// Histories returns every history that the cluster has had, the present one last. It copies no records.
func (s *Server) Histories() []History {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append(slices.Clone(s.past), s.model.log.history())
}

// Wipe starts a history with a new log id and nothing but root, as the loss of all storage does. Root keeps its password.
func (s *Server) Wipe() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endHistory()
	s.startLog(s.model.rng, mustFind[user](s.model, Root).password)
}

// Restore goes back to a backup taken at op, and panics if the log has no such op. The log id stays,
// and later ops repeat their numbers with other checksums. This starts a history that shares the records up to op.
func (s *Server) Restore(op uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.model
	if op > m.log.head || op < s.opts.FirstOp {
		panic(fmt.Sprintf("iggytest: cannot restore op %d: the log runs from %d to %d", op, s.opts.FirstOp, m.log.head))
	}
	s.endHistory()
	backup := m.log.upTo(op)
	for _, e := range slices.Backward(m.log.edits[len(backup.edits):]) {
		if e.before == nil {
			m.state[e.after.group].remove(e.after.key)
		} else {
			m.state[e.before.group].put(e.before)
		}
	}
	m.log = backup
}

func (s *Server) endHistory() {
	s.past = append(s.past, s.model.log.history())
	for _, n := range s.nodes {
		n.evicted = [ringCount]int{}
	}
}
