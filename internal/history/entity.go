package history

import (
	"strconv"
	"strings"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/iggy"
	"iggybridge/internal/base/rawjson"
)

// An Entity is one item of a state, with its names.
type Entity struct {
	iggy.Item
	Names entity.Names
}

// Server is the parent of streams, users and sessions.
var Server = Entity{}

// IsServer reports whether e is [Server].
func (e Entity) IsServer() bool { return e.Subject == "" }

// childPrefix is how the subjects of all that e holds begin.
func (e Entity) childPrefix() string {
	if e.IsServer() {
		return ""
	}
	return e.Subject + "/"
}

// Name returns the entity's own name, if it has one.
func (e Entity) Name() string {
	switch e.Group {
	case iggy.Streams:
		return e.Names.Stream
	case iggy.Topics:
		return e.Names.Topic
	case iggy.ConsumerGroups:
		return e.Names.ConsumerGroup
	case iggy.Users:
		return e.Names.User
	case iggy.PersonalAccessTokens:
		return e.Names.Token
	}
	return ""
}

// Timestamp returns a field that counts microseconds, or the zero time.
func (e Entity) Timestamp(field string) time.Time {
	micros, err := strconv.ParseInt(string(rawjson.Get(e.Raw, field)), 10, 64)
	if err != nil || micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}

// Created returns the zero time if Iggy does not say.
func (e Entity) Created() time.Time {
	switch e.Group {
	case iggy.Streams, iggy.Topics:
		return e.Timestamp("created_at")
	case iggy.Users:
		return e.Timestamp("user_created_at")
	}
	return time.Time{}
}

func (e Entity) identity() identity { return identityOf(e.Group, e.Subject, e.Raw) }

// PartitionIDs returns those that a member holds, as a comma list or as "none".
func (e Entity) PartitionIDs() string {
	notDigit := func(c rune) bool { return c < '0' || c > '9' }
	ids := strings.FieldsFunc(string(rawjson.Get(e.Raw, "partition_ids")), notDigit)
	if len(ids) == 0 {
		return "none"
	}
	return strings.Join(ids, ", ")
}

// Noun returns the word for one entity of a group.
func Noun(group iggy.Groups) string {
	switch group {
	case iggy.Partitions:
		return "partitions"
	case iggy.ConsumerGroupMembers:
		return "member"
	case iggy.PersonalAccessTokens:
		return "token"
	}
	singular := strings.TrimSuffix(group.String(), "s")
	return strings.ReplaceAll(singular, "_", " ")
}
