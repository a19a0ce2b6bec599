package event

import (
	"strings"

	"iggybridge/connector/iggy"
)

// An Opening is what a change says when it opens an epoch. Such an epoch has no
// snapshot, and its readers must know what was lost before a marker tells them.
type Opening struct {
	// Reason is that of the rebuild that is owed, or Initial at the start of a feed.
	Reason Reason
	// Groups are those that the feed carries.
	Groups iggy.Groups
	// Lost holds the groups whose changes may be missing before the epoch, or within it.
	Lost iggy.Groups
}

// SetOpening writes the attributes reason, groups and lost.
func (e *Event) SetOpening(o Opening) {
	e.Reason = o.Reason
	e.Groups = commaList(o.Groups)
	e.Lost = commaList(o.Lost)
}

// Opening reads the attributes reason, groups and lost. Version 0.1 wrote none,
// so an epoch that opens without them may have lost anything.
func (e *Event) Opening() (o Opening, found bool) {
	if e.Reason == "" || e.Groups == "" || e.Lost == "" {
		return Opening{}, false
	}
	return Opening{
		Reason: e.Reason,
		Groups: iggy.GroupsNamed(strings.Split(e.Groups, ",")),
		Lost:   iggy.GroupsNamed(strings.Split(e.Lost, ",")),
	}, true
}

// BeginsLog reports whether e opens a feed that has some groups' every change
// since op 1. Nothing existed before it, so it is as good as a snapshot.
func (e *Event) BeginsLog() bool {
	if e.Seq != 1 || e.PrevEpoch != "" || e.Kind() != KindChange {
		return false
	}
	o, found := e.Opening()
	return found && o.Reason == Initial && o.Groups&^o.Lost != 0
}

// commaList never returns an empty text, which would leave the attribute out.
func commaList(groups iggy.Groups) string {
	if !groups.Has(iggy.Known) {
		return "none"
	}
	return strings.Join(groups.Names(), ",")
}
