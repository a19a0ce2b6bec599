package entity

import (
	"fmt"
	"maps"
	"strings"

	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/internal/base/quote"
	"iggybridge/internal/base/rawjson"
)

// knowledge says how far a fold's state can be trusted.
type knowledge struct {
	// carried holds the groups that the feed carries now, and tracked all that it has carried since the base.
	carried, tracked iggy.Groups
	// based holds the groups that the base showed, and exact those of which no change is missing since.
	based, exact iggy.Groups
	// confirmed has, by subject, the names that records have shown since the last
	// loss. They stay true, because a further loss opens an epoch or shows as a hole.
	confirmed map[string]string
}

func (k *knowledge) lose(groups iggy.Groups) {
	k.exact &^= groups
	maps.DeleteFunc(k.confirmed, func(subject, _ string) bool { return groups.Has(groupOfRenamable(subject)) })
}

// renamable holds the groups whose entities can get another name.
const renamable = iggy.Streams | iggy.Topics | iggy.Users

func groupOfRenamable(subject string) iggy.Groups {
	switch {
	case strings.HasPrefix(subject, "users/"):
		return iggy.Users
	case strings.Contains(subject, "/topics/"):
		return iggy.Topics
	}
	return iggy.Streams
}

// confirm notes the name that a record shows of its own subject.
func (k *knowledge) confirm(r iggy.Record) {
	if group := groupOf(r); !renamable.Has(group) || k.exact.Has(group) {
		return
	}
	if k.confirmed == nil {
		k.confirmed = map[string]string{}
	}
	k.confirmed[r.Subject] = ownName(r.Raw)
}

// isSureOfName reports whether an entity cannot have been renamed or replaced unseen.
func (k *knowledge) isSureOfName(group iggy.Groups, subject string) bool {
	_, confirmed := k.confirmed[subject]
	return confirmed || k.exact.Has(group) || !renamable.Has(group)
}

// A loss is why changes may be missing, and of which groups.
type loss struct {
	reason event.Reason
	groups iggy.Groups
}

// NewGap returns the notice that changes of some groups may be missing.
func NewGap(reason event.Reason, lost iggy.Groups) *Gap {
	gap := &Gap{Reason: reason, Lost: lost.Names()}
	gap.Summary = gap.summary()
	return gap
}

// NewSkip returns the gap that stands for an event of a group which an operator has skipped.
func NewSkip(id, subject string, group iggy.Groups) *Gap {
	return &Gap{
		Reason:    Skipped,
		Lost:      group.Names(),
		Summary:   fmt.Sprintf("a change of %s is missing, because an operator skipped event %s", quote.Name(subject), id),
		SkippedID: id,
	}
}

// lose notes that changes of some groups may be missing, and tells of that unless a gap already has.
func (f *Fold) lose(reason event.Reason, groups iggy.Groups) {
	groups &= f.known.tracked
	if groups == 0 {
		return
	}
	f.known.lose(groups)
	f.staged = nil
	if f.HasBase() {
		f.tellLoss(reason, groups)
	}
}

func (f *Fold) tellLoss(reason event.Reason, groups iggy.Groups) {
	groups &= f.scope.Carried()
	// A marker repeats what its rescue has said, but each hole is news.
	repeats := reason == f.unmended.reason && reason != FeedGap && groups&^f.unmended.groups == 0
	if groups == 0 || repeats {
		return
	}
	f.unmended = loss{reason, f.unmended.groups | groups}
	f.emitGap(NewGap(reason, groups))
}

// reasonOfLoss returns the reason of a rebuild if that explains the loss, and otherwise blames the feed.
func reasonOfLoss(rebuild event.Reason, lost iggy.Groups) event.Reason {
	switch {
	case rebuild == event.Requested, rebuild == event.Periodic:
		return FeedGap
	case rebuild == event.GroupsChanged && lost == iggy.Known:
		return FeedGap
	}
	return rebuild
}

// spoiledBy returns the groups that a record of an unknown kind may have changed.
func spoiledBy(record []byte) iggy.Groups {
	group := iggy.GroupNamed(rawjson.Text(rawjson.Get(record, "group")))
	if group == 0 || group.Has(iggy.Streams|iggy.Topics) { // to which users' permissions refer too
		return iggy.Known
	}
	spoiled := group
	for other := range iggy.Known.Each() {
		if other.WithParents().Has(group) {
			spoiled |= other
		}
	}
	return spoiled
}
