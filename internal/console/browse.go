package console

import (
	"context"
	"errors"
	"strconv"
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
	// IsAsOfLastSign means that the feed ends before At, so that the page shows Known.
	IsAsOfLastSign bool

	// Trail leads from the server down to the entity.
	Trail      []link
	Noun, Name string
	Facts      []fact
	Tables     []table[[]link]
	Access     *table[accessRow]
	// Former lists what was looked for and is gone.
	Former *table[[]link]
	// Timeline is the address of the entity's changes.
	Timeline string
	// Related leads to other views of the entity.
	Related []link
}

type fact struct{ Label, Value string }

func (c *console) browse(ctx context.Context, v *visit) (*browsePage, error) {
	here := v.Here
	page := &browsePage{Rest: here.without("at", "q").encodedQuery(), Shortcuts: momentShortcuts(here, v.Now.Truncate(time.Second))}
	if here.Get("topic") != "" && here.Get("stream") == "" {
		return page, &history.WordError{Name: "stream", Problem: "is required with a topic: search for the topic's name to find it"}
	}
	var err error
	page.At, err = here.words().Moment(v.Now)
	if err != nil {
		return page, err
	}
	err = c.queryFor(ctx, v, func(ctx context.Context, f history.Feed) error {
		state, err := f.Browse(ctx, page.At)
		if err != nil {
			return err
		}
		page.Known = state.Known
		page.IsAsOfLastSign = state.IsAsOfLastSign()
		server := address{page: here.page}.with("at", here.Get("at")).with("op", here.Get("op"))
		fill := filler{page: page, state: state, here: here, server: server, zone: v.zone()}
		err = fill.fill()
		if missing, ok := errors.AsType[*history.NotFoundError](err); ok {
			fill.addFormer(ctx, f, func(name string) bool { return name == missing.Name })
		} else if err == nil && here.Get("q") != "" {
			fill.addFormer(ctx, f, fill.isSearched)
		}
		return err
	})
	return page, err
}

func momentShortcuts(here address, now time.Time) []link {
	present := here.without("at", "op")
	links := []link{{Text: "Now", To: present.String(), Current: present.String() == here.String()}}
	return append(links, linksBack(present, "at", now)...)
}

// linksBack returns links that set a key to an hour, a day and a week before now.
func linksBack(here address, key string, now time.Time) (links []link) {
	const day = 24 * time.Hour
	for _, back := range []time.Duration{time.Hour, day, 7 * day} {
		links = append(links, link{Text: span(back) + " ago", To: here.withTime(key, now.Add(-back)).String()})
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
	zone   *time.Location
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
		f.addFact("Created", f.time(created))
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
		f.addRelated("What this user did", f.timelineSince(created).with("user", e.Name()))
	}
	if e.Group != iggy.Users {
		f.addRelated("Joins and leaves", f.timelineSince(created).with("subject", e.Subject).with("group", "activity"))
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

func (f filler) addRelated(text string, to address) {
	f.page.Related = append(f.page.Related, link{Text: text, To: to.String()})
}

func (f filler) time(t time.Time) string { return longTime(t.In(f.zone)) }

// addFormer lists the matching names that were given up. The rest of the page holds even if that fails.
func (f filler) addFormer(ctx context.Context, feed history.Feed, matches func(name string) bool) {
	list, err := feed.FormerNames(ctx, f.state, matches)
	if err == nil && len(list) == 0 {
		return
	}
	t := paged(f.here, "former", list, func(former history.FormerName) []link {
		name := link{Text: visible(former.Name)}
		if !former.Last.IsZero() {
			name.To = address{page: "browse"}.withNames(former.Names).withTime("at", former.Last).String()
		}
		what := sentence(former.Noun)
		if former.Names.Topic != "" {
			what += " of stream " + strconv.Quote(former.Names.Stream)
		}
		return cells(name, what, sentence(former.Ending))
	})
	t.Title = "Gone in the week before"
	t.Columns = []string{"Name", "Was", "Until"}
	if err != nil {
		t.Empty = "That is not known: " + err.Error() + "."
	}
	f.page.Former = &t
}
