package consumer

import (
	"fmt"
	"reflect"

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
		c := change{group: r.Group}
		if r.Before != nil {
			c.before = held(r.Group, r.Before)
		}
		if r.After != nil {
			after, err := itemDecoders[r.Group](r.After)
			if err != nil {
				return nil, fmt.Errorf("%s is %w: %w", r.Subject, ErrNotUnderstood, err)
			}
			c.after = after
		}
		if !reflect.DeepEqual(c.before, c.after) {
			changes = append(changes, c)
		}
	}
	return changes, nil
}

// held decodes an entity of a mirror, which admits none that fails to.
func held(group iggy.Groups, raw []byte) Item {
	item, _ := itemDecoders[group](raw)
	return item
}
