package judge

import (
	"fmt"
	"slices"
	"strings"

	"iggybridge/connector/iggy/iggytest"
)

// groupSet has one bit for each group.
type groupSet uint16

const (
	streams groupSet = 1 << iota
	topics
	partitions
	consumerGroups
	members
	users
	tokens
	sessions
	future // the groups of a newer server, which no marker can name

	known    = future - 1
	activity = members | sessions
	resource = (known | future) &^ activity
)

// groupNames is in the order of the bits.
var groupNames = []string{
	"streams", "topics", "partitions", "consumer_groups", "consumer_group_members", "users", "personal_access_tokens", "sessions",
}

func (s groupSet) has(other groupSet) bool { return other&^s == 0 }

func (s groupSet) String() string {
	var names []string
	for i, name := range slices.Concat(groupNames, []string{"future groups"}) {
		if s.has(1 << i) {
			names = append(names, name)
		}
	}
	return "[" + strings.Join(names, ", ") + "]"
}

func groupsNamed(names ...string) (groupSet, error) {
	var s groupSet
	for _, name := range names {
		i := slices.Index(groupNames, name)
		if i < 0 {
			return 0, fmt.Errorf("unknown group %q", name)
		}
		s |= 1 << i
	}
	return s, nil
}

// selectGroups reads a selection as the bridge does: none is all, a ring stands for its groups, and parents are added.
func selectGroups(names []string) (groupSet, error) {
	if len(names) == 0 {
		return known | future, nil
	}
	var s groupSet
	for _, name := range names {
		switch g, err := groupsNamed(name); {
		case name == "resource":
			s |= resource & known
		case name == "activity":
			s |= activity
		case err != nil:
			return 0, err
		default:
			s |= g
		}
	}
	for _, rule := range []struct{ children, parents groupSet }{
		{members, consumerGroups | partitions}, {consumerGroups | partitions, topics}, {topics, streams}, {tokens | sessions, users},
	} {
		if s&rule.children != 0 {
			s |= rule.parents
		}
	}
	return s, nil
}

func groupOfRecord(r *iggytest.Record) groupSet {
	for i := range groupNames {
		if r.In(groupNames[i : i+1]) {
			return 1 << i
		}
	}
	return future
}

// groupOfSubject returns no group for a subject that names no entity.
func groupOfSubject(subject string) groupSet {
	owner, _ := cutLast(subject)
	if strings.HasPrefix(subject, "streams/") && strings.HasSuffix(subject, "/partitions") {
		return partitions
	}
	switch _, collection := cutLast(owner); collection {
	case "streams":
		return streams
	case "topics":
		return topics
	case "consumer_groups":
		return consumerGroups
	case "members":
		return members
	case "users":
		return users
	case "tokens":
		return tokens
	case "sessions":
		return sessions
	}
	return 0
}

func cutLast(subject string) (before, last string) {
	i := strings.LastIndexByte(subject, '/')
	return subject[:max(i, 0)], subject[i+1:]
}

// prefixOf returns the first n segments of a subject.
func prefixOf(subject string, n int) string {
	segments := strings.SplitN(subject, "/", n+1)
	return strings.Join(segments[:min(n, len(segments))], "/")
}
