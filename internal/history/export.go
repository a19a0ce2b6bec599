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
	end, err := pinned.endOfExport(ctx, w.until, f.Check)
	if err != nil {
		return err
	}
	x := exporter{out: out}
	from := max(start.Offset, pinned.first)
	err = pinned.ReadFeed(ctx, from, end.offset, func(offset int64, message []byte) error {
		if f.Progress != nil {
			f.Progress(offset-from, end.offset-from)
		}
		return x.write(message)
	})
	if err != nil {
		return err
	}
	if x.written == 0 {
		return pinned.refuseEmptyExport(ctx, w.until)
	}

	f.note("The export covers %s.", x.extent.Describe(f.zone()))
	if start.Epoch == "" && !w.since.IsZero() {
		f.note("The feed holds no snapshot from %s or before, so the export begins with its first event.", formatStart(w.since))
	}
	if end.wasPutOff {
		f.note("A gap reaches past %s, so the export goes on to the snapshot that mends it, if the feed has one yet.", formatEnd(w.until))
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

// An exporter writes events as lines.
type exporter struct {
	out      io.Writer
	sequence event.Sequence
	line     []byte // reused between events

	extent                   feed.Extent
	written, leftOut, joined int
}

func (x *exporter) write(message []byte) error {
	e, err := event.Decode(message)
	if err != nil || e.OfRoute() {
		x.leftOut++
		return nil
	}
	if place := x.sequence.Observe(&e); !place.Ignored() {
		x.extent.Add(&feed.Stored{Event: e})
	}
	x.written++
	_, err = x.out.Write(x.lineOf(message))
	return err
}

// lineOf relies, like the stdout sink, on JSON having no raw line break inside a string.
func (x *exporter) lineOf(message []byte) []byte {
	x.line = append(x.line[:0], message...)
	if bytes.ContainsAny(x.line, "\r\n") {
		x.joined++
		for i, c := range x.line {
			if c == '\r' || c == '\n' {
				x.line[i] = ' '
			}
		}
	}
	x.line = append(x.line, '\n')
	return x.line
}
