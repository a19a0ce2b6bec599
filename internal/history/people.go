package history

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/feed"
	"iggybridge/connector/iggy"
	"iggybridge/internal/base/quote"
	"iggybridge/internal/base/rawjson"
)

// people are the users who had a name in a window or the week before it.
type people struct {
	name   string
	chosen identities
	// holders lists, by subject, all the users that are known to have had an id.
	holders map[string][]identity

	// actor is who made the op that is being folded, if that is certain.
	actor   identity
	actorOp uint64
}

// people returns a [*NotFoundError] if there are none.
func (c *census) people(name string, w window) (*people, error) {
	chosen, err := c.find(lookup{group: iggy.Users, name: name, during: weekBefore(w)})
	if err != nil {
		return nil, err
	}
	p := &people{name: name, chosen: chosen, holders: map[string][]identity{}}
	for _, t := range c.tenures {
		if t.group == iggy.Users {
			p.holders[t.subject] = append(p.holders[t.subject], t.identity)
		}
	}
	return p, nil
}

// notePeople says whom a name was taken for, unless that is plain.
func (f Feed) notePeople(c *census, p *people) {
	var order []identity
	names := map[identity][]string{}
	for _, t := range c.tenures {
		if !p.chosen[t.identity] {
			continue
		}
		if names[t.identity] == nil {
			order = append(order, t.identity)
		}
		names[t.identity] = append(names[t.identity], quote.Name(t.name))
	}
	var users []string
	for _, id := range order {
		named := strings.Join(slices.Compact(names[id]), ", then ")
		users = append(users, fmt.Sprintf("user %s (%s)", strings.TrimPrefix(id.subject, "users/"), named))
	}
	if len(order) > 1 || len(names[order[0]]) > 1 {
		f.note("%s stands for %s.", quote.Name(p.name), strings.Join(users, " and "))
	}
}

// seeActor is given each change before the replay, since an op may delete its own actor.
func (p *people) seeActor(e *feed.Stored, r *replay) {
	subject := "users/" + string(rawjson.Get(e.Data, "actor_user_id"))
	user := r.fold.State().Get(iggy.Users, subject)
	op := e.Op()
	switch {
	case user != nil && r.cover.exact.Has(iggy.Users) && r.followsOn(e):
		p.actor = identityOf(iggy.Users, subject, user)
	case op != p.actorOp || subject != p.actor.subject:
		p.actor = p.lastHolder(subject, e.Time)
	}
	p.actorOp = op
}

// lastHolder goes by when the users of an id were created, which holds inside a loss too.
func (p *people) lastHolder(subject string, by time.Time) (holder identity) {
	var latest int64
	for _, id := range p.holders[subject] {
		created, _ := strconv.ParseInt(id.created, 10, 64) // what is no number is never the latest
		if created > latest && created <= by.UnixMicro() {
			holder, latest = id, created
		}
	}
	return holder
}

// concern reports whether one of the people made a change, or it is about one of them.
func (p *people) concern(c *entity.Change) bool {
	if c.Actor != nil && p.chosen[p.actor] {
		return true
	}
	group := iggy.GroupNamed(c.Group)
	if !group.Has(iggy.Users | iggy.PersonalAccessTokens | iggy.Sessions) {
		return false
	}
	// A record says whose it is, while after a loss the known item may be that of an earlier user with the id.
	about := c.Record
	if about == nil {
		about = c.After
	}
	if about == nil {
		about = c.Before
	}
	return p.chosen[identityOf(iggy.Users, "", about)]
}

// welcome adds a user who takes the name while the log is being followed.
func (p *people) welcome(c *entity.Change) {
	if c.Group == iggy.Users.String() && c.Names.User == p.name && c.After != nil {
		user := identityOf(iggy.Users, "", c.After)
		if !p.chosen[user] {
			p.chosen[user] = true
			p.holders[user.subject] = append(p.holders[user.subject], user)
		}
	}
}
