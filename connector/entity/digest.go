package entity

import (
	"fmt"
	"slices"
	"strings"

	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
	"iggybridge/internal/base/quote"
)

const (
	// mostLines bounds what a digest lists of one snapshot.
	mostLines = 20
	// mostNames bounds the entities that one line names.
	mostNames = 1000
)

// A Digest words the selected changes of one feed event for people: in few
// lines, and silent about none. The zero value is ready.
type Digest struct {
	// own is the record's own event, if that is selected, and others holds the rest.
	own    *Event
	others []*Event
}

// Add takes the next selected event, which must be a change.
func (d *Digest) Add(e *Event) {
	c := e.Change
	line := *e
	line.Change = &Change{
		Group: c.Group, Action: c.Action, Cause: c.Cause, Op: c.Op, Exact: c.Exact,
		Kind: c.Kind, Actor: c.Actor, Names: c.Names, Summary: c.Summary, finding: c.finding,
	}
	if c.Cause == CauseRecord {
		d.own = &line
	} else {
		d.others = append(d.others, &line)
	}
}

// Lines returns an event for each line, with no items, and starts anew. A record
// or a rename gives one. What a snapshot shows is listed, up to 20 lines and then a count.
func (d *Digest) Lines() []*Event {
	own, others := d.own, withoutChildren(d.others)
	*d = Digest{}
	switch {
	case own != nil:
		return []*Event{withPredecessors(own, others)}
	case len(others) == 0:
		return nil
	}
	if cause := others[0].Change.Cause; cause == CauseSnapshot || cause == CauseInitial {
		return listed(others)
	}
	return []*Event{namingAll(others)}
}

// withoutChildren lets a parent that was created or deleted stand for the children that were too.
func withoutChildren(events []*Event) []*Event {
	type happening struct {
		subject string
		action  Action
	}
	happened := make(map[happening]bool, len(events))
	for _, e := range events {
		happened[happening{e.Subject, e.Change.Action}] = e.Change.Action != Updated
	}
	return slices.DeleteFunc(events, func(e *Event) bool {
		for levels := 1; levels <= 3; levels++ {
			parent := mirror.Ancestor(e.Subject, levels)
			if parent != e.Subject && happened[happening{parent, e.Change.Action}] {
				return true
			}
		}
		return false
	})
}

// withPredecessors adds what a record showed to be gone, of which its own summary says nothing.
func withPredecessors(own *Event, others []*Event) *Event {
	gone := slices.DeleteFunc(others, func(e *Event) bool { return e.Change.finding != replaced })
	if len(gone) > 0 {
		own.Change.Summary += "; " + namingAll(gone).Change.Summary
	}
	return own
}

// namingAll returns the first event, whose summary also names the others.
func namingAll(events []*Event) *Event {
	first, others := events[0], events[1:]
	if len(others) == 0 {
		return first
	}
	var names []string
	for _, e := range others {
		names = append(names, briefName(e))
	}
	first.Change.Summary += "; likewise " + enumerate(names, mostNames)
	return first
}

// briefName names an entity among others of the same stream or user.
func briefName(e *Event) string {
	names := e.Change.Names
	topic := "topic " + quote.Name(names.Topic)
	consumerGroup := "consumer group " + quote.Name(names.ConsumerGroup) + " of " + topic
	switch iggy.GroupNamed(e.Change.Group) {
	case iggy.Topics:
		return topic
	case iggy.Partitions:
		return "the partitions of " + topic
	case iggy.ConsumerGroups:
		return consumerGroup
	case iggy.ConsumerGroupMembers:
		return "member " + e.Subject[strings.LastIndex(e.Subject, "/")+1:] + " of " + consumerGroup
	case iggy.PersonalAccessTokens:
		return "token " + quote.Name(names.Token)
	}
	return e.Subject
}

// listed puts resources first, so that clients who came and went do not crowd them out.
func listed(events []*Event) []*Event {
	var resources, clients []*Event
	for _, e := range events {
		if iggy.Activity.Has(iggy.GroupNamed(e.Change.Group)) {
			clients = append(clients, e)
		} else {
			resources = append(resources, e)
		}
	}
	events = slices.Concat(resources, clients)
	if len(events) <= mostLines {
		return events
	}
	rest := events[mostLines].Change
	if rest.Cause == CauseInitial {
		rest.Summary = fmt.Sprintf("found %d more", len(events)-mostLines)
	} else {
		rest.Summary = fmt.Sprintf("a snapshot shows %d more that changed while history was lost: iggybridge log lists them", len(events)-mostLines)
	}
	return events[:mostLines+1]
}
