// Package history answers questions about the past from a stored feed alone:
// what changed, what existed, and who had access.
//
// Each answer folds the feed from the nearest snapshot. What the feed cannot
// show exactly is refused, never guessed.
package history

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/feed"
)

// A Feed is asked the questions. It is safe for concurrent use if its functions are.
type Feed struct {
	Reader connector.FeedReader
	// MaxItems, if set, bounds the memory of an answer: it fails with [ErrTooLarge] on a larger state.
	MaxItems int
	// Progress, if set, is told after each batch how many of the offsets for an answer have been read. The reading waits for it.
	Progress func(done, total int64)
	// Note, if set, is told what the asker should know besides the answer.
	Note func(text string)
}

func (f Feed) note(format string, args ...any) {
	if f.Note != nil {
		f.Note(fmt.Sprintf(format, args...))
	}
}

// A Moment is a time, an op of the newest history or, as the zero value, the present.
type Moment struct {
	Time time.Time
	Op   uint64
}

func (m Moment) String() string {
	switch {
	case m.Op != 0:
		return fmt.Sprint("op ", m.Op)
	case !m.Time.IsZero():
		return FormatTime(m.Time)
	}
	return "the present"
}

// FormatTime keeps every digit, so that the text names the same moment when it is passed back.
func FormatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// A Point is a place in the feed at which the state is known exactly.
type Point struct {
	Time time.Time
	Op   uint64
}

func pointOf(s feed.Snapshot) Point { return Point{s.Time, s.Op} }

func (p Point) String() string { return fmt.Sprintf("%s (op %d)", FormatTime(p.Time), p.Op) }

// A Refusal is the error for a question that the feed cannot answer exactly.
type Refusal struct { //nolint:errname // an answer rather than a fault
	Reason string
	// Nearest holds the closest points that the feed can show, if there are any.
	Nearest []Point
}

func (r *Refusal) Error() string {
	switch len(r.Nearest) {
	case 0:
		return r.Reason
	case 1:
		return fmt.Sprintf("%s: the nearest moment that the feed can show is %s", r.Reason, r.Nearest[0])
	}
	return fmt.Sprintf("%s: the nearest moments that the feed can show are %s and %s", r.Reason, r.Nearest[0], r.Nearest[1])
}

// A NotFoundError is for a name that nothing had at the moment.
type NotFoundError struct {
	// Noun is what was looked for, such as "stream".
	Noun, Name string
	At         Moment
	// Nearest holds the most similar names that did exist.
	Nearest []string
}

func (e *NotFoundError) Error() string {
	name := fmt.Sprintf("%q", e.Name)
	if mayHoldPassword(e.Name) {
		name = "of that name"
	}
	text := fmt.Sprintf("there was no %s %s at %s", e.Noun, name, e.At)
	if e.At == (Moment{}) {
		text = fmt.Sprintf("there is no %s %s", e.Noun, name)
	}
	if len(e.Nearest) == 0 {
		return text + ", nor any other"
	}
	quoted := make([]string, len(e.Nearest))
	for i, name := range e.Nearest {
		quoted[i] = fmt.Sprintf("%q", name)
	}
	return text + ": the nearest names are " + strings.Join(quoted, ", ")
}

// mayHoldPassword reports whether an argument looks like an address that was given by mistake.
func mayHoldPassword(text string) bool {
	return strings.Contains(text, "://") || strings.Contains(text, "@") && strings.Contains(text, ":")
}

// ErrTooLarge means that the server's state has more than [Feed.MaxItems] items.
var ErrTooLarge = errors.New("the server's state is too large to be held here: use the commands log, show and access")

// base returns the snapshot from which a moment is reached, or a [*Refusal].
func (h held) base(ctx context.Context, at Moment) (s feed.Snapshot, err error) {
	oldest := "the feed's oldest snapshot"
	switch {
	case at.Op != 0:
		s, err = feed.AtOp(ctx, h, at.Op)
		oldest += " of the server's newest history"
	case !at.Time.IsZero():
		s, err = feed.AtTime(ctx, h, at.Time)
	default:
		s, err = feed.Newest(ctx, h)
	}
	if !errors.Is(err, feed.ErrNone) {
		return s, err
	}
	if s.Epoch == "" {
		if s, err = h.oldest(ctx); err != nil {
			return s, err
		}
	}
	return s, &Refusal{fmt.Sprintf("%s is before %s", at, oldest), []Point{pointOf(s)}}
}

func (h held) oldest(ctx context.Context) (feed.Snapshot, error) {
	s, err := feed.Oldest(ctx, h)
	switch {
	case !errors.Is(err, feed.ErrNone):
		return s, err
	case h.end == 0:
		return s, &Refusal{Reason: "the feed is empty or does not exist: start the bridge, or check that these settings name its stream or topic"}
	}
	return s, &Refusal{Reason: "the feed holds no whole snapshot: wait for the one under way, or ask the bridge for one with POST /rebuild"}
}
