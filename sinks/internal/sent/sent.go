// Package sent spares a sink from repeating the first part of a batch that it could not finish.
package sent

import "iggybridge/connector"

// A Log holds the ids of messages that have gone out and will be offered again, perhaps in smaller batches.
type Log struct{ ids []identity }

// An identity is more than the id: a change keeps that in another epoch, where it must go out again.
type identity struct {
	id, epoch string
	seq       uint64
}

func identify(m *connector.Message) identity { return identity{id: m.ID, epoch: m.Epoch, seq: m.Seq} }

// Skip counts the first messages that have gone out. If others come in their
// place, another bridge has been sending, and the log is forgotten.
func (l *Log) Skip(messages []connector.Message) int {
	n := min(len(messages), len(l.ids))
	for i := range n {
		if identify(&messages[i]) != l.ids[i] {
			l.ids = nil
			return 0
		}
	}
	return n
}

// Add notes that these have gone out, after those that Skip counted.
func (l *Log) Add(messages []connector.Message) {
	for i := range messages {
		l.ids = append(l.ids, identify(&messages[i]))
	}
}

// Finish forgets a whole batch that has gone out.
func (l *Log) Finish(messages []connector.Message) { l.ids = l.ids[len(messages):] }
