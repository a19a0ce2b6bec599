package consumer

import "strconv"

// Settings are the options of a stream, a topic or a user.
type Settings struct {
	// Options is by name, as in "message_expiry". It is nil if OptionsUnreadable.
	Options map[string]Option `json:"options"`
	// OptionsUnreadable means that the server could not decode what it had stored.
	OptionsUnreadable bool `json:"options_unreadable,omitempty"`
}

// An Option is one setting.
type Option struct {
	// Value is text whatever the Kind, such as "string" or "uint64".
	Value string `json:"value"`
	Kind  string `json:"kind"`
	// Explicit is false for a value that the server chose.
	Explicit bool `json:"explicit"`
}

// Uint64 returns the value, if it is an unsigned number.
func (o Option) Uint64() (uint64, bool) {
	n, err := strconv.ParseUint(o.Value, 10, 64)
	return n, err == nil
}

// Permissions are what a user was granted. Rights that one grant implies are not filled in.
type Permissions struct {
	Global GlobalPermissions `json:"global"`
	// Streams is by stream id.
	Streams map[uint32]StreamPermissions `json:"streams"`
}

// GlobalPermissions hold on the whole server.
type GlobalPermissions struct {
	ManageServers bool `json:"manage_servers"`
	ReadServers   bool `json:"read_servers"`
	ManageUsers   bool `json:"manage_users"`
	ReadUsers     bool `json:"read_users"`
	ManageStreams bool `json:"manage_streams"`
	ReadStreams   bool `json:"read_streams"`
	ManageTopics  bool `json:"manage_topics"`
	ReadTopics    bool `json:"read_topics"`
	PollMessages  bool `json:"poll_messages"`
	SendMessages  bool `json:"send_messages"`
}

// StreamPermissions hold on one stream.
type StreamPermissions struct {
	ManageStream bool `json:"manage_stream"`
	ReadStream   bool `json:"read_stream"`
	ManageTopics bool `json:"manage_topics"`
	ReadTopics   bool `json:"read_topics"`
	PollMessages bool `json:"poll_messages"`
	SendMessages bool `json:"send_messages"`
	// Topics is by topic id.
	Topics map[uint32]TopicPermissions `json:"topics"`
}

// TopicPermissions hold on one topic.
type TopicPermissions struct {
	ManageTopic  bool `json:"manage_topic"`
	ReadTopic    bool `json:"read_topic"`
	PollMessages bool `json:"poll_messages"`
	SendMessages bool `json:"send_messages"`
}
