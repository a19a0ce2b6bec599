// Package mirror folds Iggy's items and records into its current state.
//
// It works on raw JSON, so that fields which a newer server adds are kept.
// Services that read the feed want the consumer package, which is built on this one.
package mirror

import (
	"fmt"
	"iter"
	"math/bits"
	"strings"

	"github.com/tidwall/btree"

	"iggybridge/connector/iggy"
	"iggybridge/internal/base/rawjson"
)

// A State holds the entities of some groups, by subject. It is not safe for
// concurrent use, except by readers alone. Callers must not modify the JSON that it hands out.
type State struct {
	groups iggy.Groups
	// One ordered tree for each group lets a cascade find the children of an
	// entity as a range of keys, whether or not the entity itself is there.
	trees [8]*btree.Map[string, []byte]
}

// A Change is what happened to one entity. Before is nil if it is new, and After if it is gone.
type Change struct {
	Group         iggy.Groups
	Subject       string
	Before, After []byte
}

// New returns an empty state, which ignores whatever is not in groups.
func New(groups iggy.Groups) *State {
	s := &State{groups: groups}
	for i := range s.trees {
		s.trees[i] = new(btree.Map[string, []byte])
	}
	return s
}

func (s *State) tree(group iggy.Groups) *btree.Map[string, []byte] {
	return s.trees[bits.TrailingZeros16(uint16(group))]
}

// Clone returns an independent copy in constant time. It counts as a write to s.
func (s *State) Clone() *State {
	clone := &State{groups: s.groups}
	for i, tree := range s.trees {
		clone.trees[i] = tree.Copy()
	}
	return clone
}

// Len returns the number of entities.
func (s *State) Len() int {
	n := 0
	for _, tree := range s.trees {
		n += tree.Len()
	}
	return n
}

// Put stores a copy of item. It fails for one that this version does not understand.
func (s *State) Put(item iggy.Item) error {
	if item.Group == 0 {
		return fmt.Errorf("an item is %w", ErrNotUnderstood)
	}
	if s.groups.Has(item.Group) {
		s.Set(item.Group, item.Subject, append([]byte{}, item.Raw...))
	}
	return nil
}

// Set stores raw itself as one entity of a single group, or removes that entity alone if raw is nil.
func (s *State) Set(group iggy.Groups, subject string, raw []byte) {
	if raw == nil {
		s.tree(group).Delete(subject)
	} else {
		s.tree(group).Set(subject, raw)
	}
}

// RemoveBetween removes the entities of a single group whose subjects sort after
// one and before another. An empty bound is none. Their children stay.
func (s *State) RemoveBetween(group iggy.Groups, after, before string) {
	var between []string
	s.tree(group).Ascend(after, func(subject string, _ []byte) bool {
		inside := before == "" || subject < before
		if inside && subject != after {
			between = append(between, subject)
		}
		return inside
	})
	for _, subject := range between {
		s.tree(group).Delete(subject)
	}
}

// Get returns the JSON of one entity of a single group, or nil.
func (s *State) Get(group iggy.Groups, subject string) []byte {
	raw, _ := s.tree(group).Get(subject)
	return raw
}

// Items yields the entities of groups whose subjects begin with prefix, parents before children.
func (s *State) Items(groups iggy.Groups, prefix string) iter.Seq[iggy.Item] {
	return func(yield func(iggy.Item) bool) {
		wanted := true
		for group := range groups.Each() {
			s.tree(group).Ascend(prefix, func(subject string, raw []byte) bool {
				if !strings.HasPrefix(subject, prefix) {
					return false
				}
				wanted = yield(iggy.Item{Group: group, Subject: subject, Raw: raw})
				return wanted
			})
			if !wanted {
				return
			}
		}
	}
}

// Diff yields what turns one state into another: the deletes, children first,
// then the other changes, parents first. Entities that are equal as JSON values are left out.
func Diff(from, to *State) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		for group := iggy.Sessions; group != 0; group >>= 1 {
			for old := range from.Items(group, "") {
				if to.Get(group, old.Subject) == nil && !yield(Change{group, old.Subject, old.Raw, nil}) {
					return
				}
			}
		}
		for item := range to.Items(iggy.Known, "") {
			before := from.Get(item.Group, item.Subject)
			if !rawjson.Equal(before, item.Raw) && !yield(Change{item.Group, item.Subject, before, item.Raw}) {
				return
			}
		}
	}
}
