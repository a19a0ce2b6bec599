package consumer

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"

	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
)

// Callbacks are told of every entity of type T, or of all if T is [Item]. Any may be nil.
//
// They fire for cascades and for what a rebuild reveals. Parents are added first
// and deleted last. An id that was used again is a delete and an add, and so is
// every entity when the log id changes.
type Callbacks[T Item] struct {
	Added   func(T)
	Updated func(before, after T)
	Deleted func(T)
}

// Watch adds callbacks to m, and calls Added for what m already holds.
//
// Callbacks run one at a time inside [Mirror.Apply], once the whole event shows
// in [Mirror.View]. They may read m, but must not call Apply or Watch on it.
// Callbacks for one change share its values.
func Watch[T Item](m *Mirror, on Callbacks[T]) {
	notify := func(c change) {
		before, had := c.before.(T)
		after, has := c.after.(T)
		switch {
		case had && has && on.Updated != nil:
			on.Updated(before, after)
		case had && !has && on.Deleted != nil:
			on.Deleted(before)
		case !had && has && on.Added != nil:
			on.Added(after)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watchers = append(m.watchers, notify)
	for item := range m.View().All() {
		notify(change{after: item})
	}
}

// A change is what happened to one incarnation of an entity.
type change struct {
	group         iggy.Groups
	before, after Item
}

func decodeChanges(raw []mirror.Change) ([]change, error) {
	changes := make([]change, 0, len(raw))
	for _, r := range raw {
		c, err := change{group: r.Group}, error(nil)
		if r.Before != nil {
			c.before = held(r.Group, r.Before)
		}
		if r.After != nil {
			if c.after, err = itemDecoders[r.Group](r.After); err != nil {
				return nil, fmt.Errorf("%s is %w: %w", r.Subject, ErrNotUnderstood, err)
			}
		}
		if c.before != nil && c.after != nil && c.before.incarnation() != c.after.incarnation() {
			changes = append(changes, change{c.group, c.before, nil}, change{c.group, nil, c.after})
		} else if !reflect.DeepEqual(c.before, c.after) {
			changes = append(changes, c)
		}
	}
	return changes, nil
}

// differences returns what turns a view into a snapshot. It goes by way of the
// entities that are in both, so that one which was replaced leaves with all of
// its children, even those that look the same as their successors.
func differences(from View, to *snapshot) []mirror.Change {
	if from.state == nil {
		from.state = mirror.New(0)
	}
	survivors, gone := mirror.New(iggy.Known), map[string]bool{}
	for old := range from.Raw() {
		if from.logID == to.LogID && !hasAncestorIn(gone, old.Subject) && sameEntity(old, to.state.Get(old.Group, old.Subject)) {
			_ = survivors.Put(old) // it has a group
		} else {
			gone[old.Subject] = true
		}
	}
	return slices.AppendSeq(slices.Collect(mirror.Diff(from.state, survivors)), mirror.Diff(survivors, to.state))
}

func sameEntity(old iggy.Item, now []byte) bool {
	return now != nil && (bytes.Equal(old.Raw, now) || held(old.Group, old.Raw).incarnation() == held(old.Group, now).incarnation())
}

func hasAncestorIn(subjects map[string]bool, subject string) bool {
	for i := range len(subject) {
		if subject[i] == '/' && subjects[subject[:i]] {
			return true
		}
	}
	return false
}

// held decodes an entity of a mirror, which admits none that fails to.
func held(group iggy.Groups, raw []byte) Item {
	item, _ := itemDecoders[group](raw)
	return item
}
