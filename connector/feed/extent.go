package feed

import (
	"fmt"
	"strings"
	"time"

	"iggybridge/connector/event"
)

// An Extent sums up which times and ops a stretch of the feed covers. The zero value covers nothing.
type Extent struct {
	// First and Last are the earliest and the latest time of an event.
	First, Last time.Time
	// ops has a range for each of the server's histories, since ops are used again after a reset.
	ops []opRange
}

type opRange struct {
	logID       string
	first, last uint64
}

// Add takes the next event that is neither foreign nor a repeat.
func (x *Extent) Add(e *Stored) {
	if !e.Time.IsZero() && (x.First.IsZero() || e.Time.Before(x.First)) {
		x.First = e.Time
	}
	if e.Time.After(x.Last) {
		x.Last = e.Time
	}
	if e.Kind() == event.KindItem {
		return
	}
	op := e.Op()
	isNewHistory := len(x.ops) == 0 || x.ops[len(x.ops)-1].logID != e.LogID || e.opensReset()
	if isNewHistory {
		x.ops = append(x.ops, opRange{logID: e.LogID, first: op, last: op})
	}
	newest := &x.ops[len(x.ops)-1]
	newest.first = min(newest.first, op)
	newest.last = max(newest.last, op)
}

// Describe completes a sentence such as "The file covers". Its times can be typed back in.
func (x *Extent) Describe(zone *time.Location) string {
	text := fmt.Sprintf("%s to %s", x.First.In(zone).Format(time.RFC3339Nano), x.Last.In(zone).Format(time.RFC3339Nano))
	var ranges []string
	for _, r := range x.ops {
		ranges = append(ranges, fmt.Sprintf("ops %d to %d", r.first, r.last))
	}
	if len(ranges) == 0 {
		return text
	}
	return text + ", " + strings.Join(ranges, ", and in another history of the server ")
}
