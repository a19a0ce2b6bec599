package history

import (
	"fmt"
	"time"

	"iggybridge/internal/base/human"
)

// A Moment is what a question asks about: a time, an op of the server's newest
// history or, as the zero value, the present.
type Moment struct {
	Time time.Time
	Op   uint64

	// excludesTime leaves out the changes of Time itself, as the start of a diff does.
	excludesTime bool
	// typed is all that the asker's text covers, if there was one.
	typed human.Span
	// inFile means that the zero value is the end of a file, which is not the present.
	inFile bool
}

// IsPresent reports whether m names neither a time nor an op.
func (m Moment) IsPresent() bool { return m.Op == 0 && m.Time.IsZero() }

func (m Moment) String() string {
	switch {
	case m.Op != 0:
		return fmt.Sprint("op ", m.Op)
	case m.excludesTime:
		return formatStart(m.Time)
	case !m.Time.IsZero():
		return formatEnd(m.Time)
	case m.inFile:
		return endOfFile
	}
	return "the present"
}

// latest returns the time of the last change that m would include. Iggy counts in microseconds.
func (m Moment) latest() time.Time {
	latest := m.Time
	if m.excludesTime {
		latest = latest.Add(-time.Nanosecond)
	}
	return latest.Truncate(time.Microsecond)
}

// reachedBy reports whether m is at or before p. No point reaches the present.
func (m Moment) reachedBy(p Point) bool {
	opReached := m.Op != 0 && m.Op <= p.Op
	timeReached := !m.Time.IsZero() && !m.latest().After(p.Time)
	return opReached || timeReached
}

// mayBeCopiedFrom reports whether m is what was printed beside a change of this time.
func (m Moment) mayBeCopiedFrom(change time.Time) bool {
	return !change.IsZero() && (change.Equal(m.Time) || m.typed.Holds(change))
}

// A Point is a time and an op at which the feed shows the state exactly.
type Point struct {
	Time time.Time
	Op   uint64
}

func (p Point) exists() bool { return !p.Time.IsZero() }

func (p Point) String() string { return fmt.Sprintf("%s (op %d)", formatExact(p.Time), p.Op) }

// A window is a length of time. Its bounds are inclusive, and open where they are zero.
type window struct{ since, until time.Time }

func (w window) holds(t time.Time) bool {
	return !t.Before(w.since) && (w.until.IsZero() || !t.After(w.until))
}

// FormatTime returns a time in UTC that names the same instant when it is passed back.
func FormatTime(t time.Time) string { return formatExact(t.UTC()) }

// formatExact always has a fraction, since a time without one covers its whole second.
func formatExact(t time.Time) string {
	if t.Nanosecond() == 0 {
		return t.Format("2006-01-02T15:04:05.000Z07:00")
	}
	return t.Format(time.RFC3339Nano)
}

// formatStart and formatEnd return the shortest RFC 3339 that means t as the start of a window, and as its end.
func formatStart(t time.Time) string { return t.Format(time.RFC3339Nano) }

func formatEnd(t time.Time) string {
	endsSecond := t.Add(time.Nanosecond).Nanosecond() == 0
	if endsSecond {
		return t.Format(time.RFC3339)
	}
	return formatExact(t)
}

func laterOf(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
