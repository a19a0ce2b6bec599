package history

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"iggybridge/connector/event"
	"iggybridge/connector/feed"
)

// Export answers with the feed's own events, one a line, from the last snapshot at or before
// Since, so that the result stands alone. It has one format.
func Export(w Words, now time.Time) (Answer, error) {
	during, err := w.window(now)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, f Feed, out io.Writer, _ Format) error { return f.export(ctx, during, out) }, nil
}

func (f Feed) export(ctx context.Context, w window, out io.Writer) error {
	pinned, err := f.pin(ctx)
	if err != nil {
		return err
	}
	start, err := pinned.snapshotIfAny(ctx, w.since)
	if err != nil {
		return err
	}
	x := exporter{out: out, until: w.until}
	x.lastBase, err = pinned.snapshotIfAny(ctx, w.until)
	if err != nil {
		return err
	}
	from := max(start.Offset, pinned.first)
	err = pinned.ReadFeed(ctx, from, pinned.end, func(offset int64, message []byte) error {
		if f.Progress != nil {
			f.Progress(offset-from, pinned.end-from)
		}
		return x.take(offset, message)
	})
	if err != nil && !errors.Is(err, errStopScan) {
		return err
	}
	if x.written == 0 {
		return pinned.refuseEmptyExport(ctx, w.until)
	}

	f.note("The export covers %s.", x.extent.Describe(f.zone()))
	if start.Epoch == "" && !w.since.IsZero() {
		f.note("The feed holds no snapshot from %s or before, so the export begins with its first event.", formatStart(w.since))
	}
	if x.leftOut > 0 {
		f.note("Messages that are not events of the feed were left out, %d in all.", x.leftOut)
	}
	if x.joined > 0 {
		f.note("Line breaks inside events became spaces, so a signature on those no longer holds, %d in all.", x.joined)
	}
	return nil
}

// snapshotIfAny returns the last snapshot at or before a time, or the zero one if there is none or the time is zero.
func (p pinnedFeed) snapshotIfAny(ctx context.Context, t time.Time) (feed.Snapshot, error) {
	if t.IsZero() {
		return feed.Snapshot{}, nil
	}
	found, err := feed.AtTime(ctx, p, t)
	if errors.Is(err, feed.ErrNone) {
		return feed.Snapshot{}, nil
	}
	return found, err
}

func (p pinnedFeed) refuseEmptyExport(ctx context.Context, until time.Time) error {
	oldest, err := p.oldestSnapshot(ctx)
	if err != nil {
		return err
	}
	return &Refusal{Reason: "the feed holds no event from " + formatEnd(until) + " or before", Nearest: []Point{p.pointOf(oldest)}}
}

// An exporter writes the feed's events up to a time, with none left out in between.
type exporter struct {
	out io.Writer
	// until is zero for the feed's end.
	until time.Time
	// lastBase is the last snapshot at or before until, which is written whole, whenever it ended.
	lastBase feed.Snapshot

	sequence event.Sequence
	// held has the lines from a heartbeat after until on. They are wanted only if an
	// earlier change follows, which the two clocks allow.
	held []byte

	extent                   feed.Extent
	written, leftOut, joined int
}

func (x *exporter) take(offset int64, message []byte) error {
	decoded, err := event.Decode(message)
	if err != nil || decoded.OfRoute() {
		x.leftOut++
		return nil
	}
	e := feed.Stored{Event: decoded, Offset: offset}
	counts := !x.sequence.Observe(&e.Event).Ignored()
	isLate := counts && x.isAfterEnd(&e)
	if isLate && e.Kind() != event.KindHeartbeat {
		return errStopScan
	}

	mustWait := isLate || !counts && len(x.held) > 0
	x.hold(message)
	if mustWait {
		return nil
	}
	if counts {
		x.extent.Add(&e)
	}
	x.written++
	_, err = x.out.Write(x.held)
	x.held = x.held[:0]
	return err
}

func (x *exporter) isAfterEnd(e *feed.Stored) bool {
	isOfLastBase := e.Epoch == x.lastBase.Epoch && e.Kind() != event.KindChange && e.Kind() != event.KindHeartbeat
	if x.until.IsZero() || e.Offset < x.lastBase.Offset || isOfLastBase {
		return false
	}
	return e.Time.After(x.until)
}

// hold makes a line of a message. Like the stdout sink, it relies on JSON having no raw line break inside a string.
func (x *exporter) hold(message []byte) {
	start := len(x.held)
	x.held = append(x.held, message...)
	if line := x.held[start:]; bytes.ContainsAny(line, "\r\n") {
		x.joined++
		for i, c := range line {
			if c == '\r' || c == '\n' {
				line[i] = ' '
			}
		}
	}
	x.held = append(x.held, '\n')
}
