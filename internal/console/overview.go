package console

import (
	"context"
	"time"

	"iggybridge/internal/history"
)

// defaultPeriod is the chart's, unless the key "since" names another.
const defaultPeriod = "24h"

type overviewPage struct {
	Periods []link
	// Activity is the chart's address. It is loaded after the page, so that the sinks show at once, whatever the feed does.
	Activity string
}

func overview(_ context.Context, v *visit) (overviewPage, error) {
	here := v.Here
	since := here.getOr("since", defaultPeriod)
	page := overviewPage{Activity: address{page: "activity"}.with("since", since).String()}
	for _, period := range []string{"1h", "6h", "24h", "7d", "30d"} {
		to := here.with("since", period)
		page.Periods = append(page.Periods, link{Text: period, To: to.String(), Current: period == since})
	}
	return page, nil
}

func (c *console) activity(ctx context.Context, v *visit) (*chart, error) {
	const mostBars = 24 // so that each can be hit with a finger
	words := history.Words{Since: v.Here.getOr("since", defaultPeriod)}
	selection, err := words.Selection(v.Now.Truncate(time.Second))
	if err != nil {
		return nil, err
	}
	var activity *history.Activity
	err = c.queryFor(ctx, v, func(ctx context.Context, f history.Feed) (err error) {
		activity, err = f.Activity(ctx, selection.Since, v.Now, mostBars)
		return err
	})
	if err != nil {
		return nil, err
	}
	return newChart(activity), nil
}
