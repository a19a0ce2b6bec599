package history

import (
	"fmt"
	"time"

	"iggybridge/connector/feed"
)

// A Moment is what a question asks about: a time, an op of the server's newest
// history or, as the zero value, the present.
type Moment struct {
	Time time.Time
	Op   uint64
}

// IsPresent reports whether m names neither a time nor an op.
func (m Moment) IsPresent() bool { return m == Moment{} }

func (m Moment) String() string {
	switch {
	case m.Op != 0:
		return fmt.Sprint("op ", m.Op)
	case !m.Time.IsZero():
		return FormatTime(m.Time)
	}
	return "the present"
}

// reachedBy reports whether m is at or before p. No point reaches the present.
func (m Moment) reachedBy(p Point) bool {
	opReached := m.Op != 0 && m.Op <= p.Op
	timeReached := !m.Time.IsZero() && !m.Time.After(p.Time)
	return opReached || timeReached
}

// FormatTime keeps every digit, so that the text names the same moment when it is passed back.
func FormatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// A Point is a time and an op at which the feed shows the state exactly.
type Point struct {
	Time time.Time
	Op   uint64
}

func pointOf(s feed.Snapshot) Point { return Point{Time: s.Time, Op: s.Op} }

func (p Point) String() string { return fmt.Sprintf("%s (op %d)", FormatTime(p.Time), p.Op) }
