package entity

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"time"

	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
)

// An output takes the events of one feed event, or of one listing.
type output struct {
	emit func(*Event) error // nil while nobody listens
	err  error
	time time.Time
	// origin begins each id.
	origin string
	// epoch and seq are the feed event's.
	epoch string
	seq   uint64
}

func (o *output) finish() error {
	o.emit = nil
	return o.err
}

// idFor returns an id that does not depend on the scope, so that two routes
// never give one id to different events, and which shows no count of others' entities.
func (o *output) idFor(what string) string {
	sum := sha256.Sum256([]byte(what))
	return o.origin + "-" + hex.EncodeToString(sum[:10])
}

func (f *Fold) emit(e *Event) {
	if f.out.emit == nil {
		return
	}
	e.Time, e.LogID = f.out.time, f.logID
	f.out.err = f.out.emit(e)
	if f.out.err != nil {
		f.out.emit = nil
	}
}

func (f *Fold) emitGap(gap *Gap) {
	// A record can reveal a loss each time that the feed holds it, so its place counts.
	what := gap.Summary + f.out.epoch + strconv.FormatUint(f.out.seq, 10)
	if gap.Resync {
		what += "resync"
	}
	f.emit(&Event{ID: f.out.idFor(what), Gap: gap})
}

func (f *Fold) emitSynced() {
	f.emit(&Event{ID: f.out.origin + "-synced", Synced: &Synced{LogID: f.logID, Op: f.op}})
}

// wants reports whether somebody listens for a group.
func (f *Fold) wants(group iggy.Groups) bool {
	return f.out.emit != nil && f.scope.Carried().Has(group)
}

// tellOf emits what happened to an entity whose parents are in the fold's state, if that is wanted.
func (f *Fold) tellOf(id string, c Change, to mirror.Change) {
	if f.wants(to.Group) {
		f.emitChange(id, c, to, f.state)
	}
}

// emitChange completes c from what happened to an entity. What was deleted or
// revoked gets its names from the earlier state. Without an id, it makes one.
func (f *Fold) emitChange(id string, c Change, to mirror.Change, earlier *mirror.State) {
	c.Group, c.Op, c.Exact = to.Group.String(), f.op, f.known.exact.Has(to.Group)
	c.Before, c.After = to.Before, to.After
	own, parents := to.After, f.state
	switch {
	case to.Before != nil && to.After != nil:
		c.Action, c.Changes = Updated, appendDifferences(nil, "", to.Before, to.After)
	case to.After != nil:
		c.Action = Created
	case to.Before != nil:
		c.Action, own, parents = Deleted, to.Before, earlier
	case deletes(c.Kind): // after a loss, a record can be about an entity that is not known
		c.Action, own = Deleted, c.Record
	default:
		c.Action, own = Updated, c.Record
	}
	c.Names = f.names(parents, to.Group, to.Subject, own)
	if to.Group == iggy.Users {
		f.compareGrants(&c, own, earlier)
	}
	c.Summary = telling{Change: &c, group: to.Group, subject: to.Subject, own: own, fold: f}.summary()
	if id == "" {
		id = f.out.idFor(string(c.Cause) + string(c.Action) + to.Subject)
	}
	f.emit(&Event{ID: id, Subject: to.Subject, Change: &c})
}

// compareGrants takes what a user has now from own, so that a grant to one who is not known still shows.
func (f *Fold) compareGrants(c *Change, own []byte, earlier *mirror.State) {
	had := grantsOf(c.Before)
	var has []Grant
	if c.Action != Deleted {
		has = grantsOf(own)
	}
	c.Granted = f.withNames(grantsOnlyIn(has, had), f.state)
	c.Revoked = f.withNames(grantsOnlyIn(had, has), earlier)
}

func (f *Fold) withNames(grants []Grant, state *mirror.State) []Grant {
	for i := range grants {
		g := &grants[i]
		g.Stream = nameOf(f.itemBeforeOp(state, iggy.Streams, mirror.Ancestor(g.subject(), 1)))
		g.Topic = nameOf(f.itemBeforeOp(state, iggy.Topics, mirror.Ancestor(g.subject(), 2)))
	}
	return grants
}
