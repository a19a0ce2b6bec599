package truth

import (
	"fmt"
	"slices"
)

// A grant is an entry of an event's granted or revoked.
type grant struct {
	Permission    string
	StreamID      *uint32 `json:"stream_id"`
	TopicID       *uint32 `json:"topic_id"`
	Stream, Topic string
}

// subject returns that of the stream or topic to which the grant is limited, or an empty string.
func (g grant) subject() string {
	switch {
	case g.StreamID == nil:
		return ""
	case g.TopicID == nil:
		return fmt.Sprintf("streams/%d", *g.StreamID)
	default:
		return fmt.Sprintf("streams/%d/topics/%d", *g.StreamID, *g.TopicID)
	}
}

// flagsIn spells grants as [flagsOf] does.
func flagsIn(grants []grant) (flags []string) {
	for _, g := range grants {
		flags = append(flags, g.Permission+"@"+g.subject())
	}
	slices.Sort(flags)
	return flags
}

// flagsOf lists a user's permissions in order, as in read_stream@streams/3.
func flagsOf(user item) (flags []string) {
	add := func(set item, subject string) {
		for name, value := range fields(set) {
			if string(value) == "true" {
				flags = append(flags, name+"@"+subject)
			}
		}
	}
	permissions := fields(field(user, "permissions"))
	add(permissions["global"], "")
	for streamID, onStream := range fields(permissions["streams"]) {
		add(onStream, "streams/"+streamID)
		for topicID, onTopic := range fields(field(onStream, "topics")) {
			add(onTopic, "streams/"+streamID+"/topics/"+topicID)
		}
	}
	slices.Sort(flags)
	return flags
}

// gained lists the permissions that a user has in one item and lacks in an earlier one.
func gained(from, to item) []string {
	had := flagsOf(from)
	return slices.DeleteFunc(flagsOf(to), func(flag string) bool { return slices.Contains(had, flag) })
}
