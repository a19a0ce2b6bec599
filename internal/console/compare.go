package console

import (
	"context"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/internal/history"
)

// A comparePage shows what differs between two moments.
type comparePage struct {
	// Shortcuts compare the present with some earlier moments.
	Shortcuts []link
	// Table is nil until a moment is named.
	Table *table[entry]
	CSV   string
}

func (c *console) compare(ctx context.Context, v *visit) (*comparePage, error) {
	words := v.Here.words()
	page := &comparePage{CSV: csvOf("diff", words)}
	page.Shortcuts = linksBack(v.Here.without("until", "differences_page"), "since", v.Now.Truncate(time.Second))
	if words == (history.Words{}) {
		return page, nil
	}
	var differences []*entity.Event
	err := c.queryFor(ctx, v, func(ctx context.Context, f history.Feed) (err error) {
		differences, err = f.Differences(ctx, words, v.Now)
		return err
	})
	if err != nil {
		return page, err
	}
	t := paged(v.Here, "differences", differences, describe)
	t.Title = "Differences"
	page.Table = &t
	return page, nil
}
