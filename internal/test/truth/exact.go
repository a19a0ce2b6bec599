package truth

import (
	"bytes"
	"maps"
	"slices"
)

// checkExact compares an event that calls itself exact with the server.
func (j *judge) checkExact() {
	switch {
	case j.at.record != nil:
		j.checkItems()
		j.checkNames()
		j.checkGrantNames()
		j.checkRemoved()
	case j.event.Data.After != nil:
		j.checkListed()
	}
}

// checkListed is for what a snapshot shows. Its before is the last that was known, which the consumer checks.
func (j *judge) checkListed() {
	d := &j.event.Data
	subject := j.event.Subject
	if actual := j.at.after[subject]; !equal(d.After, actual) {
		j.fail(exactIsTrue, "the snapshot's op has %s", actual)
	}
	if names := j.at.after.namesOf(subject); !maps.Equal(d.Names, names) {
		j.fail(exactIsTrue, "the true names are %q", names)
	}
}

func (j *judge) checkItems() {
	d := &j.event.Data
	subject := j.event.Subject
	before, after := j.at.before[subject], j.at.after[subject]
	if d.Cause == "record" && (subject != j.at.record.Subject || !bytes.Equal(d.Record, j.at.record.Raw)) {
		j.fail(exactIsTrue, "the record is %s", j.at.record.Raw)
	}

	// A scope's edge makes an entity come or go that the server keeps.
	begins := d.Cause == "scope" || !sameEntity(before, after)
	var isTrue bool
	switch {
	case d.Group == members && j.at.sharesItsOp(): // its partitions may move several times in the op
		isTrue = sameEntity(d.Before, before)
	case d.Action == "created":
		isTrue = begins && d.Before == nil && after != nil && equal(d.After, after)
	case d.Action == "deleted":
		isTrue = begins && d.After == nil && before != nil && equal(d.Before, before)
	default:
		isTrue = equal(d.Before, before) && equal(d.After, after)
	}
	if !isTrue {
		j.fail(exactIsTrue, "the op turned %s into %s", before, after)
	}
}

func (j *judge) checkNames() {
	d := &j.event.Data
	subject := j.event.Subject
	before, after := j.at.before.namesOf(subject), j.at.after.namesOf(subject)
	names := after
	if d.Action == "deleted" {
		names = before
	}
	if maps.Equal(d.Names, names) {
		return
	}
	// An earlier record of the op may have renamed a parent.
	if j.at.record.Ordinal > 0 {
		maps.Copy(before, after)
		if maps.Equal(d.Names, before) {
			return
		}
	}
	j.fail(exactIsTrue, "the true names are %q", names)
}

// checkGrantNames demands the names of what the same op deleted too.
func (j *judge) checkGrantNames() {
	nameIn := func(group, subject string) string {
		switch {
		case !j.tape.carries(group) || subject == "" || groupOf(subject) != group:
			return ""
		case j.at.after[subject] != nil:
			return nameOf(j.at.after[subject])
		default:
			return nameOf(j.at.before[subject])
		}
	}
	for _, g := range slices.Concat(j.event.Data.Granted, j.event.Data.Revoked) {
		stream, topic := nameIn(streams, streamOf(g.subject())), nameIn(topics, g.subject())
		if g.Stream != stream || g.Topic != topic {
			j.fail(exactIsTrue, "%s on %s names stream %q and topic %q, want %q and %q", g.Permission, g.subject(), g.Stream, g.Topic, stream, topic)
			return
		}
	}
}

func (j *judge) checkRemoved() {
	d := &j.event.Data
	if d.Cause != "record" || d.Action != "deleted" {
		return
	}
	children := j.at.before.childrenOf(j.event.Subject)
	for _, group := range AllGroups() {
		count, counted := d.Removed[group]
		mustCount := j.scope.hasGroup(group) && !j.mayDoubt(group)
		switch {
		case counted && !j.tape.carries(group):
			j.fail(groupIsCarried, "removed counts %s", group)
		case (counted || mustCount) && count != children[group]:
			j.fail(exactIsTrue, "%d of %s went with it", children[group], group)
		}
	}
}
