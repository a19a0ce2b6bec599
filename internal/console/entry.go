package console

import (
	"fmt"
	"strconv"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/iggy"
	"iggybridge/internal/history"
)

// An entry is a change or a gap, as the timeline shows it, or a difference between two moments.
type entry struct {
	*entity.Event
	// Key finds it again when the page is brought up to date.
	Key string
	// When is in the viewer's zone, and zero for a difference.
	When time.Time
	// During says when a gap was, or a change that a snapshot has shown.
	During string
	Open   bool
	Links  []link
	Grants []grantRow
	// Fields holds the entity before and after.
	Fields []field
	// Omitted counts the fields for which there was no room.
	Omitted int
}

// A grantRow is what a user gained and lost in one place.
type grantRow struct {
	On               string
	Granted, Revoked []string
}

func describe(e *entity.Event) entry {
	shown := entry{Event: e}
	if e.Change != nil {
		shown.Fields, shown.Omitted = fieldsOf(e.Change)
		shown.Grants = grantRows(e.Change)
	}
	return shown
}

func grantRows(c *entity.Change) (rows []grantRow) {
	places := map[string]int{}
	rowOf := func(g entity.Grant) *grantRow {
		place := subjectOf(g)
		if _, seen := places[place]; !seen {
			places[place] = len(rows)
			rows = append(rows, grantRow{On: placeOf(g)})
		}
		return &rows[places[place]]
	}
	for _, g := range c.Granted {
		row := rowOf(g)
		row.Granted = append(row.Granted, visible(g.Permission))
	}
	for _, g := range c.Revoked {
		row := rowOf(g)
		row.Revoked = append(row.Revoked, visible(g.Permission))
	}
	return rows
}

func placeOf(g entity.Grant) string {
	if g.StreamID == nil {
		return "the whole server"
	}
	stream := "stream " + nameOrID(g.Stream, *g.StreamID)
	if g.TopicID == nil {
		return stream
	}
	return "topic " + nameOrID(g.Topic, *g.TopicID) + " of " + stream
}

// nameOrID has only the id for a grant on what does not exist.
func nameOrID(name string, id uint32) string {
	if name == "" {
		return fmt.Sprint("#", id)
	}
	return strconv.Quote(name)
}

func entryOf(e history.Entry, filters address, zone *time.Location) entry {
	shown := describe(e.Event)
	shown.Key = e.ID
	shown.When = e.Time.In(zone)
	shown.During = during(e.During.From.Time, e.During.To.Time)
	if !e.Bookmark.IsZero() {
		own := filters.with("to", formatBookmark(e.Bookmark)).with("open", e.ID)
		shown.Links = []link{{Text: "Link to this entry", To: own.String()}}
	}
	c := e.Change
	if c == nil {
		if across := acrossGap(e.During.From.Time, e.During.To.Time, e.During.Groups); across.To != "" {
			shown.Links = append(shown.Links, across)
		}
		return shown
	}

	timeIsExact := c.Exact && c.Cause != entity.CauseSnapshot
	hasPage := c.Names.Stream != "" || c.Names.User != ""
	if timeIsExact && hasPage {
		shown.Links = append(shown.Links, browseLink(e.Event))
	}
	if c.Actor != nil && c.Actor.Username != "" {
		to := address{page: "timeline"}.with("user", c.Actor.Username)
		shown.Links = append(shown.Links, link{Text: "All about this actor", To: to.String()})
	}
	return shown
}

// during words the ends of a gap, as far as they are known.
func during(from, to time.Time) string {
	switch {
	case from.IsZero():
		return ""
	case to.IsZero():
		return "after " + longTime(from)
	}
	return "between " + longTime(from) + " and " + longTime(to)
}

// acrossGap links to what differs between a gap's ends. The link is empty unless both are known.
func acrossGap(from, to time.Time, lost iggy.Groups) link {
	if from.IsZero() || to.IsZero() {
		return link{}
	}
	// The change at the gap's very start is known, and no part of it.
	across := address{page: "compare"}.withTime("since", from.Add(time.Nanosecond)).withTime("until", to)
	if lost.Has(iggy.Resource) {
		return link{Text: "See what differs", To: across.String()}
	}
	across.page = "timeline" // only resources can be compared
	return link{Text: "See what differs", To: across.with("group", "activity").with("cause", string(entity.CauseSnapshot)).String()}
}

// browseLink leads to the changed entity, at the nearest moment at which it existed.
func browseLink(e *entity.Event) link {
	page := address{page: "browse"}.withNames(e.Change.Names)
	if e.Change.Action == entity.Deleted {
		return link{Text: "Browse just before", To: page.withTime("at", e.Time.Add(-time.Microsecond)).String()}
	}
	return link{Text: "Browse just after", To: page.withTime("at", e.Time).String()}
}

// clientBadges are milder than "created" and "deleted", since clients come and go all day.
var clientBadges = map[iggy.Groups]map[entity.Action]string{
	iggy.Sessions:             {entity.Created: "opened", entity.Deleted: "closed"},
	iggy.ConsumerGroupMembers: {entity.Created: "joined", entity.Deleted: "left"},
}

// Badge returns the word that sums the entry up.
func (e entry) Badge() string {
	if e.Change == nil {
		return "gap"
	}
	group := iggy.GroupNamed(e.Change.Group)
	if badge, ok := clientBadges[group][e.Change.Action]; ok {
		return badge
	}
	return string(e.Change.Action)
}
