package console

import (
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/iggy"
	"iggybridge/internal/history"
)

// An entry is a change or a gap, as the timeline shows it.
type entry struct {
	*entity.Event
	Open  bool
	Links []link
	// Fields holds the entity before and after.
	Fields []field
	// Omitted counts the fields for which there was no room.
	Omitted int
}

func entryOf(e history.Entry, filters address) entry {
	// Its own link has no range of time, since the entry would leave one such as "2h".
	own := filters.without("since", "until").with("to", formatBookmark(e.Bookmark)).with("open", e.ID)
	shown := entry{Event: e.Event, Links: []link{{Text: "Link to this entry", To: own.String()}}}
	c := e.Change
	if c == nil {
		return shown
	}
	shown.Fields, shown.Omitted = compare(c.Before, c.After)

	timeIsExact := c.Exact && c.Cause != entity.CauseSnapshot
	hasPage := c.Names.Stream != "" || c.Names.User != ""
	if timeIsExact && hasPage {
		shown.Links = append(shown.Links, browseLink(e.Event))
	}
	if c.Actor != nil && c.Actor.Username != "" {
		to := address{page: "timeline"}.with("actor", c.Actor.Username)
		shown.Links = append(shown.Links, link{Text: "All by this actor", To: to.String()})
	}
	return shown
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
