package iggy

import (
	"fmt"
	"iter"
	"math/bits"
	"slices"
	"strings"
)

// Groups is a set of the groups into which Iggy sorts its records and items.
type Groups uint16

// The groups, parents before children.
const (
	Streams Groups = 1 << iota
	Topics
	Partitions
	ConsumerGroups
	ConsumerGroupMembers
	Users
	PersonalAccessTokens
	Sessions
	future // whatever a newer server adds
)

// Sets of groups. The server keeps Resource and Activity records in separate
// rings, and the activity ring usually runs out first.
const (
	Resource = Streams | Topics | Partitions | ConsumerGroups | Users | PersonalAccessTokens
	Activity = ConsumerGroupMembers | Sessions
	// Known holds every group that this version can name.
	Known = Resource | Activity
	// All also holds the groups that a newer server adds.
	All = Known | future
)

var groupNames = []string{
	"streams", "topics", "partitions", "consumer_groups", "consumer_group_members",
	"users", "personal_access_tokens", "sessions",
}

// GroupNamed returns the group with exactly this name, or the empty set.
func GroupNamed(name string) Groups {
	if i := slices.Index(groupNames, name); i >= 0 {
		return 1 << i
	}
	return 0
}

// GroupsNamed returns the groups with these names. It passes over those that this version does not know.
func GroupsNamed(names []string) (groups Groups) {
	for _, name := range names {
		groups |= GroupNamed(name)
	}
	return groups
}

// ParseGroups reads a comma list of group names, in which "resource",
// "activity" and "all" stand for their sets. It adds no parents.
func ParseGroups(list string) (Groups, error) {
	var set Groups
	for name := range strings.SplitSeq(list, ",") {
		name = strings.ToLower(strings.TrimSpace(name))
		if name == "" {
			continue
		}
		switch name {
		case "all":
			set |= All
		case "resource":
			set |= Resource
		case "activity":
			set |= Activity
		default:
			group := GroupNamed(name)
			if group == 0 {
				return 0, fmt.Errorf("%q is not a group: use %s, resource, activity or all", name, strings.Join(groupNames, ", "))
			}
			set |= group
		}
	}
	return set, nil
}

// Has reports whether g holds any of the groups in other.
func (g Groups) Has(other Groups) bool { return g&other != 0 }

// WithParents adds the groups whose deletes cascade into those of g.
func (g Groups) WithParents() Groups {
	if g.Has(ConsumerGroupMembers) {
		g |= ConsumerGroups | Partitions
	}
	if g.Has(ConsumerGroups | Partitions) {
		g |= Topics
	}
	if g.Has(Topics) {
		g |= Streams
	}
	if g.Has(PersonalAccessTokens | Sessions) {
		g |= Users
	}
	return g
}

// Each yields the known groups of g one by one, parents before children.
func (g Groups) Each() iter.Seq[Groups] {
	return func(yield func(Groups) bool) {
		for one := Streams; one < future; one <<= 1 {
			if g.Has(one) && !yield(one) {
				return
			}
		}
	}
}

// Names lists the known groups of g, parents before children. It is never nil.
func (g Groups) Names() []string {
	names := []string{}
	for one := range g.Each() {
		names = append(names, one.name())
	}
	return names
}

func (g Groups) name() string { return groupNames[bits.TrailingZeros16(uint16(g))] }

// String returns the form that [ParseGroups] reads.
func (g Groups) String() string {
	switch {
	case g == All:
		return "all"
	case bits.OnesCount16(uint16(g&Known)) == 1:
		return g.name()
	}
	return strings.Join(g.Names(), ",")
}

// MarshalText implements [encoding.TextMarshaler].
func (g Groups) MarshalText() ([]byte, error) { return []byte(g.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (g *Groups) UnmarshalText(text []byte) (err error) {
	*g, err = ParseGroups(string(text))
	return err
}
