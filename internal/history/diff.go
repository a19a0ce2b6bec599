package history

import (
	"context"
	"errors"
	"io"
	"iter"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
)

type diffQuestion struct {
	stream   string
	from, to Moment
}

func readDiff(w Words, now time.Time) (diffQuestion, error) {
	if w.Since == "" {
		return diffQuestion{}, &WordError{"since", "is required: name the moment to compare with"}
	}
	since, until, err := w.bounds(now)
	q := diffQuestion{
		stream: w.Stream,
		from:   Moment{Time: since.First, excludesTime: true, typed: since},
		to:     momentAtEnd(until, now),
	}
	return q, err
}

func (q diffQuestion) groups() iggy.Groups {
	if q.stream != "" {
		return iggy.Resource & inStream
	}
	return iggy.Resource
}

func (q diffQuestion) answer(ctx context.Context, f Feed, out io.Writer, format Format) error {
	lines := newDiffWriter(out, format)
	if err := q.list(ctx, f, lines.write); err != nil {
		return err
	}
	return lines.finish()
}

func (q diffQuestion) list(ctx context.Context, f Feed, visit func(subject string, c *entity.Change) error) error {
	c, err := q.compare(ctx, f)
	if err != nil {
		return err
	}
	f.note("This is the difference between %s and %s, which is from op %d to op %d.", q.from, f.named(q.to), c.before.Known.Op, c.after.Known.Op)
	f.noteLastSign(c.after)
	f.noteClocks(c.after.clocks)
	if missing := q.groups() &^ c.groups; missing != 0 {
		f.note("This leaves out %s, which the feed does not carry at both moments.", groupList(missing))
	}

	differs := false
	for difference := range c.differences() {
		differs = true
		if err := visit(difference.Subject, entity.Describe(difference, c.before.items, c.after.items)); err != nil {
			return err
		}
	}
	switch {
	case c.before.isAsOfLastSign:
		f.note("Both moments are after that sign, so the feed cannot say what differs.")
	case !differs:
		f.note("Nothing differs.")
	}
	return nil
}

// A comparison is two exact states.
type comparison struct {
	before, after *State
	// groups are those to compare.
	groups iggy.Groups
	// streams, if set, holds those that had the wanted name at either moment.
	streams identities
}

func (q diffQuestion) compare(ctx context.Context, f Feed) (c comparison, err error) {
	pinned, err := f.pin(ctx)
	if err != nil {
		return c, err
	}
	c.after, err = f.stateAt(ctx, pinned, q.to, q.groups())
	if refusal, refused := errors.AsType[*Refusal](err); refused {
		refusal.OfEnd = true
	}
	if err != nil {
		return c, err
	}
	// If the name is gone by the end, the second read must also tell when it existed.
	var names *census
	_, missingAtEnd := c.after.findPath(q.stream, "")
	if _, isGone := errors.AsType[*NotFoundError](missingAtEnd); isGone {
		c.before, names, err = f.stateWithCensus(ctx, pinned, q.from, q.to, q.groups())
	} else {
		c.before, err = f.stateAt(ctx, pinned, q.from, q.groups())
	}
	if err != nil {
		return c, err
	}
	c.groups = q.groups() & c.before.Groups & c.after.Groups
	if c.groups == 0 {
		return c, refuseNotCarried(q.groups(), "at both moments")
	}
	if q.stream == "" {
		return c, nil
	}

	c.streams = identities{}
	for _, state := range []*State{c.before, c.after} {
		if stream, err := state.findPath(q.stream, ""); err == nil {
			c.streams[stream.identity()] = true
		}
	}
	if len(c.streams) == 0 {
		return c, f.explainMissing(ctx, pinned, c.after, names, missingAtEnd)
	}
	return c, nil
}

func (c comparison) differences() iter.Seq[mirror.Change] {
	between := mirror.Succession
	if c.before.logID != c.after.logID {
		between = mirror.Replacement
	}
	return func(yield func(mirror.Change) bool) {
		for difference := range between(c.before.items, c.after.items) {
			if c.selects(difference) && !yield(difference) {
				return
			}
		}
	}
}

func (c comparison) selects(difference mirror.Change) bool {
	if !c.groups.Has(difference.Group) {
		return false
	}
	holder := c.after
	if difference.After == nil {
		holder = c.before
	}
	stream := mirror.Ancestor(difference.Subject, 1)
	return c.streams.allows(identityOf(iggy.Streams, stream, holder.items.Get(iggy.Streams, stream)))
}
