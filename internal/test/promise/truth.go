package promise

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"iggybridge/connector/iggy/iggytest"
)

// A past is every history that the server has had.
type past struct {
	histories []history
	records   map[string]located // by log id and JSON
}

type history struct {
	iggytest.History
	replay *iggytest.Replay
}

// A located record knows the last history that holds it.
type located struct {
	*iggytest.Record
	in       history
	index    int
	compared bool
}

func newPast(histories []iggytest.History) *past {
	p := &past{records: map[string]located{}}
	for _, h := range histories {
		in := history{h, h.Replay()}
		p.histories = append(p.histories, in)
		for i := range h.Records {
			p.records[h.LogID+string(h.Records[i].Raw)] = located{Record: &h.Records[i], in: in, index: i}
		}
	}
	return p
}

func (p *past) locate(logID string, raw []byte) *located {
	if found, ok := p.records[logID+string(raw)]; ok {
		return &found
	}
	return nil
}

// statesAt yields several states for an op that came again after a restore.
func (p *past) statesAt(logID string, op uint64) iter.Seq[map[string]json.RawMessage] {
	return func(yield func(map[string]json.RawMessage) bool) {
		for _, h := range p.histories {
			if h.LogID == logID && op <= h.HeadOp && !yield(h.replay.StateAt(op)) {
				return
			}
		}
	}
}

func (l *located) state() map[string]json.RawMessage { return l.in.replay.StateAt(l.Op) }

// since returns the records between an earlier one and l.
func (l *located) since(earlier *located) []iggytest.Record {
	return l.in.Records[min(earlier.index+1, l.index):l.index]
}

func groupOf(subject string) string {
	parts := strings.Split(subject, "/")
	switch collection := parts[(len(parts)-1)/2*2]; collection {
	case "members":
		return "consumer_group_members"
	case "tokens":
		return "personal_access_tokens"
	default:
		return collection
	}
}

// carries reports whether the route sends a subject's group.
func (r Route) carries(subject string) bool {
	return subject != "" && r.carriesGroup(groupOf(subject)) && (len(r.Streams) == 0 || strings.HasPrefix(subject, "streams/"))
}

func (r Route) carriesGroup(group string) bool {
	return len(r.Groups) == 0 || slices.Contains(r.Groups, group)
}

// pattern matches the names of the route's streams.
func (r Route) pattern() *regexp.Regexp {
	var choices []string
	for _, name := range r.Streams {
		choices = append(choices, strings.ReplaceAll(regexp.QuoteMeta(name), `\*`, ".*"))
	}
	return regexp.MustCompile("(?s)^(" + strings.Join(choices, "|") + ")$")
}

// holds requires that the consumer holds exactly what is in scope of a state of the server.
func (c *consumer) holds(state map[string]json.RawMessage) error {
	c.agreed = nil
	c.selected = map[string]bool{}
	for subject, item := range state {
		if c.decidesScope(subject) {
			c.selected[subject] = c.selects(nameOf(item))
		}
	}
	if err := c.holdsEach(maps.Keys(state), state); err != nil {
		return err
	}
	return c.holdsEach(maps.Keys(c.held), state)
}

// holdsAfter is holds for the state after a record. It compares only what either side has changed since they last agreed.
func (c *consumer) holdsAfter(record *located) (err error) {
	state := record.state()
	inStep := c.agreed != nil && c.agreed.in.replay == record.in.replay && c.agreed.Op <= record.Op
	if inStep {
		for subject := range record.in.Changed(c.agreed.Op, record.Op) {
			c.touched[subject] = true
			if c.crossedScope(subject, state[subject]) {
				inStep = false
			}
		}
	}
	if inStep {
		err = c.holdsEach(maps.Keys(c.touched), state)
	} else {
		err = c.holds(state)
	}
	c.agreed = record
	c.touched = map[string]bool{}
	return err
}

// crossedScope reports whether the subject is a stream that has entered or left the scope since both sides last agreed.
func (c *consumer) crossedScope(subject string, item json.RawMessage) bool {
	if !c.decidesScope(subject) {
		return false
	}
	selectedNow := item != nil && c.selects(nameOf(item))
	return selectedNow != c.selected[subject]
}

// inScope goes by the streams that were selected when the state was last compared whole.
func (c *consumer) inScope(subject string) bool {
	if !c.carries(subject) {
		return false
	}
	if len(c.Streams) == 0 {
		return true
	}
	stream := strings.Join(strings.Split(subject, "/")[:2], "/")
	return c.selected[stream]
}

// decidesScope reports whether the subject is a stream whose name matters.
func (r Route) decidesScope(subject string) bool {
	return len(r.Streams) > 0 && strings.HasPrefix(subject, "streams/") && strings.Count(subject, "/") == 1
}

func (c *consumer) holdsEach(subjects iter.Seq[string], state map[string]json.RawMessage) error {
	for subject := range subjects {
		if slices.Contains(c.lost, groupOf(subject)) {
			continue
		}
		item := state[subject]
		if !c.inScope(subject) {
			item = nil
		}
		if !equal(c.held[subject], item) {
			return fmt.Errorf("a consumer holds %s as %s, and the server, within the scope, as %s", subject, c.held[subject], item)
		}
	}
	return nil
}
