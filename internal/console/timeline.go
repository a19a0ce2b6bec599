package console

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"iggybridge/connector/iggy"
	"iggybridge/internal/history"
)

const (
	// briefSize is the number of entries in the history on an entity's page.
	briefSize = 8
	// searchTimeLimit is how long a search goes on to older snapshots before it shows what it has.
	searchTimeLimit = 3 * time.Second
)

// A timelinePage shows entries, newest first. Beside its filters it takes the keys
// "to", a bookmark of the newest entry, "open", an entry to open, and "brief".
type timelinePage struct {
	Groups []string
	// Rest is the part of the query that the form does not show.
	Rest     string
	Filtered bool
	Entries  []entry
	// Reasons say why the filters find no change, and what the feed cannot speak for.
	Reasons []string
	// Newest and Older are the addresses of other pages.
	Newest, Older string
	// News is the address that tells whether this page is outdated.
	News string
	// Searched is how far back a search has come, if it ran out of time.
	Searched time.Time
}

func (c *console) timeline(ctx context.Context, here address) (*timelinePage, error) {
	filters := here.without("to", "open", "brief")
	page := &timelinePage{
		Groups:   iggy.Known.Names(),
		Filtered: filters.encodedQuery() != "",
		Rest:     address{}.with("subject", here.Get("subject")).encodedQuery(),
	}
	search, err := searchOf(here)
	if err != nil {
		return page, err
	}
	var found history.Page
	err = c.query(ctx, c.folds, func(ctx context.Context, f history.Feed) (err error) {
		found, err = f.Search(ctx, search)
		hasChange := slices.ContainsFunc(found.Entries, func(e history.Entry) bool { return e.Change != nil })
		isEmpty := err == nil && !hasChange && found.Older.IsZero()
		if isEmpty && page.Filtered && here.Get("brief") == "" {
			page.Reasons, err = f.WhyNothing(ctx, search.Selection, here.Get("actor"), here.Get("stream"))
		}
		return err
	})
	if err != nil {
		return page, err
	}

	for _, e := range found.Entries {
		shown := entryOf(e, filters)
		shown.Open = e.ID == here.Get("open")
		page.Entries = append(page.Entries, shown)
	}
	if !found.Older.IsZero() {
		page.Older = filters.with("to", formatBookmark(found.Older)).String()
		if len(found.Entries) < search.Size {
			page.Searched = found.Searched
		}
	}
	if here.Get("to") != "" {
		page.Newest = filters.String()
	} else if search.Until.IsZero() {
		page.News = newsAfter(found.End)
	}
	return page, nil
}

const bookmarkFormat = "%d.%d"

func formatBookmark(b history.Bookmark) string {
	return fmt.Sprintf(bookmarkFormat, b.Offset, b.Index)
}

func searchOf(here address) (history.Search, error) {
	search := history.Search{
		Keep:      filterOf(here).keeps,
		Broad:     here.without("to", "open", "since").encodedQuery() == "",
		Size:      pageSize,
		TimeLimit: searchTimeLimit,
	}
	if here.Get("brief") != "" {
		search.Size = briefSize
	}
	if to := here.Get("to"); to != "" {
		_, err := fmt.Sscanf(to, bookmarkFormat, &search.UpTo.Offset, &search.UpTo.Index)
		if err != nil {
			return search, &history.WordError{Name: "the link", Problem: "is damaged: open the timeline anew"}
		}
	}
	words := history.Words{Since: here.Get("since"), Until: here.Get("until"), Groups: here.Get("group")}
	var err error
	search.Selection, err = words.Selection(time.Now().UTC())
	return search, err
}

// news is the body of /ui/news.
type news struct {
	Changed bool `json:"changed"`
	// Next is the address to ask next time.
	Next string `json:"next"`
}

func newsAfter(offset int64) string { return fmt.Sprint("news?after=", offset) }

// serveNews tells a live timeline whether to load again, at far less cost than loading.
func (c *console) serveNews(w http.ResponseWriter, r *http.Request) {
	if !c.admits(r) {
		signInFirst.writeText(w)
		return
	}
	after, err := strconv.ParseInt(r.URL.Query().Get("after"), 10, 64)
	if err != nil || after < 0 {
		problemOf(&history.WordError{Name: "after", Problem: "is not an offset"}).writeText(w)
		return
	}
	var answer news
	err = c.query(r.Context(), c.peeks, func(ctx context.Context, f history.Feed) error {
		changed, next, err := f.ChangedSince(ctx, after)
		answer = news{Changed: changed, Next: newsAfter(next)}
		return err
	})
	if err != nil {
		problemOf(err).writeText(w)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // it fails only if the client has gone
}
