package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"iggybridge/connector/entity"
	"iggybridge/connector/feed"
	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
)

// A State is exactly what the server held at one moment, in its Groups.
type State struct {
	// At is the moment that was asked for, and Known the last point of the feed that went into it.
	At    Moment
	Known Point
	// Groups are those that the feed can show then. Lost holds those that it carried, but cannot show.
	Groups, Lost iggy.Groups
	items        *mirror.State
}

// clockSlack is how far past the asker's clock a time may be, and still be taken for the present.
const clockSlack = time.Minute

// StateAt returns the state at a moment, or a [*Refusal] if one of the needed groups is inside a loss then.
func (f Feed) StateAt(ctx context.Context, at Moment, needed iggy.Groups) (*State, error) {
	h, err := f.hold(ctx)
	if err != nil {
		return nil, err
	}
	b, err := h.bound(ctx, at)
	if err != nil {
		return nil, err
	}
	r := f.replay(entity.Scope{})
	var after *feed.Stored
	err = f.scan(ctx, b.base.Offset, b.end, func(e *feed.Stored) error {
		switch {
		case r.ignores(e):
			return nil
		case b.excludes(e):
			after = e
			return errDone
		}
		return r.apply(e, nil)
	})
	if err != nil {
		return nil, err
	}
	if !r.HasBase() {
		return nil, b.refuse("the snapshot before %s is no longer whole")
	}

	s := &State{At: at, Known: r.exactAt(needed), items: r.State().Clone()}
	carried, settled, lost := r.Groups(), r.settledAt(b), r.Lost()
	if after != nil {
		lost = r.lostBefore(after)
	}
	s.Lost = carried & lost &^ settled
	s.Groups = carried &^ s.Lost
	switch {
	case s.Lost.Has(needed) && s.Known == (Point{}):
		return nil, b.refuse("%s is inside a loss of history")
	case s.Lost.Has(needed):
		return nil, b.refuse("%s is inside a loss of history", s.Known)
	case after != nil, b.reachedBy(s.Known):
	case at.Op != 0, time.Until(at.Time) > clockSlack:
		return nil, b.refuse("the feed has not reached %s", s.Known)
	default:
		f.note("The feed is complete up to %s.", s.Known)
	}
	for group := range (iggy.Known &^ s.Groups).Each() {
		s.items.RemoveBetween(group, "", "")
	}
	return s, nil
}

func (b bound) refuse(format string, before ...Point) *Refusal {
	refusal := &Refusal{fmt.Sprintf(format, b.Moment), before}
	if b.next != nil {
		refusal.Nearest = append(refusal.Nearest, pointOf(*b.next))
	}
	return refusal
}

// An Entity is one item of a state, with its names.
type Entity struct {
	iggy.Item
	Names entity.Names
}

// Name returns the entity's own name, if it has one.
func (e Entity) Name() string {
	switch e.Group {
	case iggy.Streams:
		return e.Names.Stream
	case iggy.Topics:
		return e.Names.Topic
	case iggy.ConsumerGroups:
		return e.Names.ConsumerGroup
	case iggy.Users:
		return e.Names.User
	case iggy.PersonalAccessTokens:
		return e.Names.Token
	}
	return ""
}

// Server is the parent of streams, users and sessions.
var Server = Entity{}

func (e Entity) prefix() string {
	if e.Subject == "" {
		return ""
	}
	return e.Subject + "/"
}

// List returns the entities of one group under a parent, by name and then by id.
func (s *State) List(parent Entity, group iggy.Groups) (list []Entity) {
	for item := range s.items.Items(group, parent.prefix()) {
		list = append(list, Entity{item, entity.NamesOf(s.items, item)})
	}
	slices.SortStableFunc(list, func(a, b Entity) int {
		return cmp.Or(strings.Compare(a.Name(), b.Name()), len(a.Subject)-len(b.Subject))
	})
	return list
}

// Count returns the number of entities of one group under a parent.
func (s *State) Count(parent Entity, group iggy.Groups) (n int) {
	for range s.items.Items(group, parent.prefix()) {
		n++
	}
	return n
}

// Find returns the entity with a name, or a [*NotFoundError].
func (s *State) Find(parent Entity, group iggy.Groups, name string) (Entity, error) {
	if err := s.need(group); err != nil {
		return Entity{}, err
	}
	var others []string
	for item := range s.items.Items(group, parent.prefix()) {
		e := Entity{item, entity.NamesOf(s.items, item)}
		if e.Name() == name {
			return e, nil
		}
		others = append(others, e.Name())
	}
	return Entity{}, &NotFoundError{Noun: Noun(group), Name: name, At: s.At, Nearest: nearest(name, others)}
}

// need refuses to take a group that the feed cannot show for one that was empty.
func (s *State) need(group iggy.Groups) error {
	if s.Groups.Has(group) {
		return nil
	}
	if s.Lost.Has(group) {
		return &Refusal{Reason: fmt.Sprintf("%s is inside a loss of the history of %s", s.At, group)}
	}
	return &Refusal{Reason: fmt.Sprintf("the feed does not carry %s at %s: add them to BRIDGE_GROUPS", group, s.At)}
}

// Noun returns the word for one entity of a group.
func Noun(group iggy.Groups) string {
	switch group {
	case iggy.Partitions:
		return "partitions"
	case iggy.ConsumerGroupMembers:
		return "member"
	case iggy.PersonalAccessTokens:
		return "token"
	}
	return strings.ReplaceAll(strings.TrimSuffix(group.String(), "s"), "_", " ")
}

// nearest returns the few names that are most like the wanted one.
func nearest(wanted string, names []string) []string {
	const few, longestName = 3, 255
	wanted = strings.ToLower(wanted[:min(len(wanted), longestName)])
	distances := make(map[string]int, len(names))
	for _, name := range names {
		if lower := strings.ToLower(name); strings.Contains(lower, wanted) {
			distances[name] = min(len(lower)-len(wanted), 1)
		} else {
			distances[name] = levenshtein.ComputeDistance(wanted, lower)
		}
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(distances[a]-distances[b], strings.Compare(a, b)) })
	names = slices.Compact(names)
	return slices.Clone(names[:min(len(names), few)])
}
