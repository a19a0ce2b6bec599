package entity

import (
	"cmp"
	"fmt"
	"strings"

	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
	"iggybridge/internal/base/quote"
	"iggybridge/internal/base/rawjson"
)

// A finding is what is known about a change that no record shows.
type finding int

const (
	// missed was made by somebody while history was lost.
	missed finding = iota + 1
	// maybeRestored may instead be what a wipe or a restore did.
	maybeRestored
	// found exists, and it is not known since when.
	found
	// crossedScope is in a stream that was renamed into or out of the scope.
	crossedScope
	// replaced is gone, since a record shows another entity in its place.
	replaced
)

// A telling is one change that is being put into words.
type telling struct {
	*Change
	group   iggy.Groups
	subject string
	// own is the entity's item or, if that is not known, the record.
	own  []byte
	fold *Fold
}

func (t telling) summary() string {
	crossed := t.Cause == CauseScope || t.finding == crossedScope
	switch {
	case t.Cause == CauseRecord:
		return t.who() + " " + t.deed()
	case t.Cause == CauseInitial, t.finding == found:
		return "found " + t.thing() + t.traits()
	case crossed && t.Action == Created:
		return t.thing() + " came into this selection, since its stream was renamed"
	case crossed:
		return t.thing() + " left this selection, since its stream was renamed"
	case t.finding == replaced && t.Exact:
		return t.thing() + " was replaced by a new one"
	case t.finding == maybeRestored:
		return "while history was lost, somebody or a reset of Iggy " + t.effect()
	case t.finding != 0:
		return "while history was lost, somebody " + t.effect()
	}
	return t.sideEffect()
}

func (t telling) who() string {
	switch {
	case t.Actor == nil:
		return "the server"
	case t.Actor.Username == "":
		return fmt.Sprintf("user %d", t.Actor.UserID)
	}
	return quote.Name(t.Actor.Username)
}

// sideEffect says what a record did to another entity than its own.
func (t telling) sideEffect() string {
	parent := strings.ReplaceAll(strings.TrimSuffix(t.Kind, "_deleted"), "_", " ")
	switch {
	case t.Action == Deleted && t.Exact:
		return t.who() + " deleted " + t.thing() + ", along with its " + parent
	case t.Action == Deleted:
		return "a deleted " + parent + " took along " + t.thing() + ", if that was still there"
	case t.Kind == "topic_updated":
		return "found " + t.thing()
	case t.Exact, t.Kind == "topic_created":
		return t.who() + " " + t.effect()
	}
	return t.thing() + " now holds " + partitionList(rawjson.Get(t.own, "partition_ids")) + ", as far as is known"
}

// deed says what a record did, which for some kinds is more than its effect shows.
func (t telling) deed() string {
	// A difference from what was last known may be anybody's doing.
	isComparable := t.Exact && t.Before != nil
	switch {
	case t.Kind == "user_password_changed":
		return "changed the password of " + t.thing()
	case t.Kind == handover:
		return t.handover()
	case t.Kind == "topic_created":
		return t.creation() + ", with " + count(t.recordField("partitions_count"), "partition")
	case creates(t.Kind):
		return t.creation()
	case deletes(t.Kind):
		return t.deletion() + t.stated()
	case isComparable:
		return t.update() + t.stated()
	case t.Exact:
		return t.outcome() + t.stated()
	}
	return t.outcome() + t.stated() + "; history was lost, so its effect is not known"
}

func (t telling) recordField(name string) string {
	return quote.Word(string(rawjson.Get(t.Record, name)))
}

func (t telling) handover() string {
	partition := "partition " + t.recordField("partition_id")
	if nullToNil(rawjson.Get(t.Record, "member_id")) == nil {
		return "left " + partition + " without a member in " + t.thing()
	}
	return "gave " + partition + " to member " + t.recordField("member_id") + " of " + t.thing()
}

// stated returns the reason that the record gives, unless that goes without saying.
func (t telling) stated() string {
	switch reason := text(t.Record, "reason"); reason {
	case "", "updated", "deleted", "left":
		return ""
	case "resource_deleted":
		return " (a stream or topic was deleted)"
	default:
		return " (" + strings.ReplaceAll(quote.Word(reason), "_", " ") + ")"
	}
}

func (t telling) effect() string {
	switch t.Action {
	case Created:
		return t.creation()
	case Deleted:
		return t.deletion()
	}
	return t.update()
}

func (t telling) creation() string {
	switch t.group {
	case iggy.ConsumerGroupMembers:
		return "added " + t.thing() + t.traits()
	case iggy.Sessions:
		return "opened " + t.thing()
	}
	return "created " + t.thing() + t.traits()
}

func (t telling) deletion() string {
	switch {
	case t.group == iggy.ConsumerGroupMembers:
		return "removed " + t.thing()
	case t.group == iggy.Sessions:
		return "closed " + t.thing()
	case t.Exact:
		return "deleted " + t.thing() + t.losses()
	}
	return "deleted " + t.thing()
}

// thing names the entity and its parents.
func (t telling) thing() string { return t.thingOf(t.group) }

// thingOf names the entity, or its parent of a group.
func (t telling) thingOf(group iggy.Groups) string {
	id := func(field string) string { return quote.Word(string(rawjson.Get(t.own, field))) }
	named := func(noun string, levels int, name, idField string) string {
		return noun + " " + t.label(group, mirror.Ancestor(t.subject, levels), name, id(idField))
	}
	switch group {
	case iggy.Streams:
		return named("stream", 1, t.Names.Stream, "stream_id")
	case iggy.Topics:
		return named("topic", 2, t.Names.Topic, "topic_id") + " of " + t.thingOf(iggy.Streams)
	case iggy.Partitions:
		return "the " + count(id("partitions_count"), "partition") + " of " + t.thingOf(iggy.Topics)
	case iggy.ConsumerGroups:
		return named("consumer group", 3, t.Names.ConsumerGroup, "group_id") + " of " + t.thingOf(iggy.Topics)
	case iggy.ConsumerGroupMembers:
		return "member " + id("member_id") + " of " + t.thingOf(iggy.ConsumerGroups)
	case iggy.PersonalAccessTokens:
		return "token " + quote.Name(t.Names.Token) + " of " + t.thingOf(iggy.Users)
	case iggy.Sessions:
		return "a session of " + t.thingOf(iggy.Users)
	}
	return "user " + t.label(iggy.Users, ownerOf(t.own), t.Names.User, id("user_id"))
}

// label calls an entity by its name if that is certain, and otherwise by its id.
func (t telling) label(group iggy.Groups, subject, name, id string) string {
	if t.Record != nil && subject == t.subject && !t.Exact {
		return t.labelInRecord()
	}
	switch {
	case name == "":
		return id
	case t.finding != 0:
		return quote.Name(name)
	case t.fold.known.isSureOfName(group, subject):
		return quote.Name(cmp.Or(t.fold.known.confirmed[subject], name))
	}
	return id + lastKnownAs(name)
}

func (t telling) labelInRecord() string {
	name := cmp.Or(ownName(t.Record), ownName(t.own))
	if name == "" { // a handover in a consumer group that is not known
		return t.recordField("group_id")
	}
	if earlier := ownName(t.Before); earlier != "" && earlier != name {
		return quote.Name(name) + lastKnownAs(earlier)
	}
	return quote.Name(name)
}

func lastKnownAs(name string) string { return " (last known as " + quote.Name(name) + ")" }

var gapReasons = map[event.Reason]string{
	event.Initial:         "the feed had no snapshot yet",
	event.Expired:         "Iggy no longer held them",
	event.Reset:           "Iggy was wiped or restored",
	event.GroupsChanged:   "the feed now carries other groups",
	event.DestinationLost: "a topic or stream was deleted or rolled back in the broker, or its checkpoint was lost or not trusted",
	FeedGap:               "the feed lacks some events",
	UnknownRecord:         "this version does not understand a record",
	FeedExpired:           "the feed no longer holds this route's place",
	FilterChanged:         "this route now selects other streams or groups",
	CheckpointReset:       "this route's checkpoint was reset, or another release left it during a loss",
}

func (g *Gap) summary() string {
	why := cmp.Or(gapReasons[g.Reason], "of "+quote.Word(string(g.Reason)))
	what := "changes"
	if len(g.Lost) < len(iggy.Known.Names()) {
		what += " of " + strings.ReplaceAll(enumerate(g.Lost, len(g.Lost)), "_", " ")
	}
	return what + " may be missing, because " + why
}

func (s *Synced) summary() string { return fmt.Sprintf("in step with Iggy at op %d", s.Op) }
