package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/connector/signature"
)

// VerifyFile checks the order of a file's events and, with a check, their signatures. It prints what
// the file covers, with times in a zone, or fails with a [*feed.LineError] at the first line that is wrong.
func VerifyFile(ctx context.Context, file *feed.File, check feed.Check, zone *time.Location, out io.Writer) error {
	order := newOrder(check != nil)
	report := fileReport{zone: zone, checked: check != nil}
	err := file.Index(ctx, check, func(line *feed.Line) error {
		standing, err := order.take(line)
		report.take(line, standing)
		return err
	})
	if fault := order.pendingFault(); fault != nil {
		return fault // it lies before any other
	}
	if err != nil {
		return err
	}
	if report.events == 0 {
		return errors.New("the file holds no event: give it what export prints")
	}
	_, err = io.WriteString(out, report.String())
	return err
}

// A fileReport sums up a file whose order holds.
type fileReport struct {
	zone    *time.Location
	checked bool

	extent                  feed.Extent
	events, repeats, signed int
	// lastTime is that of the last event which had one.
	lastTime time.Time
	gaps     []fileGap
}

// A fileGap lasts from the event before its announcement to the snapshot that mends it.
type fileGap struct {
	line     int64
	what     string
	from, to time.Time
}

func (r *fileReport) take(line *feed.Line, standing standing) {
	if line.IsRepeat || standing == precedesFile {
		r.repeats++
		return
	}
	r.events++
	if signature.Of(line.Bytes) != "" {
		r.signed++
	}
	switch standing {
	case beginsAnew:
		r.openGap(line, "the feed begins anew, so nothing shows whether events are missing before this line")
	case usesSeqAgain:
		r.openGap(line, "the bridge numbered other events alike, as it does when Iggy is restored while it is down")
	}
	opening := line.Opens()
	isStartOfHistory := r.events == 1 && opening.Reason == event.Initial
	if opening.Lost != 0 && !isStartOfHistory {
		r.openGap(line, entity.NewGap(opening.Reason, opening.Lost).Summary)
	}
	if line.Kind() == event.KindCompleted {
		r.mendGaps(line.Time)
	}
	r.extent.Add(&line.Stored)
	if !line.Time.IsZero() {
		r.lastTime = line.Time
	}
}

func (r *fileReport) openGap(line *feed.Line, what string) {
	if len(r.gaps) > 0 {
		last := r.gaps[len(r.gaps)-1]
		if last.to.IsZero() && last.what == what {
			return // a marker repeats what its rescue has said
		}
	}
	r.gaps = append(r.gaps, fileGap{line: line.Number, what: what, from: r.lastTime})
}

func (r *fileReport) mendGaps(at time.Time) {
	for i := len(r.gaps) - 1; i >= 0 && r.gaps[i].to.IsZero(); i-- {
		r.gaps[i].to = at
	}
}

func (r *fileReport) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "covers: %s\n", r.extent.Describe(r.zone))
	fmt.Fprintf(&text, "events: %d, in order and with none missing between the first and the last\n", r.events)
	if r.repeats > 0 {
		fmt.Fprintf(&text, "repeats: %d, passed over\n", r.repeats)
	}
	if len(r.gaps) == 0 {
		text.WriteString("gaps: none announced\n")
	}
	for _, gap := range r.gaps {
		from, to := r.format(gap.from, "before the file's start"), r.format(gap.to, "the file's end")
		fmt.Fprintf(&text, "gap: line %d, from %s to %s: %s\n", gap.line, from, to, printable([]byte(gap.what)))
	}
	switch {
	case r.checked:
		text.WriteString("signatures: all are by a trusted key\n")
	case r.signed > 0:
		text.WriteString("signatures: NOT checked, so an edit would not show: set BRIDGE_TRUSTED_KEYS_FILE to the bridge's public key\n")
	default:
		text.WriteString("signatures: NOT checked, so an edit would not show: the events are unsigned. " +
			"BRIDGE_SIGNING_KEY_FILE signs them, and BRIDGE_TRUSTED_KEYS_FILE checks them\n")
	}
	return text.String()
}

func (r *fileReport) format(t time.Time, ifZero string) string {
	if t.IsZero() {
		return ifZero
	}
	return t.In(r.zone).Format(time.RFC3339Nano)
}
