package iggytest

import (
	"fmt"
	"strings"
)

// Append commits a record that only a newer server would write. It has no effect on the state.
// Group and kind may be digits. Fields is the body as JSON members, such as `"quota":5`, with or without braces.
// A group that Iggy 0.10 lacks goes to the resource ring, and only a query for all groups returns it.
func (s *Server) Append(group, kind, fields string) {
	if inner, braced := strings.CutPrefix(fields, "{"); braced {
		fields = strings.TrimSuffix(inner, "}")
	}
	s.commit(func(m *model) { m.write(group, kind, "", fields) })
}

// PadStream updates a stream with an option of the given size, so that its record and its item are
// a few hundred bytes larger than that.
func (s *Server) PadStream(id uint32, bytes int) {
	s.SetStreamOptions(id, Option{Name: "padding", Value: strings.Repeat("x", bytes)})
}

// Populate adds streams, topics and consumer groups until there are that many more items, or one over.
func (s *Server) Populate(items int) {
	const topicsPerStream = 100
	for items > 0 {
		s.commit(func(m *model) {
			id := m.state[streams].freeID(root)
			m.createStream(id, fmt.Sprint("stream-", id), m.defaults.stream)
			items--
			owner := streamRef{id, m.log.head}
			for id := uint32(0); id < topicsPerStream && items > 0; id++ {
				s.beginOp()
				t := m.createTopic(owner, id, fmt.Sprint("topic-", id), 1+id%8, m.defaults.topic)
				items -= 2 // the topic and its partitions
				if id%4 == 0 && items > 0 {
					s.beginOp()
					m.createConsumerGroup(t, "readers")
					items--
				}
			}
		})
	}
}
