package follow

import (
	"fmt"
	"testing"
	"time"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
)

func record(op uint64, group string) iggy.Record {
	return iggy.Record{Op: op, Group: group, Checksum: fmt.Sprint("sum of ", op)}
}

// live has published a stream's record at op 10 and a session's at op 20, and has ended its page there.
func live() machine {
	m := machine{progress.Progress{Groups: iggy.All, Feed: progress.Feed{Epoch: "first", Seq: 2}}}
	m.startAt("log", "at 5", 5)
	m.Position.Pass(record(10, "streams"))
	m.Position.Pass(record(20, "sessions"))
	m.endPage(iggy.Page{Next: "at 20", HeadOp: 20}, progress.Mark{}, noLimit)
	return m
}

func after(m machine, transitions ...func(*machine)) machine {
	for _, transition := range transitions {
		transition(&m)
	}
	return m
}

func evictedUpTo(op uint64) iggy.Page { return iggy.Page{OldestOp: op + 1, HeadOp: 100} }

func expire(evicted uint64) func(*machine) {
	return func(m *machine) { m.expire(evictedUpTo(evicted)) }
}

func skip(evicted, limit uint64) func(*machine) {
	return func(m *machine) { m.skipEvicted(evictedUpTo(evicted), limit) }
}

func midPage(m *machine)  { m.Position.Pass(record(30, "sessions")) }
func earliest(m *machine) { m.startEarliest(0) }

func snapshotAt50(m *machine) {
	m.beginSnapshot(&Snapshot{LogID: "log", Op: 50, cursor: "at 50"}, iggy.All)
}

func TestTransitions(t *testing.T) {
	type outcome struct {
		state    state
		cursor   iggy.Cursor
		done     uint64
		skipTo   uint64
		owed     event.Reason
		lost     iggy.Groups
		newEpoch bool
	}
	fresh := machine{progress.Progress{Groups: iggy.All}}
	for name, c := range map[string]struct {
		m    machine
		want outcome
	}{
		"a new feed":                     {fresh, outcome{state: unplaced}},
		"a start from a cursor":          {after(fresh, func(m *machine) { m.startAfter("given", 0) }), outcome{state: following, cursor: "given"}},
		"earliest begins where Iggy can": {after(fresh, earliest, skip(7, noLimit)), outcome{state: early, done: 7}},
		"earliest reaches the activity":  {after(fresh, earliest, skip(7, noLimit), (*machine).followAllGroups), outcome{state: following, done: 7, newEpoch: true}},
		"earliest is overtaken": {
			after(fresh, earliest, func(m *machine) { m.learnHistory("log") }, skip(7, noLimit)),
			outcome{state: rescuing, done: 7, owed: event.Expired, lost: iggy.Known, newEpoch: true},
		},
		"an expiry keeps the cursor for the resources": {
			after(live(), expire(25)), outcome{rescuing, "at 20", 20, 0, event.Expired, iggy.Activity, true},
		},
		"a second expiry goes back to the earliest resource": {
			after(live(), expire(25), expire(25)), outcome{rescuing, "", 20, 10, event.Expired, iggy.Activity, true},
		},
		"the resources are all there": {
			after(live(), expire(25), expire(25), skip(3, noLimit)), outcome{rescuing, "", 20, 10, event.Expired, iggy.Activity, true},
		},
		"resources are gone too": {
			after(live(), expire(25), expire(25), skip(40, noLimit)), outcome{rescuing, "", 40, 0, event.Expired, iggy.Known, true},
		},
		"a rescue never passes its snapshot": {
			after(live(), expire(25), expire(25), skip(60, 50)), outcome{rescuing, "", 50, 0, event.Expired, iggy.Known, true},
		},
		"only the published half of a page has expired": {
			after(live(), midPage, expire(25)), outcome{state: following, done: 29, skipTo: 30},
		},
		"the rest of a page has expired": {
			after(live(), midPage, expire(35)), outcome{rescuing, "", 29, 10, event.Expired, iggy.Activity, true},
		},
		"a reset": {after(live(), (*machine).reset), outcome{state: awaitingSnapshot, owed: event.Reset, lost: iggy.Known, newEpoch: true}},
		"a lost destination keeps the place": {
			after(live(), (*machine).loseDestination), outcome{following, "at 20", 20, 0, event.DestinationLost, iggy.Known, true},
		},
		"the feed's last change gives a place": {
			after(live(), func(m *machine) { m.resumeAfter(storedEvent{kind: event.KindChange, logID: "log", op: 10}, "") }),
			outcome{state: following, done: 9, skipTo: 10},
		},
		"a snapshot is owed while it is published": {
			after(live(), expire(25), snapshotAt50), outcome{following, "at 50", 50, 0, event.Expired, iggy.Activity, true},
		},
		"a snapshot's end settles it": {
			after(live(), expire(25), snapshotAt50, func(m *machine) { m.Feed.Open(); m.endSnapshot(time.Now()) }),
			outcome{state: following, cursor: "at 50", done: 50},
		},
	} {
		m := c.m
		if got := (outcome{m.state(), m.Position.Cursor, m.Position.Done, m.Position.SkipTo.Op, m.Rebuild.Reason, m.Rebuild.Lost, m.Feed.Closed}); got != c.want {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, c.want)
		}
	}
}

func TestUnpublishedRecordsAreToldFromARestoredHistory(t *testing.T) {
	const restored = -1
	other := iggy.Record{Op: 30, Group: "sessions", Checksum: "another"}
	rewound := after(live(), expire(25), expire(25))
	for name, c := range map[string]struct {
		m    machine
		page iggy.Page
		want int
	}{
		"all are new":                        {live(), iggy.Page{Records: []iggy.Record{record(21, "users"), record(22, "users")}}, 2},
		"half were published":                {after(live(), midPage), iggy.Page{Records: []iggy.Record{record(21, "users"), record(30, "sessions"), record(31, "users")}}, 1},
		"the last one is on a later page":    {after(live(), midPage), iggy.Page{Records: []iggy.Record{record(21, "users")}, HasMore: true}, 0},
		"the last one is gone":               {after(live(), midPage), iggy.Page{Records: []iggy.Record{record(21, "users")}}, restored},
		"another is in its place":            {after(live(), midPage), iggy.Page{Records: []iggy.Record{other}}, restored},
		"one appears where there was none":   {live(), iggy.Page{Records: []iggy.Record{record(15, "sessions")}}, restored},
		"one is older than the feed":         {live(), iggy.Page{Records: []iggy.Record{record(5, "sessions"), record(21, "users")}}, 1},
		"a rescue skips what was published":  {rewound, iggy.Page{Records: []iggy.Record{record(2, "users"), record(10, "streams"), record(21, "users")}}, 1},
		"a rescue meets an unknown resource": {rewound, iggy.Page{Records: []iggy.Record{record(10, "streams"), record(15, "users")}}, restored},
	} {
		records, _, sameHistory := c.m.unpublished(c.page)
		if sameHistory != (c.want != restored) || sameHistory && len(records) != c.want {
			t.Errorf("%s: got %d records and %t, want %d", name, len(records), sameHistory, c.want)
		}
	}
}
