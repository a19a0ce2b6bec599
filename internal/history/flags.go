package history

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"iggybridge/connector/iggy"
	"iggybridge/internal/base/quote"
	"iggybridge/internal/base/rawjson"
)

// Flags are the permissions that a user was given on the server, a stream or a topic.
type Flags struct {
	// Stream and Topic are empty if the flags hold more widely, or if nothing has the id.
	Stream, Topic string
	// Set names the flags that are on.
	Set []string

	streamID, topicID string
}

// Target says what the flags are on, with names quoted.
func (f Flags) Target() string {
	if f.streamID == "" {
		return "the whole server"
	}
	stream := "stream " + nameOrID(f.Stream, f.streamID)
	if f.topicID == "" {
		return stream
	}
	return "topic " + nameOrID(f.Topic, f.topicID) + " of " + stream
}

func nameOrID(name, id string) string {
	if name == "" {
		return "#" + quote.Word(id)
	}
	return strconv.Quote(name)
}

// Permissions lists a user's flags. It reads them as stored, so it has those of a newer server too.
func (s *State) Permissions(user Entity) []Flags {
	var list []Flags
	add := func(flags Flags, stored []byte) {
		for name, value := range rawjson.Members(stored) {
			if string(value) == "true" {
				flags.Set = append(flags.Set, string(name))
			}
		}
		if len(flags.Set) > 0 {
			list = append(list, flags)
		}
	}

	permissions := rawjson.Get(user.Raw, "permissions")
	add(Flags{}, rawjson.Get(permissions, "global"))
	for streamID, streamFlags := range rawjson.Members(rawjson.Get(permissions, "streams")) {
		subject := "streams/" + string(streamID)
		onStream := Flags{streamID: string(streamID), Stream: s.nameOf(iggy.Streams, subject)}
		add(onStream, streamFlags)
		for topicID, topicFlags := range rawjson.Members(rawjson.Get(streamFlags, "topics")) {
			onTopic := onStream
			onTopic.topicID = string(topicID)
			onTopic.Topic = s.nameOf(iggy.Topics, subject+"/topics/"+onTopic.topicID)
			add(onTopic, topicFlags)
		}
	}
	return list
}

// A grantee is a user with flags on a stream, or on one of its topics.
type grantee struct {
	UserID   json.RawMessage `json:"user_id"`
	Username string          `json:"username"`
	Inactive bool            `json:"inactive,omitempty"`
	// TopicID is set for a topic, and Topic too if one has that id.
	TopicID     json.Number `json:"topic_id,omitempty"`
	Topic       string      `json:"topic,omitempty"`
	Permissions []string    `json:"permissions"`
}

// grantsOn lists all that would have to be granted again, were a stream made anew.
func (s *State) grantsOn(stream Entity) (list []grantee) {
	streamID := strings.TrimPrefix(stream.Subject, "streams/")
	for _, user := range s.List(Server, iggy.Users) {
		for _, flags := range s.Permissions(user) {
			if flags.streamID != streamID {
				continue
			}
			list = append(list, grantee{
				UserID:      rawjson.Get(user.Raw, "user_id"),
				Username:    user.Name(),
				Inactive:    fieldWord(user, "status") != "active",
				TopicID:     json.Number(flags.topicID),
				Topic:       flags.Topic,
				Permissions: flags.Set,
			})
		}
	}
	return list
}

func (g grantee) describe() string {
	text := fmt.Sprintf("granted to user %q", g.Username)
	if g.Inactive {
		text += " (inactive)"
	}
	if g.TopicID != "" {
		text += " on topic " + nameOrID(g.Topic, string(g.TopicID))
	}
	return text + ": " + wordList(g.Permissions)
}

// nameOf returns "" if nothing has the subject.
func (s *State) nameOf(group iggy.Groups, subject string) string {
	return nameIn(iggy.Item{Group: group, Raw: s.items.Get(group, subject)})
}
