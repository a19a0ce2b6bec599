package entity

import (
	"slices"

	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
)

// alwaysLogsDeletes holds the groups in which no entity takes another's place without a record of that one's delete.
const alwaysLogsDeletes = iggy.Resource &^ iggy.PersonalAccessTokens

// A predecessor is an entity of the state whose id now names another.
type predecessor struct {
	group   iggy.Groups
	subject string
}

// parents lists the entities that the records of their children identify, outermost first.
var parents = []struct {
	group  iggy.Groups
	levels int
	field  string
}{
	{iggy.Streams, 1, "stream_created_op"},
	{iggy.Topics, 2, "topic_created_op"},
	{iggy.Users, 1, "user_created_at"},
}

// predecessorOf returns the outermost entity that a record shows to be gone.
func (f *Fold) predecessorOf(r iggy.Record) (_ predecessor, found bool) {
	group := groupOf(r)
	isActivity := iggy.Activity.Has(iggy.GroupNamed(r.Group))
	for _, parent := range parents {
		// A client may outlive what it had joined, and a session its user.
		mayOutlive := isActivity && f.known.exact.Has(parent.group) || group == iggy.Sessions
		if mayOutlive || !group.WithParents().Has(parent.group) {
			continue
		}
		subject := mirror.Ancestor(r.Subject, parent.levels)
		if mirror.Differs(parent.field, f.anyItemOf(parent.group, subject), r.Raw) {
			return predecessor{parent.group, subject}, true
		}
	}
	held := f.state.Get(group, r.Subject)
	if held == nil || r.Kind == handover {
		return predecessor{}, false
	}
	// Nothing in a token's item tells it from an earlier one of the same name.
	replaces := r.Kind == "personal_access_token_created" || mirror.Contradicts(group, held, r.Raw)
	return predecessor{group, r.Subject}, replaces
}

// anyItemOf returns an entity's item or, since a loss can leave children without their parent, one of theirs.
func (f *Fold) anyItemOf(group iggy.Groups, subject string) []byte {
	if item := f.state.Get(group, subject); item != nil || f.known.exact.Has(group) {
		return item
	}
	for orphan := range f.state.Items(iggy.Known, subject+"/") {
		return orphan.Raw
	}
	return nil
}

// evict deletes a predecessor and all that it holds. Nobody is named: the record shows only that it is gone.
func (f *Fold) evict(p predecessor, kind string) {
	shown := f.scope.showsStreamOf(f.state, p.subject)
	for _, gone := range removals(f.subtree(p.group, p.subject)) {
		if shown {
			f.tellOf("", Change{Cause: CauseCascade, Kind: kind, finding: replaced}, gone)
		}
		f.set(gone)
	}
}

// subtree lists an entity and all that it holds, parents first.
func (f *Fold) subtree(group iggy.Groups, subject string) (items []iggy.Item) {
	if raw := f.state.Get(group, subject); raw != nil {
		items = append(items, iggy.Item{Group: group, Subject: subject, Raw: raw})
	}
	return slices.AppendSeq(items, f.state.Items(iggy.Known, subject+"/"))
}

// removals returns the deletes of items that are listed parents first, children first.
func removals(items []iggy.Item) []mirror.Change {
	changes := make([]mirror.Change, 0, len(items))
	for _, item := range slices.Backward(items) {
		changes = append(changes, mirror.Change{Group: item.Group, Subject: item.Subject, Before: item.Raw})
	}
	return changes
}
