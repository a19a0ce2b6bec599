package console

import (
	"context"
	"fmt"
	"slices"
	"time"

	"iggybridge/connector/iggy"
	"iggybridge/internal/history"
)

const (
	// briefSize is the number of entries in the history on an entity's page.
	briefSize = 8
	// searchDepth is how many events a search goes back before it shows what it has.
	searchDepth = 100_000
)

// A timelinePage shows entries, newest first. Beside its filters it takes the keys
// "to", a bookmark of the newest entry, "open", an entry to open, and "brief".
type timelinePage struct {
	// Groups are the choices of the form, and Group the one that is made.
	Groups []string
	Group  string
	User   string
	// Rest is the part of the query that the form does not show.
	Rest     string
	Filtered bool

	Entries   []entry
	HasChange bool
	// LacksLinked means that the entry of the key "open" is not among them.
	LacksLinked bool
	// Newest and Older are the addresses of other pages, and WithClients that of the same with every group.
	Newest, Older, WithClients string
	// Searched is how far back a search has come, if it stopped short.
	Searched time.Time

	// Follows means that new changes may belong on the page. It has those before the offset End.
	Follows bool
	End     int64

	// CSV is the address of the command's answer, if that can stand for the page.
	CSV string
	// CSVLacksGrants is set for a choice of streams, whose grants only the page lists.
	CSVLacksGrants bool
	// Wider, in place of CSV, is the address of the nearest timeline that has one.
	Wider string
}

func (c *console) timeline(ctx context.Context, v *visit) (*timelinePage, error) {
	// The key "actor" is another name for "user".
	here := v.Here.with("user", v.Here.getOr("user", v.Here.Get("actor"))).without("actor")
	filters := here.without("to", "open", "brief")
	asked := here.words()
	// Joins and leaves would bury the rest, so they show only when they are chosen.
	words := history.Words{Since: asked.Since, Until: asked.Until, User: asked.User, Groups: here.getOr("group", "resource")}
	page := &timelinePage{
		Groups:   iggy.Known.Names(),
		Group:    words.Groups,
		User:     words.User,
		Filtered: filters.encodedQuery() != "",
		Rest:     address{}.with("subject", here.Get("subject")).with("cause", here.Get("cause")).encodedQuery(),
	}
	search, err := searchOf(here, words, v.Now)
	if err != nil {
		return page, err
	}
	page.offerCSV(filters, words, v.Now)
	page.Follows = search.UpTo.IsZero() && (search.Until.IsZero() || search.Until.After(v.Now))

	var found history.Page
	err = c.queryFor(ctx, v, func(ctx context.Context, f history.Feed) (err error) {
		found, err = f.Search(ctx, search)
		return err
	})
	if err != nil {
		return page, err
	}

	page.End = found.End
	page.Searched = found.Searched
	page.HasChange = slices.ContainsFunc(found.Entries, func(e history.Entry) bool { return e.Change != nil })
	for _, e := range found.Entries {
		shown := entryOf(e, filters, v.zone())
		shown.Open = e.ID == here.Get("open")
		page.Entries = append(page.Entries, shown)
	}
	page.LacksLinked = here.Get("open") != "" && !slices.ContainsFunc(page.Entries, func(e entry) bool { return e.Open })
	if !found.Older.IsZero() {
		page.Older = filters.with("to", formatBookmark(found.Older)).String()
	}
	if !search.UpTo.IsZero() {
		page.Newest = filters.String()
	}
	if page.Group == "resource" {
		page.WithClients = filters.with("group", "all").String()
	}
	return page, nil
}

// offerCSV links to a file only if the command "log" can select the page's changes, and otherwise to a wider page.
func (p *timelinePage) offerCSV(filters address, words history.Words, now time.Time) {
	words.Streams = filters.Get("stream")
	selection, err := words.Selection(now) // it refuses a stream with a group that is in none, such as users
	switch {
	case err != nil, filterOf(filters).goesBeyondCommand():
		p.Wider = filters.without("q", "subject", "cause", "stream").String()
	case len(selection.Scope.Streams) > 0:
		p.CSV = csvOf("log-without-grants", words)
		p.CSVLacksGrants = true
	default:
		p.CSV = csvOf("log", words)
	}
}

const bookmarkFormat = "%d.%d"

func formatBookmark(b history.Bookmark) string {
	return fmt.Sprintf(bookmarkFormat, b.Offset, b.Index)
}

func searchOf(here address, words history.Words, now time.Time) (search history.Search, err error) {
	chosen := filterOf(here)
	search = history.Search{Keep: chosen.keeps, Streams: chosen.scope.Streams, Size: pageSize, Depth: searchDepth}
	if here.Get("brief") != "" {
		search.Size = briefSize
	}
	if to := here.Get("to"); to != "" {
		_, err := fmt.Sscanf(to, bookmarkFormat, &search.UpTo.Offset, &search.UpTo.Index)
		if err != nil {
			return search, &history.WordError{Name: "the link", Problem: "is damaged: open the timeline anew"}
		}
	}
	search.Selection, err = words.Selection(now)
	return search, err
}
