package consumer

import (
	"encoding/base64"
	"fmt"
	"time"
)

// An Item is one entity: a [Stream], [Topic], [Partitions], [ConsumerGroup],
// [Member], [User], [Token] or [Session].
type Item interface {
	// Subject names the entity by its ids, as in "streams/3/topics/0".
	Subject() string
	isItem()
}

// A Timestamp counts microseconds since 1970.
type Timestamp uint64

// Time converts t, in UTC.
func (t Timestamp) Time() time.Time { return time.Unix(int64(t/1e6), int64(t%1e6)*1e3).UTC() }

// A StreamRef identifies a stream within one log. Its id alone is used again after a delete.
type StreamRef struct {
	StreamID        uint32 `json:"stream_id"`
	StreamCreatedOp uint64 `json:"stream_created_op"`
}

// A TopicRef identifies a topic within one log.
type TopicRef struct {
	StreamRef
	TopicID        uint32 `json:"topic_id"`
	TopicCreatedOp uint64 `json:"topic_created_op"`
}

// A GroupRef names a consumer group. Its id is used again after a delete.
type GroupRef struct {
	TopicRef
	GroupID uint32 `json:"group_id"`
}

// A UserRef identifies a user.
type UserRef struct {
	UserID        uint32    `json:"user_id"`
	UserCreatedAt Timestamp `json:"user_created_at"`
}

// A Stream is an item of the group "streams".
type Stream struct {
	StreamRef
	CreatedAt Timestamp `json:"created_at"`
	Name      string    `json:"name"`
	Settings
}

// A Topic is an item of the group "topics". Its [Partitions] are an item of their own.
type Topic struct {
	TopicRef
	CreatedAt Timestamp `json:"created_at"`
	Name      string    `json:"name"`
	Settings
}

// Partitions is the item of the group "partitions" that every topic has.
type Partitions struct {
	TopicRef
	PartitionsCount uint32 `json:"partitions_count"`
}

// A ConsumerGroup is an item of the group "consumer_groups".
type ConsumerGroup struct { //nolint:revive // Iggy's own name
	GroupRef
	Name string `json:"name"`
}

// A Member is an item of the group "consumer_group_members".
type Member struct {
	GroupRef
	MemberID     uint32   `json:"member_id"`
	ClientID     string   `json:"client_id"`
	PartitionIDs []uint32 `json:"partition_ids"`
}

// A User is an item of the group "users".
type User struct {
	UserRef
	Username string `json:"username"`
	// Status is "active" or "inactive".
	Status string `json:"status"`
	// Permissions is nil for a user who has none.
	Permissions *Permissions `json:"permissions"`
	Settings
}

// A Token is an item of the group "personal_access_tokens". It never holds the secret.
type Token struct {
	UserRef
	Name string `json:"name"`
	// Expiry is zero for a token that does not expire.
	Expiry Timestamp `json:"expiry,omitempty"`
}

// A Session is an item of the group "sessions".
type Session struct {
	UserRef
	ClientID string `json:"client_id"`
	Number   uint64 `json:"session"`
}

// Subject implements [Item].
func (s Stream) Subject() string { return streamSubject(s.StreamID) }

// Subject implements [Item].
func (t Topic) Subject() string { return topicSubject(t.StreamID, t.TopicID) }

// Subject implements [Item].
func (p Partitions) Subject() string { return topicSubject(p.StreamID, p.TopicID) + "/partitions" }

// Subject implements [Item].
func (g ConsumerGroup) Subject() string { return groupSubject(g.StreamID, g.TopicID, g.GroupID) }

// Subject implements [Item].
func (m Member) Subject() string { return memberSubject(m.StreamID, m.TopicID, m.GroupID, m.MemberID) }

// Subject implements [Item].
func (u User) Subject() string { return userSubject(u.UserID) }

// Subject implements [Item].
func (t Token) Subject() string { return tokenSubject(t.UserID, t.Name) }

// Subject implements [Item].
func (s Session) Subject() string { return "sessions/" + s.ClientID }

func (Stream) isItem()        {}
func (Topic) isItem()         {}
func (Partitions) isItem()    {}
func (ConsumerGroup) isItem() {}
func (Member) isItem()        {}
func (User) isItem()          {}
func (Token) isItem()         {}
func (Session) isItem()       {}

func streamSubject(stream uint32) string { return fmt.Sprintf("streams/%d", stream) }
func userSubject(user uint32) string     { return fmt.Sprintf("users/%d", user) }

func topicSubject(stream, topic uint32) string {
	return fmt.Sprintf("streams/%d/topics/%d", stream, topic)
}

func groupSubject(stream, topic, group uint32) string {
	return fmt.Sprintf("%s/consumer_groups/%d", topicSubject(stream, topic), group)
}

func memberSubject(stream, topic, group, member uint32) string {
	return fmt.Sprintf("%s/members/%d", groupSubject(stream, topic, group), member)
}

func tokenSubject(user uint32, name string) string {
	return userSubject(user) + "/tokens/" + base64.RawURLEncoding.EncodeToString([]byte(name))
}
