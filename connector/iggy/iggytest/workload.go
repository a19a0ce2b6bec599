package iggytest

import (
	"fmt"
	"strings"
)

// CreateStream creates a stream and returns its id. The ids of deleted entities are used again.
func (s *Server) CreateStream(name string) (id uint32) {
	s.commit(func(m *model) {
		id = m.state[streams].freeID(root)
		m.createStream(id, name, noOptions)
	})
	return id
}

// DeleteStream deletes a stream and all that it holds. It panics if there is no such stream.
func (s *Server) DeleteStream(id uint32) {
	s.commit(func(m *model) { m.deleteStream(mustFind[stream](m, id)) })
}

// PadStream updates a stream with an option of the given size, so that its record and its item are
// a few hundred bytes larger than that. It panics if there is no such stream.
func (s *Server) PadStream(id uint32, bytes int) {
	s.commit(func(m *model) {
		padded := mustFind[stream](m, id)
		padded.options = option("padding", "string", strings.Repeat("x", bytes), true)
		m.setStream("stream_updated", padded)
	})
}

// CreateTopic creates a topic and returns its id. It panics if there is no such stream.
func (s *Server) CreateTopic(streamID uint32, name string, partitions uint32) (id uint32) {
	s.commit(func(m *model) {
		owner := mustFind[stream](m, streamID)
		id = m.state[topics].freeID(owner.key())
		m.createTopic(owner.streamRef, id, name, partitions, noOptions)
	})
	return id
}

// DeleteTopic deletes a topic and all that it holds. It panics if there is no such topic.
func (s *Server) DeleteTopic(streamID, topicID uint32) {
	s.commit(func(m *model) { m.deleteTopic(mustFind[topic](m, streamID, topicID)) })
}

// CreateUser creates a user with no permissions and returns its id.
func (s *Server) CreateUser(name string) (id uint32) {
	s.commit(func(m *model) {
		id = m.state[users].freeID(root)
		m.createUser(id, name, nil, noOptions)
	})
	return id
}

// DeleteUser deletes a user and its tokens, and closes its sessions. It panics if there is no such user.
func (s *Server) DeleteUser(id uint32) {
	s.commit(func(m *model) { m.deleteUser(mustFind[user](m, id)) })
}

// Append commits a record that only a newer server would write. It has no effect on the state.
// Group and kind may be digits. Fields is the body as JSON members, such as `"quota":5`, with or without braces.
// A group that Iggy 0.10 lacks goes to the resource ring, and only a query for all groups returns it.
func (s *Server) Append(group, kind, fields string) {
	if inner, braced := strings.CutPrefix(fields, "{"); braced {
		fields = strings.TrimSuffix(inner, "}")
	}
	s.commit(func(m *model) { m.write(group, kind, "", fields) })
}

// Populate adds streams, topics and consumer groups until there are that many more items, or one over.
func (s *Server) Populate(items int) {
	const topicsPerStream = 100
	for items > 0 {
		s.commit(func(m *model) {
			id := m.state[streams].freeID(root)
			m.createStream(id, fmt.Sprint("stream-", id), noOptions)
			items--
			owner := streamRef{id, m.log.head}
			for id := uint32(0); id < topicsPerStream && items > 0; id++ {
				s.beginOp()
				t := m.createTopic(owner, id, fmt.Sprint("topic-", id), 1+id%8, noOptions)
				items -= 2 // the topic and its partitions
				if id%4 == 0 && items > 0 {
					s.beginOp()
					m.createConsumerGroup(consumerGroup{consumerGroupRef{t, 0}, "readers"})
					items--
				}
			}
		})
	}
}

func mustFind[E entity](m *model, path ...uint32) E {
	k := root
	for _, id := range path {
		k = k.child(id)
	}
	e, ok := find[E](m, k)
	if !ok {
		panic(fmt.Sprintf("iggytest: %s has no entity with ids %v", groupNames[e.group()], path))
	}
	return e
}

func option(name, kind, value string, explicit bool) options {
	return options(fmt.Sprintf(`{"%s":{"value":%s,"kind":"%s","explicit":%t}}`, name, quote(value), kind, explicit))
}
