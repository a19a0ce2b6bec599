package history

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"iggybridge/connector/consumer"
	"iggybridge/connector/iggy"
	"iggybridge/internal/base/rawjson"
)

// Rights are what one user could do with a stream or a topic.
type Rights struct {
	UserID   uint32 `json:"user_id"`
	Username string `json:"username"`
	// Topic is set where a stream was asked about, and these rights hold for only one of its topics.
	Topic string    `json:"topic,omitempty"`
	Can   Abilities `json:"can"`
	// Via lists the flags that allow any of it, such as "streams.3.read_stream".
	Via []string `json:"via"`
}

// Access returns, by username, the active users who could do something with a stream or a topic.
func (s *State) Access(to Entity) ([]Rights, error) {
	if err := s.need(iggy.Users); err != nil {
		return nil, err
	}
	var ids consumer.TopicRef
	if err := json.Unmarshal(to.Raw, &ids); err != nil {
		return nil, fmt.Errorf("read %s: %w", to.Subject, err)
	}
	var list []Rights
	for _, e := range s.List(Server, iggy.Users) {
		var user consumer.User
		if err := json.Unmarshal(e.Raw, &user); err != nil {
			return nil, fmt.Errorf("read the permissions of user %q: %w", e.Name(), err)
		}
		if user.Permissions == nil || user.Status != "active" {
			continue
		}
		granted := streamGrant(user.Permissions, ids.StreamID)
		if to.Group == iggy.Topics {
			granted = granted.withTopic(user.Permissions, ids.StreamID, ids.TopicID)
		}
		if granted.can != 0 {
			list = append(list, rightsOf(user, "", granted))
		}
		if to.Group == iggy.Topics {
			continue
		}
		onTopics, err := s.rightsOnSingleTopics(user, ids.StreamID, granted)
		if err != nil {
			return nil, err
		}
		list = append(list, onTopics...)
	}
	return list, nil
}

// rightsOnSingleTopics returns a user's rights on each topic of a stream that has flags of its own.
func (s *State) rightsOnSingleTopics(user consumer.User, streamID uint32, onStream grant) ([]Rights, error) {
	var list []Rights
	topics := user.Permissions.Streams[streamID].Topics
	for _, topicID := range slices.Sorted(maps.Keys(topics)) {
		onTopic := onStream.withTopic(user.Permissions, streamID, topicID)
		if len(onTopic.via) == len(onStream.via) {
			continue // all of its flags are off
		}
		if err := s.need(iggy.Topics); err != nil {
			return nil, err
		}
		topic := s.nameOf(iggy.Topics, fmt.Sprint("streams/", streamID, "/topics/", topicID))
		if topic == "" {
			continue // no topic has that id
		}
		list = append(list, rightsOf(user, topic, onTopic))
	}
	return list, nil
}

func rightsOf(user consumer.User, topic string, granted grant) Rights {
	return Rights{UserID: user.UserID, Username: user.Username, Topic: topic, Can: granted.can, Via: granted.via}
}

// nameOf returns "" if nothing has the subject.
func (s *State) nameOf(group iggy.Groups, subject string) string {
	return rawjson.Text(rawjson.Get(s.items.Get(group, subject), "name"))
}
