package entity

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"iggybridge/connector/iggy"
	"iggybridge/internal/quote"
	"iggybridge/internal/rawjson"
)

// mostListed bounds a list in a summary. The event has the rest.
const mostListed = 6

// traits tells what matters about a new entity.
func (t telling) traits() string {
	switch t.group {
	case iggy.Users:
		if len(t.Granted) > 0 {
			return ", with " + listGrants(t.Granted)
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

// update tells what differs. Its first clause names the entity, and the others say "it".
func (t telling) update() string {
	var clauses []string
	thing := t.thing()
	it := func() (named string) {
		named, thing = thing, "it"
		return named
	}
	var options, settings []string
	for _, d := range t.Changes {
		switch {
		case d.Path == "/name" || d.Path == "/username":
			old := *t.Change
			old.Names = t.Names.with(t.group, rawjson.Text(d.From))
			clauses, thing = append(clauses, "renamed "+telling{&old, t.group, t.own}.thing()+" to "+value(d.To)), "it"
		case d.Path == "/status" && rawjson.Text(d.To) == "inactive":
			clauses = append(clauses, "deactivated "+it())
		case d.Path == "/status" && rawjson.Text(d.To) == "active":
			clauses = append(clauses, "activated "+it())
		case d.Path == "/partitions_count":
			thing = telling{t.Change, iggy.Topics, t.own}.thing()
			clauses = append(clauses, "resized "+it()+" from "+value(d.From)+" to "+count(value(d.To), "partition"))
		case d.Path == "/partition_ids":
			clauses = append(clauses, "moved "+it()+" from "+partitionList(d.From)+" to "+partitionList(d.To))
		case strings.HasPrefix(d.Path, "/options"):
			if options == nil {
				options = t.optionChanges()
			}
		case !strings.HasPrefix(d.Path, "/permissions"):
			settings = append(settings, quote.Word(d.Path[1:])+" from "+value(d.From)+" to "+value(d.To))
		}
	}
	if len(t.Granted) > 0 {
		clauses = append(clauses, "granted "+listGrants(t.Granted)+" to "+it())
	}
	if len(t.Revoked) > 0 {
		clauses = append(clauses, "revoked "+listGrants(t.Revoked)+" from "+it())
	}
	if settings = append(options, settings...); len(settings) > 0 {
		clauses = append(clauses, "changed "+it()+": "+enumerate(settings, mostListed))
	}
	switch {
	case len(clauses) > 0:
		return strings.Join(clauses, "; ")
	case t.Before != nil && len(t.Changes) == 0:
		return "updated " + thing + ", which changed nothing"
	default:
		return "updated " + thing
	}
}

func (n Names) with(group iggy.Groups, name string) Names {
	switch group {
	case iggy.Streams:
		n.Stream = name
	case iggy.Topics:
		n.Topic = name
	case iggy.Users:
		n.User = name
	}
	return n
}

func (t telling) optionChanges() (changes []string) {
	before, after := rawjson.Get(t.Before, "options"), rawjson.Get(t.After, "options")
	if rawjson.IsObject(before) && string(after) == "null" {
		return []string{"its options can no longer be read"}
	}
	for name, option := range rawjson.Members(after) {
		switch old := rawjson.Get(before, string(name)); {
		case old == nil:
			changes = append(changes, quote.Word(string(name))+" set to "+optionValue(option))
		case optionValue(old) != optionValue(option):
			changes = append(changes, quote.Word(string(name))+" from "+optionValue(old)+" to "+optionValue(option))
		}
	}
	for name := range rawjson.Members(before) {
		if rawjson.Get(after, string(name)) == nil {
			changes = append(changes, quote.Word(string(name))+" unset")
		}
	}
	return changes
}

func optionValue(option []byte) string { return quote.Word(text(option, "value")) }

// listGrants gathers the grants on one stream or topic, which come together.
func listGrants(grants []Grant) string {
	var places []string
	for len(grants) > 0 {
		first, flags := grants[0], []string(nil)
		for ; len(grants) > 0 && grants[0].subject() == first.subject(); grants = grants[1:] {
			flags = append(flags, quote.Word(grants[0].Permission))
		}
		places = append(places, enumerate(flags, len(flags))+first.place())
	}
	if len(places) > mostListed {
		places = append(places[:mostListed], fmt.Sprintf("rights on %d more", len(places)-mostListed))
	}
	return strings.Join(places, ", and ")
}

func (g Grant) place() string {
	named := func(name string, id *uint32) string {
		if name == "" {
			return strconv.FormatUint(uint64(*id), 10)
		}
		return strconv.Quote(name)
	}
	switch {
	case g.StreamID == nil:
		return " on the whole server"
	case g.TopicID == nil:
		return " on stream " + named(g.Stream, g.StreamID)
	}
	return " on topic " + named(g.Topic, g.TopicID) + " of stream " + named(g.Stream, g.StreamID)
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
