package iggytest

import (
	"slices"
	"strconv"
)

// group is Iggy's code for a group of records. The codes are also the order of the current state.
type group uint8

const (
	futureGroup group = iota // any group that Iggy 0.10 does not have
	streams
	topics
	partitions
	consumerGroups
	members
	users
	tokens
	sessions
	groupCount
)

var groupNames = [groupCount]string{
	streams:        "streams",
	topics:         "topics",
	partitions:     "partitions",
	consumerGroups: "consumer_groups",
	members:        "consumer_group_members",
	users:          "users",
	tokens:         "personal_access_tokens",
	sessions:       "sessions",
}

var groupParents = [groupCount][]group{
	topics:         {streams},
	partitions:     {streams, topics},
	consumerGroups: {streams, topics},
	members:        {streams, topics, partitions, consumerGroups},
	tokens:         {users},
	sessions:       {users},
}

func groupNamed(name string) group {
	return group(max(slices.Index(groupNames[:], name), 0))
}

// groupOfRecord also reads the digits that stand for the group of a record that the server cannot name.
func groupOfRecord(name string) group {
	if code, err := strconv.ParseUint(name, 10, 8); err == nil && group(code) < groupCount {
		return group(code)
	}
	return groupNamed(name)
}

type ring int

const (
	resourceRing ring = iota
	activityRing
	ringCount
)

func (g group) ring() ring {
	if g == members || g == sessions {
		return activityRing
	}
	return resourceRing
}

// selection is a set of groups, one bit for each.
type selection uint16

const everyGroup selection = 1<<groupCount - 1

func (s selection) has(g group) bool { return s&(1<<g) != 0 }

// mask is the selection as a page token holds it.
func (s selection) mask() uint8 { return uint8(s >> 1) }

func (s selection) reads(r ring) bool {
	for g := range groupCount {
		if s.has(g) && g.ring() == r {
			return true
		}
	}
	return false
}

func (s selection) lacksParent() bool {
	for g, parents := range groupParents {
		if s.has(group(g)) && slices.ContainsFunc(parents, func(p group) bool { return !s.has(p) }) {
			return true
		}
	}
	return false
}
