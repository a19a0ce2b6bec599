package entity

import (
	"cmp"
	"slices"
	"strings"

	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
)

// inStreams holds streams and what they hold.
const inStreams = iggy.Streams | iggy.Topics | iggy.Partitions | iggy.ConsumerGroups | iggy.ConsumerGroupMembers

// A Scope selects the entities of which a fold tells. The zero value selects all.
type Scope struct {
	// Streams, if not empty, selects only the streams with these names and what
	// they hold: no users, tokens or sessions. In a name, * stands for any text.
	Streams []string
	// Groups, if not empty, selects only these groups. Parents are not added.
	Groups iggy.Groups
}

// ParseStreams reads a comma list for [Scope.Streams]. Lists that differ only
// in their order or spacing give the same result.
func ParseStreams(list string) []string {
	var patterns []string
	for pattern := range strings.SplitSeq(list, ",") {
		pattern = strings.TrimSpace(pattern)
		if pattern != "" {
			patterns = append(patterns, pattern)
		}
	}
	slices.Sort(patterns)
	return slices.Compact(patterns)
}

// Carried returns the groups of which s can select an entity.
func (s Scope) Carried() iggy.Groups {
	groups := cmp.Or(s.Groups, iggy.Known) & iggy.Known
	if s.byName() {
		groups &= inStreams
	}
	return groups
}

func (s Scope) byName() bool { return len(s.Streams) > 0 }

// HasStream reports whether s selects the stream of this name.
func (s Scope) HasStream(name string) bool {
	return !s.byName() || slices.ContainsFunc(s.Streams, func(pattern string) bool { return matches(pattern, name) })
}

// showsStreamOf reports whether [Scope.Streams] lets an entity through. One whose stream is not known might be anybody's.
func (s Scope) showsStreamOf(state *mirror.State, subject string) bool {
	if !s.byName() {
		return true
	}
	stream := state.Get(iggy.Streams, mirror.Ancestor(subject, 1))
	return stream != nil && s.HasStream(nameOf(stream))
}

// shownOf returns the part of a state that [Scope.Streams] lets through.
func (s Scope) shownOf(state *mirror.State) *mirror.State {
	if !s.byName() {
		return state
	}
	shown := mirror.New(iggy.Known)
	for item := range state.Items(inStreams, "") {
		if s.showsStreamOf(state, item.Subject) {
			shown.Set(item.Group, item.Subject, item.Raw)
		}
	}
	return shown
}

func matches(pattern, name string) bool {
	first, pattern, starred := strings.Cut(pattern, "*")
	name, ok := strings.CutPrefix(name, first)
	if !starred {
		return ok && name == ""
	}
	for ok {
		part, rest, more := strings.Cut(pattern, "*")
		if !more {
			return strings.HasSuffix(name, part)
		}
		_, name, ok = strings.Cut(name, part)
		pattern = rest
	}
	return false
}
