package iggytest

import "fmt"

// An Actor commits ops in the name of one user, who becomes their actor_user_id. Each method commits one op.
// Nothing checks that the user may do it, or that a name is free. A method panics if an entity that it names does not exist.
type Actor struct {
	server *Server
	user   uint32
}

// As returns the actor for a user. The server's own methods act as [Root].
func (s *Server) As(userID uint32) Actor { return Actor{s, userID} }

func (a Actor) commit(change func(m *model)) {
	a.server.mu.Lock()
	defer a.server.mu.Unlock()
	a.server.beginOp()
	a.server.model.actAs(a.user)
	change(a.server.model)
}

// CreateStream creates a stream and returns its id. The ids of deleted entities are used again.
func (a Actor) CreateStream(name string) (id uint32) {
	a.commit(func(m *model) {
		id = m.state[streams].freeID(root)
		m.createStream(id, name, m.defaults.stream)
	})
	return id
}

// RenameStream gives a stream another name.
func (a Actor) RenameStream(id uint32, name string) {
	a.updateStream(id, func(s *stream) { s.name = name })
}

// SetStreamOptions gives a stream these options, and the defaults for the rest.
// It panics at a value that Iggy would not store for an option that it knows.
func (a Actor) SetStreamOptions(id uint32, opts ...Option) {
	all := a.server.defaults.forStream(opts)
	a.updateStream(id, func(s *stream) { s.options = all })
}

func (a Actor) updateStream(id uint32, change func(*stream)) {
	a.commit(func(m *model) {
		s := mustFind[stream](m, id)
		change(&s)
		m.setStream("stream_updated", s)
	})
}

// DeleteStream deletes a stream and all that it holds, and withdraws every user's rights on it.
func (a Actor) DeleteStream(id uint32) {
	a.commit(func(m *model) { m.deleteStream(mustFind[stream](m, id)) })
}

// CreateTopic creates a topic and returns its id.
func (a Actor) CreateTopic(streamID uint32, name string, partitions uint32) (id uint32) {
	a.commit(func(m *model) {
		owner := mustFind[stream](m, streamID)
		id = m.state[topics].freeID(owner.key())
		m.createTopic(owner.streamRef, id, name, partitions, m.defaults.topic)
	})
	return id
}

// RenameTopic gives a topic another name.
func (a Actor) RenameTopic(streamID, topicID uint32, name string) {
	a.updateTopic(streamID, topicID, func(t *topic) { t.name = name })
}

// SetTopicOptions gives a topic these options, and the defaults for the rest. Unlike Iggy, it can update any of them.
// It panics at a value that Iggy would not store for an option that it knows, such as "7d" for message_expiry.
func (a Actor) SetTopicOptions(streamID, topicID uint32, opts ...Option) {
	all := a.server.defaults.forTopic(opts)
	a.updateTopic(streamID, topicID, func(t *topic) { t.options = all })
}

func (a Actor) updateTopic(streamID, topicID uint32, change func(*topic)) {
	a.commit(func(m *model) {
		t := mustFind[topic](m, streamID, topicID)
		change(&t)
		m.setTopic("topic_updated", t)
	})
}

// SetPartitions adds partitions to a topic, or removes its last ones, until it has count.
func (a Actor) SetPartitions(streamID, topicID, count uint32) {
	a.commit(func(m *model) { m.resize(mustFind[topic](m, streamID, topicID).topicRef, count) })
}

// DeleteTopic deletes a topic and all that it holds, and withdraws every user's rights on it.
func (a Actor) DeleteTopic(streamID, topicID uint32) {
	a.commit(func(m *model) { m.deleteTopic(mustFind[topic](m, streamID, topicID)) })
}

// CreateConsumerGroup creates a consumer group and returns its id, which the topic never uses again.
func (a Actor) CreateConsumerGroup(streamID, topicID uint32, name string) (id uint32) {
	a.commit(func(m *model) { id = m.createConsumerGroup(mustFind[topic](m, streamID, topicID).topicRef, name) })
	return id
}

// DeleteConsumerGroup deletes a consumer group and its members.
func (a Actor) DeleteConsumerGroup(streamID, topicID, groupID uint32) {
	a.commit(func(m *model) { m.deleteConsumerGroup(mustFind[consumerGroup](m, streamID, topicID, groupID)) })
}

// HandOver moves a partition to a member of a consumer group. The record has no actor.
func (s *Server) HandOver(streamID, topicID, groupID, partitionID, memberID uint32) {
	s.commitUnattended(func(m *model) {
		m.handOver(mustFind[member](m, streamID, topicID, groupID, memberID).of, partitionID, &memberID)
	})
}

// commitUnattended commits an op that the server does on its own.
func (s *Server) commitUnattended(change func(m *model)) {
	s.commit(func(m *model) {
		m.op.actor = ""
		change(m)
	})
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
