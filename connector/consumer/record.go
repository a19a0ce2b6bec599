package consumer

// A Record is one change. Its type is named after its kind, such as
// [TopicCreated] for "topic_created", or else is [UnknownRecord].
type Record interface {
	Head() Header
}

// A Header holds what every record has.
type Header struct {
	Op uint64 `json:"op"`
	// Ordinal tells the records of one op apart.
	Ordinal   uint32    `json:"ordinal"`
	Checksum  string    `json:"checksum"`
	Timestamp Timestamp `json:"timestamp"`
	// ActorUserID is nil where no user acted. Zero is a user.
	ActorUserID *uint32 `json:"actor_user_id,omitempty"`
	Group       string  `json:"group"`
	Kind        string  `json:"kind"`
}

// Head implements [Record].
func (h Header) Head() Header { return h }

// An UnknownRecord is of a kind that this version cannot read. Its body is in the event's Data.
type UnknownRecord struct{ Header }

// A Deferral is part of the records of deletes that the server may carry out later.
type Deferral struct {
	// RequestedOp is the op that asked for the delete, or zero if that is the record's own.
	RequestedOp uint64 `json:"requested_op,omitempty"`
}

// StreamCreated holds a new stream.
type StreamCreated struct {
	Header
	Stream
}

// StreamUpdated holds a stream as it is now.
type StreamUpdated struct {
	Header
	Stream
}

// StreamDeleted also stands for everything in the stream, which gets no records.
type StreamDeleted struct {
	Header
	StreamRef
	CreatedAt Timestamp `json:"created_at"`
	Name      string    `json:"name"`
	Deferral
}

// TopicCreated holds a new topic.
type TopicCreated struct {
	Header
	Topic
	PartitionsCount uint32 `json:"partitions_count"`
}

// TopicUpdated holds a topic as it is now.
type TopicUpdated struct {
	Header
	Topic
	PartitionsCount uint32 `json:"partitions_count"`
}

// TopicDeleted also stands for everything in the topic, which gets no records.
type TopicDeleted struct {
	Header
	TopicRef
	CreatedAt Timestamp `json:"created_at"`
	Name      string    `json:"name"`
	Deferral
}

// PartitionsChanged holds a topic's new count. The removed partitions leave every member.
type PartitionsChanged struct {
	Header
	Partitions
	RemovedPartitionIDs []uint32 `json:"removed_partition_ids"`
	Deferral
}

// ConsumerGroupCreated holds a new group, and how many its topic has now.
type ConsumerGroupCreated struct { //nolint:revive // Iggy's own name
	Header
	ConsumerGroup
	ConsumerGroupsCount uint32 `json:"consumer_groups_count"`
}

// ConsumerGroupDeleted also stands for the group's members, which get no records.
type ConsumerGroupDeleted struct { //nolint:revive // Iggy's own name
	Header
	ConsumerGroup
	ConsumerGroupsCount uint32 `json:"consumer_groups_count"`
	Deferral
}

// ConsumerGroupMemberJoined holds a new member, and how many its group has now.
type ConsumerGroupMemberJoined struct { //nolint:revive // Iggy's own name
	Header
	Member
	MembersCount uint32 `json:"members_count"`
}

// ConsumerGroupMemberLeft says who left and why, as in "session_ended".
type ConsumerGroupMemberLeft struct { //nolint:revive // Iggy's own name
	Header
	GroupRef
	MemberID     uint32 `json:"member_id"`
	ClientID     string `json:"client_id"`
	MembersCount uint32 `json:"members_count"`
	Reason       string `json:"reason"`
}

// ConsumerGroupPartitionHandedOver takes a partition from whichever member had it.
type ConsumerGroupPartitionHandedOver struct { //nolint:revive // Iggy's own name
	Header
	GroupRef
	PartitionID uint32 `json:"partition_id"`
	// MemberID is who has it now, or nil for nobody.
	MemberID *uint32 `json:"member_id,omitempty"`
}

// UserCreated holds a new user.
type UserCreated struct {
	Header
	User
}

// UserUpdated holds a user as it is now.
type UserUpdated struct {
	Header
	User
}

// UserDeleted also stands for the user's tokens. Its sessions get records of their own.
type UserDeleted struct {
	Header
	UserRef
	Username string `json:"username"`
}

// UserPasswordChanged changes no item.
type UserPasswordChanged struct {
	Header
	UserRef
	Username string `json:"username"`
}

// UserPermissionsUpdated replaces a user's permissions and says why, as in "resource_deleted".
type UserPermissionsUpdated struct {
	Header
	UserRef
	Username    string       `json:"username"`
	Permissions *Permissions `json:"permissions"`
	Reason      string       `json:"reason"`
}

// PersonalAccessTokenCreated holds a new token.
type PersonalAccessTokenCreated struct {
	Header
	Token
}

// PersonalAccessTokenDeleted says which token is gone and why, as in "expired".
type PersonalAccessTokenDeleted struct {
	Header
	UserRef
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// SessionRegistered holds a new session.
type SessionRegistered struct {
	Header
	Session
}

// SessionClosed says which session ended and why, as in "expired" or "revoked".
type SessionClosed struct {
	Header
	Session
	Reason string `json:"reason"`
}
