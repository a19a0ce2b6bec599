package judge

import (
	"slices"

	"iggybridge/connector/iggy/iggytest"
)

// CaughtUp reports whether a feed has reached the simulator's last record in these groups, or a completed snapshot
// at or after it. It can be polled: it decodes a few events, and after a restore the last snapshot.
// It judges nothing. An unknown group or a malformed event ends the wait, so that [Feed] can say what is wrong.
//
// In a feed that began without a snapshot, a rescue of the last record can be taken for the end although a marker follows.
func CaughtUp(events [][]byte, sim *iggytest.Server, groups []string) bool {
	selected, err := selectGroups(groups)
	if err != nil {
		return true
	}
	t := tail{events: events}
	reached := t.reaches(sim, selected)
	return reached || t.malformed
}

// tail decodes a feed on demand, from its end.
type tail struct {
	events    [][]byte
	malformed bool
}

func (t *tail) at(i int) *event {
	e, err := decode(t.events[i])
	if err != nil {
		t.malformed = true
		e = new(event)
	}
	e.index = i
	return e
}

func (t *tail) reaches(sim *iggytest.Server, selected groupSet) bool {
	if len(t.events) == 0 {
		return false
	}
	histories := sim.Histories()
	now := histories[len(histories)-1]
	var goal iggytest.Record
	for _, r := range slices.Backward(now.Records) {
		if selected.has(groupOfRecord(&r)) {
			goal = r
			break
		}
	}

	last := t.lastNumbered()
	switch {
	case last.logID != now.LogID || last.op < goal.Op:
		return false
	case last.kind == heartbeat:
		return true
	case last.kind == change:
		return last.checksum == goal.Checksum && last.ordinal == goal.Ordinal && t.mayEndWith(t.opening(last), selected)
	case last.kind != completed:
		return false
	}
	opening := t.opening(last)
	restored := len(histories) > 1 && histories[len(histories)-2].LogID == now.LogID
	return t.mayEndWith(opening, selected) && (!restored || t.showsState(opening, last, sim))
}

// lastNumbered returns the last event that is no heartbeat, or else the last heartbeat.
func (t *tail) lastNumbered() *event {
	for i := range slices.Backward(t.events) {
		if e := t.at(i); e.kind != heartbeat {
			return e
		}
	}
	return t.at(len(t.events) - 1)
}

// opening returns the first event of e's epoch. Heartbeats and repeats make a jump fall short, never too far.
func (t *tail) opening(e *event) *event {
	for e.seq != 1 && e.index > 0 {
		back := min(max(e.seq, 2)-1, uint64(e.index))
		e = t.at(e.index - int(back))
	}
	return e
}

// mayEndWith reports whether no further marker is due after the epoch that e opens.
func (t *tail) mayEndWith(e *event, selected groupSet) bool {
	if e.kind == started {
		return e.groups == selected&known
	}
	first := t.at(0)
	return first.kind != started && (e.epoch == first.epoch || e.prevEpoch == first.epoch)
}

// showsState tells a snapshot of the present history from one that was taken at the same op before a restore.
func (t *tail) showsState(start, end *event, sim *iggytest.Server) bool {
	items := map[string][]byte{}
	for i := start.index + 1; i < end.index; i++ {
		if e := t.at(i); e.kind == item {
			items[e.subject] = e.data
		}
	}
	return compareState(items, sim.State(), start.groups) == nil
}
