package entity

import (
	"slices"
	"strconv"
	"strings"

	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
	"iggybridge/internal/base/rawjson"
)

const handover = "consumer_group_partition_handed_over"

func creates(kind string) bool {
	return strings.HasSuffix(kind, "_created") || kind == "consumer_group_member_joined" || kind == "session_registered"
}

func deletes(kind string) bool {
	return strings.HasSuffix(kind, "_deleted") || kind == "consumer_group_member_left" || kind == "session_closed"
}

// groupOf returns the group of a record's subject.
func groupOf(r iggy.Record) iggy.Groups {
	if r.Kind == handover {
		return iggy.ConsumerGroups
	}
	return iggy.GroupNamed(r.Group)
}

// recordOf returns a change's record, without its timestamp. The envelope repeats
// all else that a fold needs, which spares it a second pass over the usual record.
func recordOf(e *event.Event) (iggy.Record, error) {
	r := iggy.Record{Subject: e.Subject, Raw: e.Data}
	r.Group, r.Kind, _ = strings.Cut(strings.TrimPrefix(e.Type, event.TypePrefix+"change."), ".")
	op, rest, _ := strings.Cut(e.ID, "-")
	ordinal, checksum, _ := strings.Cut(rest, "-")
	r.Op, _ = strconv.ParseUint(op, 10, 64)
	position, err := strconv.ParseUint(ordinal, 10, 32)
	r.Ordinal, r.Checksum = uint32(position), checksum
	if err != nil || r.Op == 0 || r.Subject == "" || iggy.GroupNamed(r.Group) == 0 {
		return iggy.ParseRecord(e.Data)
	}
	return r, nil
}

func (f *Fold) change(e *event.Event) {
	if f.staged != nil {
		f.lose(FeedGap, iggy.Known) // the end marker is missing
	}
	if !f.HasBase() {
		f.tellLoss(event.Initial, f.known.carried)
	}
	r, err := recordOf(e)
	if err != nil {
		f.lose(UnknownRecord, iggy.Known)
		return
	}
	if e.LogID != f.logID {
		f.enterLog(e.LogID, 0)
		f.lose(event.Reset, iggy.Known)
	}
	arrived := f.folded.admit(r)
	if arrived == again {
		return
	}
	f.reach(r.Op, e.Time)
	if arrived == late {
		f.foldLate(r)
	} else {
		f.foldRecord(r)
	}
}

// foldLate is for a record from before the newest, so that neither says what names are now.
func (f *Fold) foldLate(r iggy.Record) {
	if f.known.exact.Has(iggy.GroupNamed(r.Group)) { // it would have come before, had it been there
		f.lose(event.Reset, iggy.Known)
	}
	clear(f.known.confirmed)
	f.foldRecord(r)
	clear(f.known.confirmed)
}

func (f *Fold) foldRecord(r iggy.Record) {
	if group := iggy.GroupNamed(r.Group); group != 0 && !f.known.carried.Has(group) {
		return
	}
	if !mirror.CanApply(r) {
		f.lose(UnknownRecord, spoiledBy(r.Raw))
		return
	}
	replaced, found := f.predecessorOf(r)
	if found && f.known.exact.Has(replaced.group) && alwaysLogsDeletes.Has(replaced.group) {
		f.lose(event.Reset, iggy.Known) // no change is missing, so this is another history
	}
	if !f.canPlace(r) {
		return // the next snapshot tells
	}
	if found {
		f.evict(replaced, r.Kind)
	}
	if f.entersScope(r) {
		f.dropUnsureParts(r.Subject)
	}
	changes, err := f.state.Plan(r)
	if err != nil {
		f.lose(UnknownRecord, spoiledBy(r.Raw))
		return
	}
	changes = slices.DeleteFunc(changes, func(c mirror.Change) bool { return !f.known.carried.Has(c.Group) })
	f.applyRecord(r, changes)
	f.departed.note(r.Op, changes)
	f.known.confirm(r)
	f.stateLog = f.logID
}

// applyRecord makes a record's changes, and tells of those that the scope shows.
func (f *Fold) applyRecord(r iggy.Record, changes []mirror.Change) {
	if f.out.emit == nil {
		f.setAll(changes)
		return
	}
	shown := f.scope.showsStreamOf(f.state, r.Subject)
	showsAfter := shown
	if groupOf(r) == iggy.Streams {
		showsAfter = f.scope.HasStream(nameOf(r.Raw))
	}
	switch {
	case !shown && !showsAfter:
		f.setAll(changes)
	case !showsAfter:
		f.renameOutOfScope(r, changes)
	case !shown && f.state.Get(iggy.Streams, r.Subject) != nil:
		f.renameIntoScope(r, changes)
	default:
		f.tell(r, changes)
	}
}

func (f *Fold) setAll(changes []mirror.Change) {
	for _, c := range changes {
		f.set(c)
	}
}

// tell makes the changes one by one, so that each event finds its parents' names.
func (f *Fold) tell(r iggy.Record, changes []mirror.Change) {
	actor := f.actorOf(r)
	f.known.confirm(r) // for its cascades
	changes = f.withOwnSubject(r, changes)
	own := Change{Cause: CauseRecord, Kind: r.Kind, Actor: actor, Record: r.Raw}
	if deletes(r.Kind) {
		f.countRemoved(&own, groupOf(r), changes[:len(changes)-1])
	}
	cascade := Change{Cause: CauseCascade, Kind: r.Kind, Actor: actor}
	if r.Kind == "topic_updated" {
		cascade.Actor = nil // it resizes nothing, and can only reveal that somebody did
	}
	for i, c := range changes {
		var id string
		if f.Lost() == 0 { // or else the count depends on the scope
			id = f.out.origin + "-" + strconv.Itoa(i)
		}
		switch {
		case c.Subject != r.Subject:
			f.tellOf(id, cascade, c)
		case f.scope.Carried().Has(iggy.GroupNamed(r.Group)): // a handover is activity, whatever its subject
			f.tellOf(id, own, c)
		}
		f.set(c)
	}
}

// withOwnSubject adds a change that changes nothing, if a record has none for its own subject.
func (f *Fold) withOwnSubject(r iggy.Record, changes []mirror.Change) []mirror.Change {
	if slices.ContainsFunc(changes, func(c mirror.Change) bool { return c.Subject == r.Subject }) {
		return changes
	}
	same := f.state.Get(groupOf(r), r.Subject)
	unchanged := mirror.Change{Group: groupOf(r), Subject: r.Subject, Before: same, After: same}
	if deletes(r.Kind) {
		return append(changes, unchanged)
	}
	return slices.Insert(changes, 0, unchanged)
}

// countRemoved notes what went with a deleted entity. An exact event counts only what is exact.
func (f *Fold) countRemoved(own *Change, group iggy.Groups, children []mirror.Change) {
	for _, child := range children {
		if f.known.exact.Has(group) && !f.known.exact.Has(child.Group) {
			continue
		}
		if own.Removed == nil {
			own.Removed = map[string]int{}
		}
		own.Removed[child.Group.String()]++
		if child.Group == iggy.Partitions {
			partitions, _ := parseID(rawjson.Get(child.Before, "partitions_count"))
			own.partitionsRemoved += uint64(partitions)
		}
	}
}
