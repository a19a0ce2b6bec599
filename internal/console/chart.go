package console

import (
	"fmt"
	"time"

	"iggybridge/internal/history"
)

// A chart is an activity in the percentages of an SVG image, which then fits any width.
type chart struct {
	Activity *history.Activity
	Total    history.Bucket
	// Top is the count at the upper edge, and Half that at the middle.
	Top, Half int

	Bars                   []bar
	Ticks, Snapshots, Gaps []shape
}

// A shape is a stretch of the time axis, or a point on it.
type shape struct{ X, Width, Label, To string }

// A bar stacks the two counts of a bucket, with the resources below.
type bar struct {
	shape
	ResourcesY, ResourcesHeight string
	ClientsY, ClientsHeight     string
}

func newChart(a *history.Activity) *chart {
	c := &chart{Activity: a}
	tallest := 0
	for _, b := range a.Buckets {
		c.Total.Resources += b.Resources
		c.Total.Clients += b.Clients
		tallest = max(tallest, b.Resources+b.Clients)
	}
	c.Half = roundUp((tallest + 1) / 2)
	c.Top = 2 * c.Half

	for i, b := range a.Buckets {
		if b != (history.Bucket{}) {
			c.addBar(a.From.Add(time.Duration(i)*a.Step), b)
		}
	}
	for _, snapshot := range a.Snapshots {
		c.addSnapshot(snapshot)
	}
	for _, loss := range a.Losses {
		c.addGap(loss)
	}
	c.addTicks()
	return c
}

func (c *chart) period() time.Duration { return c.Activity.To().Sub(c.Activity.From) }

// x returns where a time lies, as a share of the chart's width.
func (c *chart) x(t time.Time) float64 {
	return max(t.Sub(c.Activity.From).Seconds()/c.period().Seconds(), 0)
}

// height returns that of a count, as a share of the chart's. The least count still shows.
func (c *chart) height(count int) float64 {
	const thinnest = 0.012
	if count == 0 {
		return 0
	}
	return max(float64(count)/float64(c.Top), thinnest)
}

func (c *chart) addBar(from time.Time, b history.Bucket) {
	const filled = 0.76 // of its slot: the rest sets it apart from its neighbours
	slot := 1 / float64(len(c.Activity.Buckets))
	margin := slot * (1 - filled) / 2
	resources := c.height(b.Resources)
	clients := c.height(b.Clients)
	until := from.Add(c.Activity.Step - time.Microsecond)
	c.Bars = append(c.Bars, bar{
		shape: shape{
			X:     percent(c.x(from) + margin),
			Width: percent(slot * filled),
			Label: fmt.Sprintf("From %s: %s changes of resources, %s of clients", longTime(from), number(b.Resources), number(b.Clients)),
			To:    timelineBetween(from, until),
		},
		ResourcesY:      percent(1 - resources),
		ResourcesHeight: percent(resources),
		ClientsY:        percent(1 - resources - clients),
		ClientsHeight:   percent(clients),
	})
}

func (c *chart) addSnapshot(s history.Snapshot) {
	c.Snapshots = append(c.Snapshots, shape{
		X:     percent(c.x(s.Time)),
		Label: fmt.Sprintf("Snapshot (%s) at %s", spaced(string(s.Reason)), longTime(s.Time)),
		To:    address{page: "browse"}.withTime("at", s.Time).String(),
	})
}

func (c *chart) addGap(loss history.Loss) {
	const thinnest = 0.004
	end := loss.To
	when := "From " + longTime(loss.From) + " to " + longTime(loss.To)
	if end.IsZero() {
		end = c.Activity.To()
		when = "Since " + longTime(loss.From)
	}
	summary := loss.Summary
	if summary == "" {
		summary = "changes may be missing"
	}
	width := max(c.x(end)-c.x(loss.From), thinnest)
	c.Gaps = append(c.Gaps, shape{
		X:     percent(c.x(loss.From)),
		Width: percent(width),
		Label: when + ", " + summary,
		To:    timelineBetween(loss.From, end.Add(time.Minute)),
	})
}

// addTicks labels a few round times, none so near an edge that it would be cut.
func (c *chart) addTicks() {
	const (
		mostTicks = 5
		margin    = 0.05
	)
	step := history.RoundStep(c.period() / mostTicks)
	for t := c.Activity.From.Truncate(step).UTC(); t.Before(c.Activity.To()); t = t.Add(step) {
		if x := c.x(t); x > margin && x < 1-margin {
			c.Ticks = append(c.Ticks, shape{X: percent(x), Label: tickLabel(t, step)})
		}
	}
}

func tickLabel(t time.Time, step time.Duration) string {
	isMidnight := t.Equal(t.Truncate(24 * time.Hour))
	switch {
	case step < time.Minute:
		return t.Format(time.TimeOnly)
	case isMidnight:
		return t.Format("2 Jan")
	}
	return t.Format("15:04")
}

func timelineBetween(since, until time.Time) string {
	return address{page: "timeline"}.withTime("since", since).withTime("until", until).String()
}

func percent(share float64) string { return fmt.Sprintf("%.3f%%", 100*min(max(share, 0), 1)) }

// roundUp rounds n up to a single digit and zeros, as 340 to 400. It returns at least 1.
func roundUp(n int) int {
	unit := 1
	for n > 10*unit {
		unit *= 10
	}
	return max((n+unit-1)/unit*unit, 1)
}
