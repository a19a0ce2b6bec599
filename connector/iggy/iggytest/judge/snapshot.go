package judge

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
)

// snapshot is what a consumer stages after a start marker.
type snapshot struct {
	marker   *event
	items    map[string][]byte
	complete bool
}

// stage gathers the snapshot that events[0] starts, up to its end marker or its interruption.
func stage(events []*event) (*snapshot, error) {
	s := &snapshot{marker: events[0], items: map[string][]byte{}}
	for _, e := range events[1:] {
		switch {
		case e.kind == heartbeat:
			return nil, e.breaks(ErrHeartbeat, "a snapshot is still open")
		case e.epoch != s.marker.epoch:
			return s, nil
		case e.kind == change:
			return nil, e.breaks(ErrIncomplete, "the changes after an unfinished snapshot need an epoch of their own")
		case e.logID != s.marker.logID:
			return nil, e.breaks(ErrMalformed, "its start marker has the log %s", s.marker.logID)
		case e.kind == item:
			if err := s.add(e); err != nil {
				return nil, err
			}
		case e.op != s.marker.op || e.items != uint64(len(s.items)):
			return nil, e.breaks(ErrInexact, "it claims %d items at op %d, after %d items at op %d", e.items, e.op, len(s.items), s.marker.op)
		default:
			s.complete = true
			return s, nil
		}
	}
	return s, nil
}

func (s *snapshot) add(e *event) error {
	if _, twice := s.items[e.subject]; twice {
		return e.breaks(ErrInexact, "the snapshot already has %s", e.subject)
	}
	for _, parent := range parentsOf(e) {
		if _, ok := s.items[parent]; !ok {
			return e.breaks(ErrInexact, "%s does not come after its parent %s", e.subject, parent)
		}
	}
	s.items[e.subject] = e.data
	return nil
}

func parentsOf(e *event) []string {
	switch groupOfSubject(e.subject) {
	case topics, tokens:
		return []string{prefixOf(e.subject, 2)}
	case partitions, consumerGroups:
		return []string{prefixOf(e.subject, 4)}
	case members:
		return []string{prefixOf(e.subject, 6), prefixOf(e.subject, 4) + "/partitions"}
	case sessions:
		return []string{fmt.Sprint("users/", newReader(e.data).number("user_id"))}
	}
	return nil
}

// compare judges the snapshot as one of h. An interrupted one may lack items.
func (s *snapshot) compare(h *history) error {
	e := s.marker
	if e.op > h.HeadOp {
		return e.breaks(ErrInexact, "the log never reached op %d", e.op)
	}
	compare := compareItems
	if s.complete {
		compare = compareState
	}
	if err := compare(s.items, h.states.StateAt(e.op), e.groups); err != nil {
		return e.breaks(ErrInexact, "at op %d: %v", e.op, err)
	}
	return nil
}

// compareState demands that got is all of want's items in these groups.
func compareState(got map[string][]byte, want map[string]json.RawMessage, groups groupSet) error {
	for subject := range want {
		if _, ok := got[subject]; !ok && groups.has(groupOfSubject(subject)) {
			return fmt.Errorf("%s is missing", subject)
		}
	}
	return compareItems(got, want, groups)
}

// compareItems demands that got is some of want's items in these groups.
func compareItems(got map[string][]byte, want map[string]json.RawMessage, groups groupSet) error {
	for subject, item := range got {
		switch wanted, exists := want[subject]; {
		case !exists:
			return fmt.Errorf("%s does not exist on the server", subject)
		case !groups.has(groupOfSubject(subject)):
			return fmt.Errorf("%s is not in %v", subject, groups)
		case !sameValue(item, wanted):
			return fmt.Errorf("%s is\n%.600s\nbut the server has\n%.600s", subject, item, wanted)
		}
	}
	return nil
}

// sameValue compares two JSON texts as values, with numbers by their digits.
func sameValue(a, b []byte) bool {
	value := func(text []byte) (v any) {
		dec := json.NewDecoder(bytes.NewReader(text))
		dec.UseNumber()
		_ = dec.Decode(&v) // the text is valid
		return v
	}
	return bytes.Equal(a, b) || json.Valid(a) && json.Valid(b) && reflect.DeepEqual(value(a), value(b))
}
