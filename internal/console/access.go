package console

import (
	"cmp"
	"context"

	"iggybridge/internal/history"
)

// An accessPage shows who could do what: at a moment or, with the key "since", over a period.
type accessPage struct {
	// Rest is the part of the query that the form does not show.
	Rest  string
	Gaps  []entry
	Table table[accessRow]
	CSV   string
}

type accessRow struct {
	history.AccessLine
	// UserPage leads to more about the user.
	UserPage string
}

func (c *console) access(ctx context.Context, v *visit) (*accessPage, error) {
	here, words := v.Here, v.Here.words()
	page := &accessPage{Rest: address{}.with("op", words.Op).encodedQuery(), CSV: csvOf("access", words)}
	var (
		lines []history.AccessLine
		gaps  []history.Entry
	)
	err := c.queryFor(ctx, v, func(ctx context.Context, f history.Feed) (err error) {
		lines, gaps, err = f.AccessLines(ctx, words, v.Now)
		return err
	})
	if err != nil {
		return page, err
	}

	for _, gap := range gaps {
		page.Gaps = append(page.Gaps, entryOf(gap, here, v.zone()))
	}
	page.Table = paged(here, "access", lines, func(line history.AccessLine) accessRow {
		line.Topic = cmp.Or(line.Topic, words.Topic)
		line.From = line.From.In(v.zone())
		line.To = line.To.In(v.zone())
		return accessRow{AccessLine: line, UserPage: here.without("access_page").with("user", line.Username).String()}
	})
	page.Table.Title = "Who had access"
	return page, nil
}
