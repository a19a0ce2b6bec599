package entity

import (
	"cmp"
	"fmt"
	"strings"

	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/internal/quote"
	"iggybridge/internal/rawjson"
)

// A telling is one change that is being put into words.
type telling struct {
	*Change
	group iggy.Groups
	// own is the entity's item or, if that is not known, the record.
	own []byte
}

func summarize(c *Change, group iggy.Groups, own []byte) string {
	t := telling{c, group, own}
	// After a loss, an update can be the first that is heard of an entity.
	discovered := !c.Exact && c.Action == Created && (strings.HasSuffix(c.Kind, "_updated") || c.Kind == "partitions_changed")
	switch {
	case c.Cause == CauseRecord && discovered:
		return t.who() + " updated " + t.thing() + ", of which nothing was known"
	case c.Cause == CauseRecord:
		return t.who() + " " + t.deed()
	case c.Cause == CauseInitial, discovered:
		return "found " + t.thing() + t.traits()
	case c.Cause == CauseScope && c.Action == Created:
		return t.thing() + " came into this selection, since its stream was renamed"
	case c.Cause == CauseScope:
		return t.thing() + " left this selection, since its stream was renamed"
	case c.Cause == CauseSnapshot, c.Action == Deleted && !deletes(c.Kind):
		return "while history was lost, somebody " + t.effect()
	case c.Action == Deleted:
		return t.who() + " deleted " + t.thing() + ", along with its " + strings.ReplaceAll(strings.TrimSuffix(c.Kind, "_deleted"), "_", " ")
	default:
		return t.who() + " " + t.effect()
	}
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

// deed says what a record did, which for some kinds is more than its effect shows.
func (t telling) deed() string {
	field := func(name string) string { return quote.Word(string(rawjson.Get(t.Record, name))) }
	switch t.Kind {
	case "user_password_changed":
		return "changed the password of " + t.thing()
	case "consumer_group_partition_handed_over":
		if nullToNil(rawjson.Get(t.Record, "member_id")) == nil {
			return "left partition " + field("partition_id") + " without a member in " + t.thing()
		}
		return "gave partition " + field("partition_id") + " to member " + field("member_id") + " of " + t.thing()
	case "topic_created":
		return t.effect() + ", with " + count(field("partitions_count"), "partition")
	}
	switch reason := text(t.Record, "reason"); reason {
	case "", "updated", "deleted", "left":
		return t.effect()
	case "resource_deleted":
		return t.effect() + " (a stream or topic was deleted)"
	default:
		return t.effect() + " (" + strings.ReplaceAll(quote.Word(reason), "_", " ") + ")"
	}
}

func (t telling) effect() string {
	create, remove := "created ", "deleted "
	switch t.group {
	case iggy.ConsumerGroupMembers:
		create, remove = "added ", "removed "
	case iggy.Sessions:
		create, remove = "opened ", "closed "
	}
	switch t.Action {
	case Created:
		return create + t.thing() + t.traits()
	case Deleted:
		return remove + t.thing() + t.losses()
	default:
		return t.update()
	}
}

// thing names the entity and its parents.
func (t telling) thing() string {
	id := func(field string) string { return quote.Word(string(rawjson.Get(t.own, field))) }
	named := func(noun, name, idField string) string {
		if name == "" {
			return noun + " " + id(idField)
		}
		return noun + " " + quote.Name(name)
	}
	switch t.group {
	case iggy.Users:
		return named("user", t.Names.User, "user_id")
	case iggy.PersonalAccessTokens:
		return "token " + quote.Name(t.Names.Token) + " of " + named("user", t.Names.User, "user_id")
	case iggy.Sessions:
		return "a session of " + named("user", t.Names.User, "user_id")
	}
	thing, lineage := named("stream", t.Names.Stream, "stream_id"), t.group.WithParents()
	if lineage.Has(iggy.Topics) {
		thing = named("topic", t.Names.Topic, "topic_id") + " of " + thing
	}
	if lineage.Has(iggy.ConsumerGroups) {
		thing = named("consumer group", t.Names.ConsumerGroup, "group_id") + " of " + thing
	}
	switch t.group {
	case iggy.Partitions:
		return "the " + count(id("partitions_count"), "partition") + " of " + thing
	case iggy.ConsumerGroupMembers:
		return "member " + id("member_id") + " of " + thing
	}
	return thing
}

func (g *Gap) summary() string {
	why := cmp.Or(map[event.Reason]string{
		event.Initial:         "the feed had no snapshot yet",
		event.Expired:         "Iggy no longer held them",
		event.Reset:           "Iggy was wiped or restored",
		event.GroupsChanged:   "the feed now carries other groups",
		event.DestinationLost: "a topic or stream was deleted or rolled back in the broker",
		FeedGap:               "the feed lacks some events",
		UnknownRecord:         "this version does not understand a record",
		FeedExpired:           "the feed no longer holds this route's place",
		FilterChanged:         "this route now selects other streams or groups",
		CheckpointReset:       "this route's checkpoint was reset",
	}[g.Reason], "of "+quote.Word(string(g.Reason)))
	what := "changes"
	if len(g.Lost) < len(iggy.Known.Names()) {
		what += " of " + strings.ReplaceAll(enumerate(g.Lost, len(g.Lost)), "_", " ")
	}
	return what + " may be missing, because " + why
}

func (s *Synced) summary() string { return fmt.Sprintf("in step with Iggy at op %d", s.Op) }
