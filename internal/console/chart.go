package console

import (
	"cmp"
	"fmt"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/internal/history"
)

// A chart is an activity in the percentages of an SVG image, which then fits any width.
type chart struct {
	Activity *history.Activity
	Total    history.Bucket
	// Top is the count at the upper edge, and Half that at the middle.
	Top, Half int

	Bars             []bar
	Ticks, Snapshots []shape
	Gaps             []gapShape
	// Unknown shades the times before the feed begins and after its last sign of life.
	Unknown []shape
}

// A shape is a stretch of the time axis, or a point on it.
type shape struct{ X, Width, Label, To string }

type gapShape struct {
	shape
	Link link
}

// A bar stacks the two counts of a bucket, with the resources below.
type bar struct {
	shape
	// Key finds it again when the page is brought up to date. The first bar's label moves with the clock.
	Key                int64
	Resources, Clients layer
}

// A layer is one count of a bar. To lists just the changes that it counts.
type layer struct {
	Count         int
	Y, Height, To string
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
	if !a.Begins.IsZero() {
		c.Unknown = append(c.Unknown, c.stretch(a.From, a.Begins, "Before the feed begins"))
	}
	c.Unknown = append(c.Unknown, c.stretch(a.Reached, a.To(), "After the feed's last sign of life"))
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
	since := from
	if since.Before(c.Activity.Since) {
		since = c.Activity.Since
	}
	counted := address{page: "timeline"}.with("cause", string(entity.CauseRecord)).withTime("since", since)
	if next := from.Add(c.Activity.Step); next.Before(c.Activity.To()) {
		counted = counted.withTime("until", next.Add(-time.Nanosecond))
	}
	c.Bars = append(c.Bars, bar{
		shape:     shape{X: percent(c.x(from) + margin), Width: percent(slot * filled), Label: shortTime(since)},
		Key:       from.Unix(),
		Resources: layer{Count: b.Resources, Y: percent(1 - resources), Height: percent(resources), To: counted.String()},
		Clients: layer{
			Count: b.Clients, Y: percent(1 - resources - clients), Height: percent(clients),
			To: counted.with("group", "activity").String(),
		},
	})
}

func (c *chart) addSnapshot(s history.Snapshot) {
	c.Snapshots = append(c.Snapshots, shape{
		X:     percent(c.x(s.Time)),
		Label: fmt.Sprintf("Snapshot (%s) at %s", spaced(string(s.Reason)), longTime(s.Time)),
		To:    address{page: "browse"}.withTime("at", s.Time).String(),
	})
}

func (c *chart) stretch(from, to time.Time, label string) shape {
	const thinnest = 0.004
	width := max(c.x(to)-c.x(from), thinnest)
	return shape{X: percent(min(c.x(from), 1-width)), Width: percent(width), Label: label}
}

func (c *chart) addGap(loss history.Loss) {
	label := sentence(loss.Summary)
	if !loss.From.IsZero() {
		label += ", " + during(loss.From, loss.To)
	}
	c.Gaps = append(c.Gaps, gapShape{
		shape: c.stretch(loss.From, cmp.Or(loss.To, c.Activity.To()), label),
		Link:  acrossGap(loss.From, loss.To, loss.Groups),
	})
}

// addTicks labels a few round times, none so near an edge that it would be cut.
func (c *chart) addTicks() {
	const (
		mostTicks = 5
		margin    = 0.05
	)
	step := history.RoundStep(c.period() / mostTicks)
	for t := truncateInZone(c.Activity.From, step); t.Before(c.Activity.To()); t = t.Add(step) {
		if x := c.x(t); x > margin && x < 1-margin {
			c.Ticks = append(c.Ticks, shape{X: percent(x), Label: tickLabel(t, step)})
		}
	}
}

func tickLabel(t time.Time, step time.Duration) string {
	isMidnight := t.Equal(truncateInZone(t, 24*time.Hour))
	switch {
	case step < time.Minute:
		return t.Format(time.TimeOnly)
	case isMidnight, step >= 24*time.Hour:
		return t.Format("2 Jan")
	}
	return t.Format("15:04")
}

func truncateInZone(t time.Time, step time.Duration) time.Time {
	_, seconds := t.Zone()
	offset := time.Duration(seconds) * time.Second
	return t.Add(offset).Truncate(step).Add(-offset)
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
