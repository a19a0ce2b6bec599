package history

import (
	"cmp"
	"context"
	"errors"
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
	logID string
	// loss is that of the Lost groups.
	loss Gap
	// isAsOfLastSign means that the moment is after the feed's last sign of life.
	isAsOfLastSign bool
	// unfinished are the groups that op Known goes on to change, in records that the feed does not hold yet.
	unfinished iggy.Groups
	clocks     clocks
}

// StateAt returns the state at a moment, or a [*Refusal] if one of the needed groups is inside a loss then.
func (f Feed) StateAt(ctx context.Context, at Moment, needed iggy.Groups) (*State, error) {
	pinned, err := f.pin(ctx)
	if err != nil {
		return nil, err
	}
	return f.stateAt(ctx, pinned, at, needed)
}

func (f Feed) stateAt(ctx context.Context, pinned pinnedFeed, at Moment, needed iggy.Groups) (*State, error) {
	part, err := pinned.readingAt(ctx, at)
	if err != nil {
		return nil, err
	}
	c := f.newCapture(&part)
	if err := f.replay(ctx, &part, c.replay, c.take); err != nil {
		return nil, err
	}
	return c.judge(needed)
}

// stateWithCensus is like stateAt, and in the same read takes a census from the week before the moment up to a later one.
func (f Feed) stateWithCensus(ctx context.Context, pinned pinnedFeed, at, upTo Moment, needed iggy.Groups) (*State, *census, error) {
	part, err := pinned.readingAt(ctx, at)
	if err != nil {
		return nil, nil, err
	}
	since := at.Time
	if since.IsZero() {
		since = part.horizon.base.Time
	}
	earlier, err := pinned.periodOf(ctx, weekBefore(window{since: since}))
	if err != nil {
		return nil, nil, err
	}
	whole := part
	whole.from = min(part.from, earlier.from)
	if upTo != at {
		later, err := pinned.readingAt(ctx, upTo)
		if err != nil {
			return nil, nil, err
		}
		whole.horizon = later.horizon
	}

	c, names := f.newCapture(&part), newCensus()
	err = f.replay(ctx, &whole, c.replay, func(e *feed.Stored) error {
		if err := c.take(e); err != nil {
			return err
		}
		part.horizon.pass(e, c.replay.cover)
		names.take(e, c.replay)
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	state, err := c.judge(needed)
	return state, names, err
}

// explainMissing adds to a [*NotFoundError] of a state when the name existed. Without a census it takes one.
func (f Feed) explainMissing(ctx context.Context, pinned pinnedFeed, s *State, names *census, err error) error {
	missing, isMissing := errors.AsType[*NotFoundError](err)
	if !isMissing {
		return err
	}
	if names == nil {
		at := s.time()
		var readErr error
		names, readErr = f.takeCensus(ctx, pinned, window{since: at, until: at})
		if readErr != nil {
			f.note("Whether that name existed earlier is not known: %v", readErr)
			return err
		}
	}
	missing.Earlier = names.lastEnd(missing.group, missing.Name, missing.stream, s.time())
	return err
}

// IsAsOfLastSign reports whether the feed ends before the moment, so that the state is that of Known.
func (s *State) IsAsOfLastSign() bool { return s.isAsOfLastSign }

// time returns that of the moment, as far as the feed goes.
func (s *State) time() time.Time {
	if s.At.Time.IsZero() || s.isAsOfLastSign {
		return s.Known.Time
	}
	return s.At.Time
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
	missing := &NotFoundError{Noun: Noun(group), Name: name, At: s.At, Nearest: nearestNames(name, others), group: group}
	if group == iggy.Topics {
		missing.stream = parent.identity()
	}
	return Entity{}, missing
}

// findPath returns a topic, its stream if no topic is named, or the server if no stream is.
func (s *State) findPath(streamName, topicName string) (Entity, error) {
	if streamName == "" {
		return Server, nil
	}
	stream, err := s.Find(Server, iggy.Streams, streamName)
	if err != nil || topicName == "" {
		return stream, err
	}
	return s.Find(stream, iggy.Topics, topicName)
}

// need refuses groups that the feed cannot show, so that they are not taken for empty ones.
func (s *State) need(groups iggy.Groups) error {
	if missing := groups & s.Lost; missing != 0 {
		return &Refusal{Reason: fmt.Sprintf("%s is inside a loss of the history of %s", s.At, groupList(missing))}
	}
	if missing := groups &^ s.Groups; missing != 0 {
		return refuseNotCarried(missing, "at "+s.At.String())
	}
	return nil
}
