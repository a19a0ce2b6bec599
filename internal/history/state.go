package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/feed"
	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
)

// A State is exactly what the server held at one moment, in its Groups.
type State struct {
	// At is the moment that was asked for.
	At Moment
	// Known is the last point of the feed that went into the state.
	Known Point
	// Groups are those that the feed can show at that moment.
	Groups iggy.Groups
	// Lost are those that it carried then, but cannot show.
	Lost iggy.Groups

	items *mirror.State
}

// clockSlack is how far past the asker's clock a time may be, and still be taken for the present.
const clockSlack = time.Minute

// StateAt returns the state at a moment, or a [*Refusal] if one of the needed groups is inside a loss then.
func (f Feed) StateAt(ctx context.Context, at Moment, needed iggy.Groups) (*State, error) {
	pinned, err := f.pin(ctx)
	if err != nil {
		return nil, err
	}
	around, err := pinned.stretchAround(ctx, at)
	if err != nil {
		return nil, err
	}
	r := f.newReplay(entity.Scope{})
	firstAfter, err := f.replayToMoment(ctx, r, around)
	if err != nil {
		return nil, err
	}
	if !r.fold.HasBase() {
		return nil, around.refuse(fmt.Sprintf("the snapshot before %s is no longer whole", at))
	}

	s := stateOf(r, at, needed, firstAfter)
	if s.Lost.Has(needed) {
		reason := fmt.Sprintf("%s is inside a loss of history", at)
		if s.Known == (Point{}) {
			return nil, around.refuse(reason)
		}
		return nil, around.refuse(reason, s.Known)
	}
	feedHasReached := firstAfter != nil || at.reachedBy(s.Known)
	if feedHasReached {
		return s, nil
	}
	// A time after the feed's last event is answered, since a quiet server adds nothing to the feed.
	inFuture := time.Until(at.Time) > clockSlack
	if at.Op != 0 || inFuture {
		return nil, around.refuse(fmt.Sprintf("the feed has not reached %s", at), s.Known)
	}
	f.note("The feed is complete up to %s.", s.Known)
	return s, nil
}

// replayToMoment folds a stretch up to its moment, and returns the first event after that, or nil.
func (f Feed) replayToMoment(ctx context.Context, r *replay, around stretch) (firstAfter *feed.Stored, err error) {
	err = f.scan(ctx, around.base.Offset, around.end, func(e *feed.Stored) error {
		if r.ignores(e) {
			return nil
		}
		if around.isAfterMoment(e) {
			firstAfter = e
			return errStopScan
		}
		return r.apply(e, nil)
	})
	return firstAfter, err
}

// stateOf takes the state from a replay that has come to a moment, without the groups that are not exact.
// The first event after the moment, if there is one, may show a loss that began before it.
func stateOf(r *replay, at Moment, needed iggy.Groups, firstAfter *feed.Stored) *State {
	s := &State{At: at, Known: r.exactAt(needed), items: r.fold.State().Clone()}
	carried := r.fold.Groups()
	settled := r.settledAt(at)
	knownBeforeLoss := r.exactBeforeLoss(needed)
	lost := r.fold.Lost()
	if firstAfter != nil {
		lost = r.lostBefore(firstAfter)
	}
	s.Lost = carried & lost &^ settled
	s.Groups = carried &^ s.Lost
	if s.Lost.Has(needed) {
		s.Known = knownBeforeLoss
	}

	unshown := iggy.Known &^ s.Groups
	for group := range unshown.Each() {
		s.items.RemoveBetween(group, "", "")
	}
	return s
}

func (s *State) entityOf(item iggy.Item) Entity {
	return Entity{Item: item, Names: entity.NamesOf(s.items, item)}
}

// List returns the entities of one group under a parent, by name and then by id.
func (s *State) List(parent Entity, group iggy.Groups) []Entity {
	var list []Entity
	for item := range s.items.Items(group, parent.childPrefix()) {
		list = append(list, s.entityOf(item))
	}
	// They come in the order of their subjects as text, so the shorter ids must be put first.
	slices.SortStableFunc(list, func(a, b Entity) int {
		return cmp.Or(strings.Compare(a.Name(), b.Name()), len(a.Subject)-len(b.Subject))
	})
	return list
}

// Count returns the number of entities of one group under a parent.
func (s *State) Count(parent Entity, group iggy.Groups) int {
	count := 0
	for range s.items.Items(group, parent.childPrefix()) {
		count++
	}
	return count
}

// Find returns the entity with a name, or a [*NotFoundError].
// It returns a [*Refusal] if the state lacks the group.
func (s *State) Find(parent Entity, group iggy.Groups, name string) (Entity, error) {
	if err := s.need(group); err != nil {
		return Entity{}, err
	}
	var others []string
	for item := range s.items.Items(group, parent.childPrefix()) {
		e := s.entityOf(item)
		if e.Name() == name {
			return e, nil
		}
		others = append(others, e.Name())
	}
	return Entity{}, &NotFoundError{Noun: Noun(group), Name: name, At: s.At, Nearest: nearestNames(name, others)}
}

// need refuses a group that the feed cannot show, so that it is not taken for an empty one.
func (s *State) need(group iggy.Groups) error {
	if s.Groups.Has(group) {
		return nil
	}
	if s.Lost.Has(group) {
		return &Refusal{Reason: fmt.Sprintf("%s is inside a loss of the history of %s", s.At, group)}
	}
	return &Refusal{Reason: fmt.Sprintf("the feed does not carry %s at %s: add them to BRIDGE_GROUPS", group, s.At)}
}
