package consumer

import (
	"iter"

	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
)

// A View is the state of a [Mirror] at one moment. It costs nothing to take,
// never changes, and is safe for concurrent use. The items that it returns are
// the caller's own. Lists are in the order of their subjects, as text.
type View struct {
	state  *mirror.State // nil before the first snapshot
	names  nameIndex
	groups iggy.Groups
	logID  string
	op     uint64
	err    error
}

// Current reports whether the view follows from a whole snapshot, or from op 1, and every
// change since. It cannot tell whether the feed has more to read, or has fallen silent.
func (v View) Current() bool { return v.Err() == nil }

// Err says why the view is not current. It wraps [ErrNoSnapshot], [ErrGap] or [ErrNotUnderstood].
func (v View) Err() error {
	if v.err == nil && v.state == nil {
		return ErrNoSnapshot
	}
	return v.err
}

// LogID names the history in which the view's ids and op mean something.
func (v View) LogID() string { return v.logID }

// Op is the last op that the view reflects. More records of that op may follow.
func (v View) Op() uint64 { return v.op }

// Groups are those that the feed carries. The view holds nothing of the others.
func (v View) Groups() iggy.Groups { return v.groups }

// All yields every entity, parents before children.
func (v View) All() iter.Seq[Item] { return list[Item](v, iggy.Known, "") }

// Raw is like All, but keeps the fields that this version does not know. Its JSON must not be changed.
func (v View) Raw() iter.Seq[iggy.Item] { return v.items(iggy.Known, "") }

// Streams yields every stream.
func (v View) Streams() iter.Seq[Stream] { return list[Stream](v, iggy.Streams, "") }

// Stream finds a stream by id.
func (v View) Stream(id uint32) (Stream, bool) {
	return get[Stream](v, iggy.Streams, streamSubject(id))
}

// StreamNamed finds a stream by name.
func (v View) StreamNamed(name string) (Stream, bool) {
	return get[Stream](v, iggy.Streams, v.names.find("streams", name))
}

// Topics yields the topics of a stream.
func (v View) Topics(streamID uint32) iter.Seq[Topic] {
	return list[Topic](v, iggy.Topics, streamSubject(streamID)+"/")
}

// Topic finds a topic by id.
func (v View) Topic(streamID, id uint32) (Topic, bool) {
	return get[Topic](v, iggy.Topics, topicSubject(streamID, id))
}

// TopicNamed finds a topic of a stream by name.
func (v View) TopicNamed(streamID uint32, name string) (Topic, bool) {
	return get[Topic](v, iggy.Topics, v.names.find(streamSubject(streamID)+"/topics", name))
}

// Partitions finds the partitions of a topic.
func (v View) Partitions(streamID, topicID uint32) (Partitions, bool) {
	return get[Partitions](v, iggy.Partitions, topicSubject(streamID, topicID)+"/partitions")
}

// ConsumerGroups yields the consumer groups of a topic.
func (v View) ConsumerGroups(streamID, topicID uint32) iter.Seq[ConsumerGroup] {
	return list[ConsumerGroup](v, iggy.ConsumerGroups, topicSubject(streamID, topicID)+"/")
}

// ConsumerGroup finds a consumer group by id.
func (v View) ConsumerGroup(streamID, topicID, id uint32) (ConsumerGroup, bool) {
	return get[ConsumerGroup](v, iggy.ConsumerGroups, groupSubject(streamID, topicID, id))
}

// ConsumerGroupNamed finds a consumer group of a topic by name.
func (v View) ConsumerGroupNamed(streamID, topicID uint32, name string) (ConsumerGroup, bool) {
	return get[ConsumerGroup](v, iggy.ConsumerGroups, v.names.find(topicSubject(streamID, topicID)+"/consumer_groups", name))
}

// Members yields the members of a consumer group.
func (v View) Members(streamID, topicID, groupID uint32) iter.Seq[Member] {
	return list[Member](v, iggy.ConsumerGroupMembers, groupSubject(streamID, topicID, groupID)+"/")
}

// Member finds a member of a consumer group by id.
func (v View) Member(streamID, topicID, groupID, id uint32) (Member, bool) {
	return get[Member](v, iggy.ConsumerGroupMembers, memberSubject(streamID, topicID, groupID, id))
}

// Users yields every user.
func (v View) Users() iter.Seq[User] { return list[User](v, iggy.Users, "") }

// User finds a user by id.
func (v View) User(id uint32) (User, bool) { return get[User](v, iggy.Users, userSubject(id)) }

// UserNamed finds a user by name.
func (v View) UserNamed(username string) (User, bool) {
	return get[User](v, iggy.Users, v.names.find("users", username))
}

// Tokens yields the personal access tokens of a user.
func (v View) Tokens(userID uint32) iter.Seq[Token] {
	return list[Token](v, iggy.PersonalAccessTokens, userSubject(userID)+"/")
}

// Token finds a personal access token of a user by name.
func (v View) Token(userID uint32, name string) (Token, bool) {
	return get[Token](v, iggy.PersonalAccessTokens, tokenSubject(userID, name))
}

// Sessions yields every session.
func (v View) Sessions() iter.Seq[Session] { return list[Session](v, iggy.Sessions, "") }

// Session finds the session of a client.
func (v View) Session(clientID string) (Session, bool) {
	return get[Session](v, iggy.Sessions, "sessions/"+clientID)
}

func (v View) items(groups iggy.Groups, prefix string) iter.Seq[iggy.Item] {
	if v.state == nil {
		return func(func(iggy.Item) bool) {}
	}
	return v.state.Items(groups, prefix)
}

func get[T Item](v View, group iggy.Groups, subject string) (item T, found bool) {
	if v.state != nil {
		if raw := v.state.Get(group, subject); raw != nil {
			item, found = held(group, raw).(T)
		}
	}
	return item, found
}

func list[T Item](v View, groups iggy.Groups, prefix string) iter.Seq[T] {
	return func(yield func(T) bool) {
		for raw := range v.items(groups, prefix) {
			if !yield(held(raw.Group, raw.Raw).(T)) {
				return
			}
		}
	}
}
