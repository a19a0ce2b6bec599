package iggy

import (
	"encoding/base64"
	"regexp"
)

// entityOf returns the group of the entity that a record is about, or the
// empty set for a kind that this version does not know in that group.
func entityOf(group, kind string) Groups {
	var own Groups
	switch kind {
	case "stream_created", "stream_updated", "stream_deleted":
		own = Streams
	case "topic_created", "topic_updated", "topic_deleted":
		own = Topics
	case "partitions_changed":
		own = Partitions
	case "consumer_group_created", "consumer_group_deleted":
		own = ConsumerGroups
	case "consumer_group_member_joined", "consumer_group_member_left", "consumer_group_partition_handed_over":
		own = ConsumerGroupMembers
	case "user_created", "user_updated", "user_deleted", "user_password_changed", "user_permissions_updated":
		own = Users
	case "personal_access_token_created", "personal_access_token_deleted":
		own = PersonalAccessTokens
	case "session_registered", "session_closed":
		own = Sessions
	}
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
	path, valid := make([]byte, 0, 80), true
	add := func(label string, id []byte, allowed func(byte) bool) {
		path = append(append(path, label...), id...)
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
		add("/tokens/", base64.RawURLEncoding.AppendEncode(nil, unquote(e.name)), func(byte) bool { return true })
	case Sessions:
		add("sessions/", unquote(e.client), func(c byte) bool { return isDigit(c) || c >= 'a' && c <= 'f' })
	}
	if !valid {
		return ""
	}
	return string(path)
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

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
