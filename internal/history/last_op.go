package history

import (
	"strings"

	"iggybridge/connector/feed"
	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
	"iggybridge/internal/base/rawjson"
)

// A lastOp is the newest op of a fold, until a heartbeat or a snapshot shows that it is whole.
// One op can give several records, and a loss can take the later ones. The zero value is whole.
type lastOp struct {
	Point
	// movesClients means that sessions may be closed next, or partitions handed over.
	movesClients bool
	// deleted is the subject of a stream or topic, whose grants are withdrawn next.
	deleted string
	// deactivated is the subject of a user, whose tokens are deleted next.
	deactivated string
	// state is that after its last record, if deleted or deactivated is set.
	state *mirror.State
}

// add takes a change that has been folded into state.
func (o *lastOp) add(e *feed.Stored, op Point, state *mirror.State) {
	if op.Op != o.Op {
		*o = lastOp{Point: op}
	}
	switch kind := e.Type[strings.LastIndexByte(e.Type, '.')+1:]; kind {
	case "stream_deleted", "topic_deleted":
		o.deleted = e.Subject
	case "user_updated":
		o.movesClients = true
		if rawjson.Text(rawjson.Get(e.Data, "status")) != "active" {
			o.deactivated = e.Subject
		}
	case "user_deleted", "session_closed", "partitions_changed",
		"consumer_group_member_joined", "consumer_group_member_left", "consumer_group_partition_handed_over":
		o.movesClients = true
	}
	if o.deleted != "" || o.deactivated != "" {
		o.state = state.Clone()
	}
}

// unfinished returns the groups that further records of the op may change.
func (o *lastOp) unfinished() iggy.Groups {
	var groups iggy.Groups
	if o.movesClients {
		groups |= iggy.Activity
	}
	if o.deleted != "" && anyGrantOn(o.state, o.deleted) {
		groups |= iggy.Users
	}
	if o.deactivated != "" && anyTokenOf(o.state, o.deactivated) {
		groups |= iggy.PersonalAccessTokens
	}
	return groups
}

func anyGrantOn(state *mirror.State, subject string) bool {
	path := strings.Split(subject, "/") // permissions nest as subjects do
	for user := range state.Items(iggy.Users, "") {
		flags := rawjson.Get(user.Raw, "permissions")
		for _, name := range path {
			flags = rawjson.Get(flags, name)
		}
		if rawjson.IsObject(flags) {
			return true
		}
	}
	return false
}

func anyTokenOf(state *mirror.State, user string) bool {
	for range state.Items(iggy.PersonalAccessTokens, user+"/") {
		return true
	}
	return false
}
