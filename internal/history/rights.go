package history

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"

	"iggybridge/connector/consumer"
	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
)

// Rights are what one user could do with a stream, a topic or the server.
type Rights struct {
	UserID   uint32 `json:"user_id"`
	Username string `json:"username"`
	// Stream is empty for the server itself and its users.
	Stream string `json:"stream,omitempty"`
	// Topic is set where no topic was asked about, and these rights hold for only one of the stream's.
	Topic string    `json:"topic,omitempty"`
	Can   Abilities `json:"can"`
	// Via lists the flags that allow any of it, such as "streams.3.read_stream".
	Via []string `json:"via"`

	holding holding
}

// A holding is whose rights they are and on what, whatever the names.
type holding struct{ user, stream, topic identity }

// An account is a user who can log in and has permissions. The zero value can do nothing.
type account struct {
	consumer.User
	identity identity
}

func readAccount(item []byte) (account, error) {
	var user consumer.User
	if err := json.Unmarshal(item, &user); err != nil {
		return account{}, fmt.Errorf("read the permissions of user %q: %w", nameIn(iggy.Item{Group: iggy.Users, Raw: item}), err)
	}
	if user.Permissions == nil || user.Status != "active" {
		return account{}, nil
	}
	return account{User: user, identity: identityOf(iggy.Users, "", item)}, nil
}

// A resource is a stream or a topic, as far as rights go.
type resource struct {
	identity identity
	name     string
	// id is the topic's, for a topic.
	id uint32
}

func readResource(item iggy.Item) resource {
	r := resource{identity: identityOf(item.Group, item.Subject, item.Raw), name: nameIn(item)}
	id, _ := strconv.ParseUint(path.Base(item.Subject), 10, 32) // a subject ends with its id
	r.id = uint32(id)
	return r
}

// appendRights adds nothing for a grant that allows nothing.
func (a account) appendRights(list []Rights, granted grant, stream, topic resource) []Rights {
	if granted.can == 0 {
		return list
	}
	return append(list, Rights{
		UserID: a.UserID, Username: a.Username, Stream: stream.name, Topic: topic.name, Can: granted.can, Via: granted.via,
		holding: holding{user: a.identity, stream: stream.identity, topic: topic.identity},
	})
}

func (a account) onServer() []Rights {
	if a.Permissions == nil {
		return nil
	}
	return a.appendRights(nil, serverGrant(a.Permissions), resource{}, resource{})
}

// onStream returns the rights on a whole stream, and on each of its topics that has flags of its own.
func (a account) onStream(state *mirror.State, stream resource) []Rights {
	if a.Permissions == nil {
		return nil
	}
	whole := streamGrant(a.Permissions, stream.id)
	list := a.appendRights(nil, whole, stream, resource{})
	for _, topicID := range slices.Sorted(maps.Keys(a.Permissions.Streams[stream.id].Topics)) {
		granted := whole.withTopic(a.Permissions, stream.id, topicID)
		topic := iggy.Item{Group: iggy.Topics, Subject: fmt.Sprint(stream.identity.subject, "/topics/", topicID)}
		topic.Raw = state.Get(iggy.Topics, topic.Subject)
		hasFlags := len(granted.via) > len(whole.via)
		if hasFlags && topic.Raw != nil {
			list = a.appendRights(list, granted, stream, readResource(topic))
		}
	}
	return list
}

// onTopic is for a topic that was asked about, so it does not name it.
func (a account) onTopic(stream, topic resource) []Rights {
	if a.Permissions == nil {
		return nil
	}
	granted := streamGrant(a.Permissions, stream.id).withTopic(a.Permissions, stream.id, topic.id)
	topic.name = ""
	return a.appendRights(nil, granted, stream, topic)
}

func (a account) hasFlagsOnTopicsOf(stream resource) bool {
	return a.Permissions != nil && len(a.Permissions.Streams[stream.id].Topics) > 0
}
