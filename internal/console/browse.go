package console

import (
	"context"
	"time"

	"iggybridge/connector/iggy"
	"iggybridge/internal/history"
)

// A browsePage shows the server, or one entity, at a moment. The entity is named
// by the keys stream, topic and consumer_group, or by user.
type browsePage struct {
	// Rest is the query without the moment.
	Rest string
	// Shortcuts lead to the same entity at other moments.
	Shortcuts []link
	At        history.Moment
	Known     history.Point

	// Trail leads from the server down to the entity.
	Trail      []link
	Noun, Name string
	Facts      []fact
	Tables     []table[[]link]
	Access     *table[accessRow]
	// Timeline is the address of the entity's changes.
	Timeline string
	// ActorTimeline is the address of the changes that a user made.
	ActorTimeline string
}

type fact struct{ Label, Value string }

type accessRow struct {
	history.Rights
	To string
}

func (c *console) browse(ctx context.Context, here address) (*browsePage, error) {
	now := time.Now().UTC()
	page := &browsePage{
		Rest:      here.without("at", "op").encodedQuery(),
		Shortcuts: momentShortcuts(here, now.Truncate(time.Second)),
	}
	words := history.Words{At: here.Get("at"), Op: here.Get("op")}
	var err error
	page.At, err = words.Moment(now)
	if err != nil {
		return page, err
	}
	if !page.At.Time.IsZero() {
		here = here.withTime("at", page.At.Time) // a link with "2h" in it would move on with the clock
	}

	err = c.query(ctx, c.folds, func(ctx context.Context, f history.Feed) error {
		state, err := f.StateAt(ctx, page.At, iggy.Resource)
		if err != nil {
			return err
		}
		page.Known = state.Known
		server := address{page: here.page}.with("at", here.Get("at")).with("op", here.Get("op"))
		return filler{page: page, state: state, here: here, server: server}.fill()
	})
	return page, err
}

func momentShortcuts(here address, now time.Time) []link {
	const day = 24 * time.Hour
	present := here.without("at", "op")
	links := []link{{Text: "Now", To: present.String(), Current: present.String() == here.String()}}
	for _, back := range []time.Duration{time.Hour, day, 7 * day} {
		to := present.withTime("at", now.Add(-back))
		links = append(links, link{Text: span(back) + " ago", To: to.String()})
	}
	return links
}

// A filler fills in a browsePage from a state.
type filler struct {
	page  *browsePage
	state *history.State
	here  address
	// server is the address of the whole server at the same moment.
	server address
}

func (f filler) fill() error {
	e, created, err := f.followTrail()
	if err != nil {
		return err
	}
	if e.IsServer() {
		f.fillServer()
		return nil
	}

	f.page.Noun = history.Noun(e.Group)
	f.page.Name = visible(e.Name())
	f.page.Timeline = f.timelineSince(created).with("subject", e.Subject).String()
	f.addFact("Subject", e.Subject)
	if e.Group != iggy.ConsumerGroups { // Iggy does not say when those were created
		f.addFact("Created", longTime(created))
	}
	switch e.Group {
	case iggy.Streams:
		f.fillStream(e)
	case iggy.Topics:
		f.fillTopic(e)
	case iggy.ConsumerGroups:
		f.fillConsumerGroup(e)
	case iggy.Users:
		f.fillUser(e)
		f.page.ActorTimeline = f.timelineSince(created).with("actor", e.Name()).String()
	}
	f.addOptions(e)
	return f.addAccess(e)
}

// followTrail goes down from the server to the entity that the address names, and fills in the Trail.
// It also returns when the entity was created or, if that is not known, when its parent was.
func (f filler) followTrail() (e history.Entity, created time.Time, err error) {
	levels := []iggy.Groups{iggy.Streams, iggy.Topics, iggy.ConsumerGroups}
	if f.here.Get("user") != "" {
		levels = []iggy.Groups{iggy.Users}
	}
	e = history.Server
	trail := []link{{Text: "Server", To: f.server.String()}}
	for _, group := range levels {
		name := f.here.Get(queryKey(history.Noun(group)))
		if name == "" {
			break
		}
		e, err = f.state.Find(e, group, name)
		if err != nil {
			return e, created, err
		}
		trail = append(trail, f.linkTo(e))
		if own := e.Created(); !own.IsZero() {
			created = own
		}
	}
	trail[len(trail)-1].Current = true
	f.page.Trail = trail
	return e, created, nil
}

// timelineSince returns the timeline from an entity's creation up to the page's moment.
// Before then, its id or its name may have been another's.
func (f filler) timelineSince(created time.Time) address {
	timeline := address{page: "timeline"}
	since := created
	if !f.page.At.IsPresent() {
		until := f.page.At.Time
		if until.IsZero() { // the moment is an op
			until = f.page.Known.Time
		}
		timeline = timeline.withTime("until", until)
		if since.After(until) {
			since = until
		}
	}
	if since.IsZero() {
		return timeline
	}
	return timeline.withTime("since", since)
}

func (f filler) linkTo(e history.Entity) link {
	return link{Text: visible(e.Name()), To: f.server.withNames(e.Names).String()}
}

func (f filler) addFact(label, value string) {
	f.page.Facts = append(f.page.Facts, fact{Label: label, Value: value})
}
