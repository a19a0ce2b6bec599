package history

import (
	"context"
	"io"
	"time"

	"iggybridge/connector/iggy"
)

// A Question checks its words before any feed is read. It fails only with a [*WordError].
type Question func(w Words, now time.Time) (Answer, error)

// An Answer asks a feed one question, and writes lines.
type Answer func(ctx context.Context, f Feed, out io.Writer, format Format) error

// A Format is how an answer is written.
type Format int

// The formats. [Show] has no CSV, and writes text for it.
const (
	Text Format = iota
	JSON
	CSV
)

// Log answers what changed, and who did it.
func Log(w Words, now time.Time) (Answer, error) {
	selection, err := w.Selection(now)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, f Feed, out io.Writer, format Format) error {
		list := f.Log
		if w.Follow {
			list = f.Follow
		}
		selection := selection
		selection.Brief = format == Text && !w.All
		lines := newLogWriter(out, format, f.zone())
		if err := list(ctx, selection, lines.write); err != nil {
			return err
		}
		return lines.finish()
	}, nil
}

// inStream holds the groups of a stream and of all that it holds.
const inStream = iggy.Streams | iggy.Topics | iggy.Partitions | iggy.ConsumerGroups | iggy.ConsumerGroupMembers

// Show answers what existed: in one stream, or on the whole server.
func Show(w Words, now time.Time) (Answer, error) {
	at, err := w.Moment(now)
	if err != nil {
		return nil, err
	}
	groups, named, err := w.groups()
	if err != nil {
		return nil, err
	}
	q := showQuestion{at: at, stream: w.Stream, groups: groups & iggy.Known, named: named, all: w.All}
	q.choseGroups = groups != iggy.All
	if w.Stream != "" {
		q.groups &= inStream
		q.named &= inStream
		q.withGrants = groups.Has(iggy.Users)
	}
	if q.groups == 0 {
		return nil, &WordError{"groups", "holds nothing that is in a stream"}
	}
	return q.answer, nil
}

// Diff answers what is different between two moments: in one stream, or on the whole server.
func Diff(w Words, now time.Time) (Answer, error) {
	q, err := readDiff(w, now)
	if err != nil {
		return nil, err
	}
	return q.answer, nil
}

// Access answers who could do what, at a moment or over a period.
func Access(w Words, now time.Time) (Answer, error) {
	q, err := readAccess(w, now)
	switch {
	case err != nil:
		return nil, err
	case q.isPeriod:
		return q.answerDuring(q.during), nil
	}
	return q.answerAt(q.at), nil
}
