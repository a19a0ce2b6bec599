package history

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"iggybridge/connector/consumer"
	"iggybridge/connector/iggy"
	"iggybridge/internal/base/quote"
	"iggybridge/internal/base/rawjson"
)

// Rights are what one user could do with a stream or a topic.
type Rights struct {
	UserID   uint32 `json:"user_id"`
	Username string `json:"username"`
	// Topic is set where a stream was asked about, and this holds for only one of its topics.
	Topic string    `json:"topic,omitempty"`
	Can   Abilities `json:"can"`
	// Via lists the flags that allow any of it, such as "streams.3.read_stream".
	Via []string `json:"via"`
}

// MarshalJSON writes the list of names.
func (a Abilities) MarshalJSON() ([]byte, error) { return json.Marshal(a.Names()) }

// Access returns, by username, the active users who could do something with a stream or a topic.
func (s *State) Access(to Entity) ([]Rights, error) {
	if err := s.need(iggy.Users); err != nil {
		return nil, err
	}
	var place consumer.TopicRef
	if err := json.Unmarshal(to.Raw, &place); err != nil {
		return nil, fmt.Errorf("read %s: %w", to.Subject, err)
	}
	var list []Rights
	for _, e := range s.List(Server, iggy.Users) {
		var user consumer.User
		if err := json.Unmarshal(e.Raw, &user); err != nil {
			return nil, fmt.Errorf("read the permissions of user %q: %w", e.Name(), err)
		}
		p := user.Permissions
		if p == nil || user.Status != "active" {
			continue
		}
		add := func(topic string, g grant) {
			if g.can != 0 {
				list = append(list, Rights{user.UserID, user.Username, topic, g.can, g.via})
			}
		}
		whole := streamGrant(p, place.StreamID)
		if to.Group == iggy.Topics {
			add("", whole.withTopic(p, place.StreamID, place.TopicID))
			continue
		}
		add("", whole)
		for _, id := range slices.Sorted(maps.Keys(p.Streams[place.StreamID].Topics)) {
			g := whole.withTopic(p, place.StreamID, id)
			if len(g.via) == len(whole.via) {
				continue
			} else if err := s.need(iggy.Topics); err != nil {
				return nil, err
			}
			if topic := s.nameOf(iggy.Topics, fmt.Sprint(to.Subject, "/topics/", id)); topic != "" {
				add(topic, g)
			}
		}
	}
	return list, nil
}

func (s *State) nameOf(group iggy.Groups, subject string) string {
	return rawjson.Text(rawjson.Get(s.items.Get(group, subject), "name"))
}

// Flags are the permissions that a user was given in one place.
type Flags struct {
	// StreamID and TopicID are empty where the place is wider. Stream and Topic are their names, where they exist.
	StreamID, TopicID, Stream, Topic string
	Set                              []string
}

// Place says where the flags hold, with names quoted.
func (f Flags) Place() string {
	named := func(name, id string) string {
		if name == "" {
			return "#" + quote.Word(id)
		}
		return fmt.Sprintf("%q", name)
	}
	switch {
	case f.StreamID == "":
		return "the whole server"
	case f.TopicID == "":
		return "stream " + named(f.Stream, f.StreamID)
	}
	return "topic " + named(f.Topic, f.TopicID) + " of stream " + named(f.Stream, f.StreamID)
}

// Permissions lists a user's flags, those of a newer server too.
func (s *State) Permissions(user Entity) (list []Flags) {
	add := func(f Flags, flags []byte) {
		for name, value := range rawjson.Members(flags) {
			if string(value) == "true" {
				f.Set = append(f.Set, string(name))
			}
		}
		if f.Set != nil {
			list = append(list, f)
		}
	}
	permissions := rawjson.Get(user.Raw, "permissions")
	add(Flags{}, rawjson.Get(permissions, "global"))
	for id, flags := range rawjson.Members(rawjson.Get(permissions, "streams")) {
		place := Flags{StreamID: string(id), Stream: s.nameOf(iggy.Streams, "streams/"+string(id))}
		add(place, flags)
		for id, flags := range rawjson.Members(rawjson.Get(flags, "topics")) {
			place.TopicID, place.Topic = string(id), s.nameOf(iggy.Topics, "streams/"+place.StreamID+"/topics/"+string(id))
			add(place, flags)
		}
	}
	return list
}
