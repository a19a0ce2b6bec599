package entity

import (
	"cmp"
	"strconv"

	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
	"iggybridge/internal/base/rawjson"
)

func text(object []byte, field string) string { return rawjson.Text(rawjson.Get(object, field)) }
func nameOf(item []byte) string               { return text(item, "name") }

// ownName returns the name in an item or a record of any group, if it has one.
func ownName(item []byte) string { return cmp.Or(text(item, "username"), nameOf(item)) }

func parseID(digits []byte) (uint32, bool) {
	id, err := strconv.ParseUint(string(digits), 10, 32)
	return uint32(id), err == nil
}

// departed holds the items of deleted entities that later records still refer to.
type departed struct {
	// users lasts until the next snapshot, since sessions outlive their user.
	users map[string][]byte
	// byOp has what one op deleted. Its further records withdraw the grants on a
	// stream or topic, and may have as their actor a user who is gone.
	byOp map[string][]byte
	op   uint64
}

func (d *departed) note(op uint64, changes []mirror.Change) {
	if op != d.op {
		d.op, d.byOp = op, nil
	}
	for _, c := range changes {
		if c.After != nil || !renamable.Has(c.Group) {
			continue
		}
		d.byOp = with(d.byOp, c.Subject, c.Before)
		if c.Group == iggy.Users {
			d.users = with(d.users, c.Subject, c.Before)
		}
	}
}

func with(items map[string][]byte, subject string, item []byte) map[string][]byte {
	if items == nil {
		items = map[string][]byte{}
	}
	items[subject] = item
	return items
}

// itemBeforeOp returns an entity of state, or one that the running op has deleted.
func (f *Fold) itemBeforeOp(state *mirror.State, group iggy.Groups, subject string) []byte {
	if item := state.Get(group, subject); item != nil || f.departed.op != f.op {
		return item
	}
	return f.departed.byOp[subject]
}

// NamesOf returns the names of an entity of state, and of its parents.
func NamesOf(state *mirror.State, item iggy.Item) Names {
	return new(Fold).names(state, item.Group, item.Subject, item.Raw)
}

// names takes the entity's own name from own, which is its item or a record about it, and its parents' from state.
func (f *Fold) names(state *mirror.State, group iggy.Groups, subject string, own []byte) Names {
	nameAt := func(g iggy.Groups, levels int) string {
		switch {
		case g == group:
			return nameOf(own)
		case group.WithParents().Has(g):
			return nameOf(state.Get(g, mirror.Ancestor(subject, levels)))
		}
		return ""
	}
	switch group {
	case iggy.Users:
		return Names{User: text(own, "username")}
	case iggy.PersonalAccessTokens:
		return Names{User: f.ownerName(state, own), Token: nameOf(own)}
	case iggy.Sessions:
		return Names{User: f.ownerName(state, own)}
	}
	return Names{Stream: nameAt(iggy.Streams, 1), Topic: nameAt(iggy.Topics, 2), ConsumerGroup: nameAt(iggy.ConsumerGroups, 3)}
}

func ownerOf(tokenOrSession []byte) string {
	return "users/" + string(rawjson.Get(tokenOrSession, "user_id"))
}

// ownerName names the user of a token or a session.
func (f *Fold) ownerName(state *mirror.State, owned []byte) string {
	subject := ownerOf(owned)
	isOwner := func(user []byte) bool { return user != nil && !mirror.Contradicts(iggy.Users, user, owned) }
	if user := state.Get(iggy.Users, subject); isOwner(user) {
		return cmp.Or(f.known.confirmed[subject], text(user, "username"))
	}
	if user := f.departed.users[subject]; isOwner(user) {
		return text(user, "username")
	}
	return ""
}

// actorOf returns the actor of a record that has yet to be applied.
func (f *Fold) actorOf(r iggy.Record) *Actor {
	digits := rawjson.Get(r.Raw, "actor_user_id")
	id, ok := parseID(digits)
	if !ok {
		return nil
	}
	subject := "users/" + string(digits)
	lastKnown := text(f.itemBeforeOp(f.state, iggy.Users, subject), "username")
	confirmed := f.known.confirmed[subject]
	// Only an update may show another name than its user had before it.
	recordNamesActor := r.Subject == subject && r.Kind != "user_updated" && r.Kind != "user_created"
	switch {
	case recordNamesActor:
		return &Actor{UserID: id, Username: text(r.Raw, "username")}
	case !f.known.carried.Has(iggy.Users):
		return &Actor{UserID: id}
	case f.known.exact.Has(iggy.Users):
		return &Actor{UserID: id, Username: lastKnown}
	case confirmed != "":
		return &Actor{UserID: id, Username: confirmed}
	}
	return &Actor{UserID: id, unsure: true, lastKnown: lastKnown}
}
