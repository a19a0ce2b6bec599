package judge

import (
	"math"
	"math/bits"
	"slices"
	"sort"

	"iggybridge/connector/iggy/iggytest"
)

// truth is every history of the simulator, the present one first.
// After a restore several have one log id, and only checksums and states tell which one an event is from.
type truth []*history

type history struct {
	iggytest.History
	states  *iggytest.Replay
	byGroup [][]int // indexes into Records, for each bit of a groupSet
}

func newTruth(sim *iggytest.Server) truth {
	var t truth
	for _, past := range slices.Backward(sim.Histories()) {
		h := &history{History: past, states: past.Replay(), byGroup: make([][]int, len(groupNames)+1)}
		for i := range h.Records {
			bit := bits.TrailingZeros16(uint16(groupOfRecord(&h.Records[i])))
			h.byGroup[bit] = append(h.byGroup[bit], i)
		}
		t = append(t, h)
	}
	return t
}

func (t truth) present() *history { return t[0] }

func (t truth) withLogID(id string) truth {
	return slices.DeleteFunc(slices.Clone(t), func(h *history) bool { return h.LogID != id })
}

// find returns the mark just before a change's record. Any history that has the record will do: they agree up to it.
func (t truth) find(e *event) (mark, bool) {
	for _, h := range t.withLogID(e.logID) {
		if m := h.after(e.op, e.ordinal); m.passed > 0 {
			m.passed--
			if r := m.following(); r.Op == e.op && r.Ordinal == e.ordinal && r.Checksum == e.checksum {
				return m, true
			}
		}
	}
	return mark{}, false
}

// mark is a place between two records of a history.
type mark struct {
	*history
	passed int // how many records come before it
}

func (m mark) following() *iggytest.Record { return &m.Records[m.passed] }

// lastOp returns the op of the record before the mark, or zero.
func (m mark) lastOp() uint64 {
	if m.passed == 0 {
		return 0
	}
	return m.Records[m.passed-1].Op
}

func (h *history) after(op uint64, ordinal uint32) mark {
	return mark{h, sort.Search(len(h.Records), func(i int) bool {
		r := &h.Records[i]
		return r.Op > op || r.Op == op && r.Ordinal > ordinal
	})}
}

func (h *history) afterOp(op uint64) mark { return h.after(op, math.MaxUint32) }

// groupsIn returns the groups of Records[from:to].
func (h *history) groupsIn(from, to int) groupSet {
	var s groupSet
	if from >= to {
		return s
	}
	for bit, indexes := range h.byGroup {
		if i := sort.SearchInts(indexes, from); i < len(indexes) && indexes[i] < to {
			s |= 1 << bit
		}
	}
	return s
}

// shared returns how many of their first records two histories have in common.
func (h *history) shared(other *history) int {
	if h == other {
		return len(h.Records)
	}
	return sort.Search(min(len(h.Records), len(other.Records)), func(i int) bool {
		return h.Records[i].Checksum != other.Records[i].Checksum
	})
}

// move is what it takes to get from one mark to another.
type move struct {
	from, to mark
	// missed has the groups of the records that are jumped over, or that turn out never to have happened.
	missed groupSet
	// rewound has the groups of the records that would be met a second time.
	rewound groupSet
}

func (m mark) moveTo(to mark) move {
	if m.LogID != to.LogID {
		return move{from: m, to: to, missed: known | future}
	}
	common := min(m.passed, m.shared(to.history))
	return move{
		from: m, to: to,
		missed:  m.groupsIn(common, m.passed) | to.groupsIn(common, to.passed),
		rewound: to.groupsIn(to.passed, common),
	}
}
