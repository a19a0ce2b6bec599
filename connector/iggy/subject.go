package iggy

import (
	"encoding/base64"
	"maps"
	"regexp"
	"slices"

	"iggybridge/internal/base/rawjson"
)

// kinds gives the group of each kind of record that this version knows.
var kinds = map[string]Groups{
	"stream_created":                       Streams,
	"stream_updated":                       Streams,
	"stream_deleted":                       Streams,
	"topic_created":                        Topics,
	"topic_updated":                        Topics,
	"topic_deleted":                        Topics,
	"partitions_changed":                   Partitions,
	"consumer_group_created":               ConsumerGroups,
	"consumer_group_deleted":               ConsumerGroups,
	"consumer_group_member_joined":         ConsumerGroupMembers,
	"consumer_group_member_left":           ConsumerGroupMembers,
	"consumer_group_partition_handed_over": ConsumerGroupMembers,
	"user_created":                         Users,
	"user_updated":                         Users,
	"user_deleted":                         Users,
	"user_password_changed":                Users,
	"user_permissions_updated":             Users,
	"personal_access_token_created":        PersonalAccessTokens,
	"personal_access_token_deleted":        PersonalAccessTokens,
	"session_registered":                   Sessions,
	"session_closed":                       Sessions,
}

// knownNames maps the JSON of each group's and kind's name to its text.
var knownNames = func() map[string]string {
	names := map[string]string{}
	for _, name := range slices.AppendSeq(slices.Clone(groupNames), maps.Keys(kinds)) {
		names[`"`+name+`"`] = name
	}
	return names
}()

// sharedName returns the text of a JSON string, and allocates nothing for the name of a group or a kind.
func sharedName(value []byte) string {
	if name, known := knownNames[string(value)]; known {
		return name
	}
	return rawjson.Text(value)
}

// entityOf returns the group of the entity that a record is about, or the
// empty set for a kind that this version does not know in that group.
func entityOf(group, kind string) Groups {
	own := kinds[kind]
	switch {
	case own != GroupNamed(group):
		return 0
	case kind == "consumer_group_partition_handed_over":
		return ConsumerGroups
	}
	return own
}

// ids holds, as raw JSON, the fields that name an entity.
type ids struct {
	stream, topic, group, member, user, client, name []byte
}

func (e *ids) note(field, value []byte) {
	switch string(field) {
	case "stream_id":
		e.stream = value
	case "topic_id":
		e.topic = value
	case "group_id":
		e.group = value
	case "member_id":
		e.member = value
	case "user_id":
		e.user = value
	case "client_id":
		e.client = value
	case "name":
		e.name = value
	}
}

// subject is empty if an id is missing or is not one, so that no user's text
// can reach a subject, a key or a header.
func (e *ids) subject(group Groups) string {
	path := make([]byte, 0, 80)
	valid := true
	add := func(label string, id []byte, allowed func(byte) bool) {
		path = append(path, label...)
		path = append(path, id...)
		valid = valid && len(id) > 0
		for _, c := range id {
			valid = valid && allowed(c)
		}
	}
	lineage := group.WithParents()
	if lineage.Has(Streams) {
		add("streams/", e.stream, isDigit)
	}
	if lineage.Has(Topics) {
		add("/topics/", e.topic, isDigit)
	}
	if lineage.Has(ConsumerGroups) {
		add("/consumer_groups/", e.group, isDigit)
	}
	switch group {
	case Partitions:
		path = append(path, "/partitions"...)
	case ConsumerGroupMembers:
		add("/members/", e.member, isDigit)
	case Users:
		add("users/", e.user, isDigit)
	case PersonalAccessTokens:
		add("users/", e.user, isDigit)
		name := base64.RawURLEncoding.AppendEncode(nil, rawjson.Unquote(e.name))
		add("/tokens/", name, func(byte) bool { return true }) // base64url is safe as it is
	case Sessions:
		add("sessions/", rawjson.Unquote(e.client), isHexDigit)
	}
	if !valid {
		return ""
	}
	return string(path)
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isHexDigit(c byte) bool { return isDigit(c) || c >= 'a' && c <= 'f' }

// subjectShapes is in the order of the groups.
var subjectShapes = []*regexp.Regexp{
	regexp.MustCompile(`^streams/\d+$`),
	regexp.MustCompile(`^streams/\d+/topics/\d+$`),
	regexp.MustCompile(`^streams/\d+/topics/\d+/partitions$`),
	regexp.MustCompile(`^streams/\d+/topics/\d+/consumer_groups/\d+$`),
	regexp.MustCompile(`^streams/\d+/topics/\d+/consumer_groups/\d+/members/\d+$`),
	regexp.MustCompile(`^users/\d+$`),
	regexp.MustCompile(`^users/\d+/tokens/[\w-]+$`),
	regexp.MustCompile(`^sessions/[0-9a-f]+$`),
}

// GroupOf returns the group of the entity that subject names, or the empty set if it names none.
func GroupOf(subject string) Groups {
	for i, shape := range subjectShapes {
		if shape.MatchString(subject) {
			return 1 << i
		}
	}
	return 0
}
