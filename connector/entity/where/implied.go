package where

import (
	"slices"

	"iggybridge/connector/entity"
	"iggybridge/connector/iggy"
)

// implied narrows the fields of an event, once a field that decides them is known.
type implied struct {
	// texts has all the values that a field can still have.
	texts map[string][]string
	// emptyLists are the lists that have no element.
	emptyLists []string
}

// A decidingField is one whose value narrows others.
type decidingField struct {
	name    string
	implies func(value string) implied
	// explanation completes "it can never match, since".
	explanation string
}

var decidingFields = []decidingField{
	{"group", impliedByGroup, "no one group has all of that: an event has only its own names and its parents', a kind that can reach it, " +
		`and grants if it is a user's. Join alternatives with ||, and find a grant on a stream with granted.exists(g, has(g.stream) && g.stream == "orders")`},
	{"cause", impliedByCause, "what comes from a snapshot or from the initial state has no kind and no actor: drop that condition, or join it with ||"},
	{"action", impliedByAction, "only an update has changes, a delete grants nothing, and a creation revokes nothing: drop that condition, or join it with ||"},
}

var onlyBlank = []string{""}

// groupsWithName has the groups in whose events each of the names can be set.
var groupsWithName = map[string]iggy.Groups{
	"names.stream":         iggy.Streams | iggy.Topics | iggy.Partitions | iggy.ConsumerGroups | iggy.ConsumerGroupMembers,
	"names.topic":          iggy.Topics | iggy.Partitions | iggy.ConsumerGroups | iggy.ConsumerGroupMembers,
	"names.consumer_group": iggy.ConsumerGroups | iggy.ConsumerGroupMembers,
	"names.user":           iggy.Users | iggy.PersonalAccessTokens | iggy.Sessions,
	"names.token":          iggy.PersonalAccessTokens,
}

func impliedByGroup(name string) implied {
	group, _ := iggy.ParseGroups(name) // it is one of the known names
	narrowed := implied{texts: map[string][]string{"kind": kindsThatReach(group)}}
	for field, groups := range groupsWithName {
		if !groups.Has(group) {
			narrowed.texts[field] = onlyBlank
		}
	}
	if group != iggy.Users {
		narrowed.emptyLists = []string{"granted", "revoked"}
	}
	return narrowed
}

func kindsThatReach(group iggy.Groups) []string {
	kinds := slices.Clone(onlyBlank)
	for owner := range iggy.Known.Each() {
		for _, kind := range owner.Kinds() {
			if shownBy(owner, kind).Has(group) {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}

func impliedByCause(cause string) implied {
	switch entity.Cause(cause) {
	case entity.CauseSnapshot, entity.CauseInitial:
		return implied{texts: map[string][]string{"kind": onlyBlank, "actor.username": onlyBlank}}
	default:
		return implied{}
	}
}

func impliedByAction(action string) implied {
	switch entity.Action(action) {
	case entity.Created:
		return implied{emptyLists: []string{"changes", "revoked"}}
	case entity.Deleted:
		return implied{emptyLists: []string{"changes", "granted"}}
	default:
		return implied{}
	}
}
