package history

import (
	"context"
	"slices"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/iggy"
)

// A FormerName is one that a stream, a topic or a user has given up.
type FormerName struct {
	Noun, Name string
	// Ending says how and when, in the words of a [NotFoundError].
	Ending string
	// Names find the entity at the time Last, which is zero if the feed can show none.
	Names entity.Names
	Last  time.Time
}

// FormerNames lists the matching names that were given up in the week before a state, the latest first.
func (f Feed) FormerNames(ctx context.Context, s *State, matches func(name string) bool) (list []FormerName, err error) {
	pinned, err := f.pin(ctx)
	if err != nil {
		return nil, err
	}
	at := s.time()
	names, err := f.takeCensus(ctx, pinned, window{since: at, until: at})
	if err != nil {
		return nil, err
	}
	streams := map[identity][]*tenure{}
	for _, t := range names.tenures {
		if t.group == iggy.Streams {
			streams[t.identity] = append(streams[t.identity], t)
		}
	}
	for _, t := range slices.Backward(names.tenures) {
		hasEnded := t.ended.exists() && !t.ended.Time.After(at)
		if hasEnded && matches(t.name) {
			list = append(list, t.formerName(streams[t.stream]))
		}
	}
	return list, nil
}

// formerName is given the tenures of a topic's stream.
func (t *tenure) formerName(ofStream []*tenure) FormerName {
	former := FormerName{Noun: Noun(t.group), Name: t.name, Ending: t.describeEnd(), Last: t.lastKnown.Time}
	if t.ending != "" {
		former.Last = t.ended.Time.Add(-time.Microsecond)
	}
	switch t.group {
	case iggy.Users:
		former.Names.User = t.name
	case iggy.Streams:
		former.Names.Stream = t.name
	default:
		former.Names.Topic = t.name
		for _, stream := range ofStream {
			if former.Names.Stream == "" || stream.from.Before(former.Last) {
				former.Names.Stream = stream.name
			}
		}
	}
	return former
}
