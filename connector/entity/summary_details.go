package entity

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/option"
	"iggybridge/connector/mirror"
	"iggybridge/internal/base/quote"
	"iggybridge/internal/base/rawjson"
)

// mostListed bounds a list in a summary. The event has the rest.
const mostListed = 6

// traits tells what matters about a new entity.
func (t telling) traits() string {
	switch t.group {
	case iggy.Users:
		if len(t.Granted) > 0 {
			return ", with " + t.listGrants(t.Granted)
		}
	case iggy.ConsumerGroupMembers:
		return ", holding " + partitionList(rawjson.Get(t.own, "partition_ids"))
	case iggy.PersonalAccessTokens:
		micros, _ := strconv.ParseUint(string(rawjson.Get(t.own, "expiry")), 10, 64)
		if micros == 0 || micros > math.MaxInt64 {
			return ", which never expires"
		}
		return ", which expires at " + time.UnixMicro(int64(micros)).UTC().Format(time.RFC3339)
	}
	return ""
}

// losses tells what went with a deleted entity.
func (t telling) losses() string {
	var parts []string
	add := func(n uint64, noun string) {
		if n > 0 {
			parts = append(parts, count(strconv.FormatUint(n, 10), noun))
		}
	}
	removed := func(group iggy.Groups) uint64 { return uint64(t.Removed[group.String()]) }
	add(removed(iggy.Topics), "topic")
	add(t.partitionsRemoved, "partition")
	add(removed(iggy.ConsumerGroups), "consumer group")
	add(removed(iggy.ConsumerGroupMembers), "member")
	add(removed(iggy.PersonalAccessTokens), "token")
	if parts == nil {
		return ""
	}
	return ", with " + enumerate(parts, mostListed)
}

// update tells what differs. Its first clause names the entity, and the others refer back to it.
func (t telling) update() string {
	var clauses, settings []string
	it := func() string {
		switch {
		case len(clauses) == 0:
			return t.thing()
		case t.group == iggy.Users:
			return "that user"
		}
		return "it"
	}
	for _, d := range t.Changes {
		switch {
		case d.Path == "/name" || d.Path == "/username":
			clauses = append(clauses, "renamed "+t.underName(rawjson.Text(d.From)).thing()+" to "+value(d.To))
		case d.Path == "/status" && rawjson.Text(d.To) == "inactive":
			clauses = append(clauses, "deactivated "+it())
		case d.Path == "/status" && rawjson.Text(d.To) == "active":
			clauses = append(clauses, "activated "+it())
		case d.Path == "/partitions_count":
			clauses = append(clauses, "resized "+t.thingOf(iggy.Topics)+" from "+value(d.From)+" to "+count(value(d.To), "partition"))
		case d.Path == "/partition_ids":
			clauses = append(clauses, "moved "+it()+" from "+partitionList(d.From)+" to "+partitionList(d.To))
		case !strings.HasPrefix(d.Path, "/options") && !strings.HasPrefix(d.Path, "/permissions"):
			settings = append(settings, quote.Word(d.Path[1:])+" from "+value(d.From)+" to "+value(d.To))
		}
	}
	if len(t.Granted) > 0 {
		clauses = append(clauses, "granted "+t.listGrants(t.Granted)+" to "+it())
	}
	if len(t.Revoked) > 0 {
		clauses = append(clauses, "revoked "+t.listGrants(t.Revoked)+" from "+it())
	}
	before, after := rawjson.Get(t.Before, "options"), rawjson.Get(t.After, "options")
	becameUnreadable := rawjson.IsObject(before) && string(after) == "null"
	if !becameUnreadable && !bytes.Equal(before, after) {
		settings = append(optionChanges(before, after), settings...)
	}
	if len(settings) > 0 {
		clauses = append(clauses, "changed "+it()+": "+enumerate(settings, mostListed))
	}
	switch {
	case len(t.Changes) == 0:
		return "updated " + t.thing() + ", which changed nothing"
	case len(clauses) == 0:
		clauses = append(clauses, "updated "+t.thing())
	}
	if becameUnreadable {
		clauses = append(clauses, "the server can no longer read its options")
	}
	return strings.Join(clauses, "; ")
}

// underName returns the telling of an entity that has another name.
func (t telling) underName(name string) telling {
	t.Change = new(*t.Change)
	switch t.group {
	case iggy.Streams:
		t.Names.Stream = name
	case iggy.Topics:
		t.Names.Topic = name
	case iggy.Users:
		t.Names.User = name
	}
	return t
}

// outcome tells what an update's record itself shows: how the entity is now, and not what differs.
func (t telling) outcome() string {
	switch t.Kind {
	case "partitions_changed":
		return "resized " + t.thingOf(iggy.Topics) + " to " + count(t.recordField("partitions_count"), "partition")
	case "user_permissions_updated":
		return "set the permissions of " + t.thing() + ", who now has " + t.allGrants()
	case "user_updated":
		return "updated " + t.thing() + ", who is now " + quote.Word(text(t.Record, "status")) + " and has " + t.allGrants()
	}
	var chosen []string
	for name, stored := range rawjson.Members(rawjson.Get(t.Record, "options")) {
		if string(rawjson.Get(stored, "explicit")) == "true" {
			chosen = append(chosen, quote.Word(string(name))+" "+optionValue(name, stored))
		}
	}
	if chosen == nil {
		return "updated " + t.thing()
	}
	return "updated " + t.thing() + ", which now has " + enumerate(chosen, mostListed)
}

// allGrants lists a user's permissions. Those that were not known come first, so that a long list does not hide them.
func (t telling) allGrants() string {
	kept := t.fold.withNames(grantsOnlyIn(grantsOf(t.Record), t.Granted), t.fold.state)
	return cmp.Or(t.listGrants(slices.Concat(t.Granted, kept)), "no permissions")
}

func optionChanges(before, after []byte) (changes []string) {
	for name, now := range rawjson.Members(after) {
		switch old := rawjson.Get(before, string(name)); {
		case old == nil:
			changes = append(changes, quote.Word(string(name))+" set to "+optionValue(name, now))
		case text(old, "value") != text(now, "value"):
			changes = append(changes, quote.Word(string(name))+" from "+optionValue(name, old)+" to "+optionValue(name, now))
		}
	}
	for name := range rawjson.Members(before) {
		if rawjson.Get(after, string(name)) == nil {
			changes = append(changes, quote.Word(string(name))+" unset")
		}
	}
	return changes
}

func optionValue(name, stored []byte) string { return option.Word(string(name), text(stored, "value")) }

// listGrants gathers the grants on each stream or topic.
func (t telling) listGrants(grants []Grant) string {
	var places []Grant
	flags := map[string][]string{}
	for _, g := range grants {
		subject := g.subject()
		if flags[subject] == nil {
			places = append(places, g)
		}
		flags[subject] = append(flags[subject], quote.Word(g.Permission))
	}
	var parts []string
	for _, g := range places[:min(len(places), mostListed)] {
		set := flags[g.subject()]
		parts = append(parts, enumerate(set, len(set))+" on "+t.placeOf(g))
	}
	if more := len(places) - mostListed; more > 0 {
		parts = append(parts, fmt.Sprintf("rights on %d more", more))
	}
	return strings.Join(parts, ", and ")
}

func (t telling) placeOf(g Grant) string {
	if g.StreamID == nil {
		return "the whole server"
	}
	stream := "stream " + t.label(iggy.Streams, mirror.Ancestor(g.subject(), 1), g.Stream, fmt.Sprint(*g.StreamID))
	if g.TopicID == nil {
		return stream
	}
	return "topic " + t.label(iggy.Topics, g.subject(), g.Topic, fmt.Sprint(*g.TopicID)) + " of " + stream
}

func partitionList(array []byte) string {
	ids := strings.FieldsFunc(string(array), func(c rune) bool { return c < '0' || c > '9' })
	switch len(ids) {
	case 0:
		return "no partitions"
	case 1:
		return "partition " + ids[0]
	}
	return "partitions " + enumerate(ids, mostListed)
}

func count(digits, noun string) string {
	if digits == "1" {
		return "1 " + noun
	}
	return digits + " " + noun + "s"
}

func enumerate(parts []string, most int) string {
	if len(parts) > most {
		parts = append(slices.Clip(parts[:most]), fmt.Sprintf("%d more", len(parts)-most))
	}
	if len(parts) < 2 {
		return strings.Join(parts, "")
	}
	return strings.Join(parts[:len(parts)-1], ", ") + " and " + parts[len(parts)-1]
}

// value shows a JSON value. A string is always quoted.
func value(raw []byte) string {
	if raw[0] == '"' {
		return quote.Value(rawjson.Text(raw))
	}
	return quote.Word(string(raw))
}
