package history

import (
	"fmt"
	"strings"

	"iggybridge/connector/entity"
	"iggybridge/connector/iggy"
)

// groupList names groups in a sentence.
func groupList(groups iggy.Groups) string { return strings.Join(groups.Names(), ", ") }

// span says when a gap was.
func (g Gap) span() string {
	switch {
	case g.From.exists() && g.To.exists():
		return fmt.Sprintf("between %s and %s", g.From, g.To)
	case g.From.exists():
		return fmt.Sprintf("after %s", g.From)
	case g.To.exists():
		return fmt.Sprintf("before %s", g.To)
	}
	return "so far"
}

// describe returns the note on a gap.
func (g Gap) describe() string {
	switch {
	case g.cause == beforeStart && g.To.exists():
		return fmt.Sprintf("The feed cannot speak for the time before %s, where its exact history begins.", g.To)
	case g.cause == beforeStart:
		return "The feed holds no snapshot of that time, so changes may be missing."
	case g.lastsThroughout():
		return fmt.Sprintf("The feed does not carry %s.", groupList(g.Groups))
	case g.cause == notCarried:
		return fmt.Sprintf("The feed does not carry %s %s.", groupList(g.Groups), g.span())
	}
	return fmt.Sprintf("The feed has a gap %s: %s.", g.span(), entity.NewGap(g.reason, g.Groups).Summary)
}

// An extent is how much of a window the feed can speak for.
type extent int

const (
	wholeWindow extent = iota
	upToLastSign
	partOfWindow
)

func (f Feed) noteBounds(w window) {
	since, until := "the feed's start", f.named(Moment{}).String()
	if !w.since.IsZero() {
		since = formatStart(w.since)
	}
	if !w.until.IsZero() {
		until = formatEnd(w.until)
	}
	f.note("This is from %s to %s.", since, until)
}

// noteWindow names the window of an answer, the gaps in it, and any part after the last sign of life.
func (f Feed) noteWindow(w window, gaps []Gap, cover *recorder) extent {
	f.noteBounds(w)
	reach := wholeWindow
	for _, gap := range gaps {
		f.note("%s", gap.describe())
		notAskedFor := gap.cause == beforeStart && w.since.IsZero() && gap.To.exists()
		if !notAskedFor && !gap.lastsThroughout() {
			reach = partOfWindow
		}
	}
	if last := cover.reached; last.exists() && !(Moment{Time: w.until}).reachedBy(last) {
		f.note("The feed cannot speak for the time after %s, its last sign of life.", last)
		reach = max(reach, upToLastSign)
		if w.since.After(last.Time) {
			reach = partOfWindow
		}
	}
	f.noteClocks(cover.clocks)
	return reach
}

// lastsThroughout reports whether g is of groups that the feed has never carried.
func (g Gap) lastsThroughout() bool {
	return g.cause == notCarried && !g.From.exists() && !g.To.exists()
}

func (f Feed) noteClocks(c clocks) {
	if text := c.describe(); text != "" {
		f.note("%s", text)
	}
}

// noteMoment names the moment of a state.
func (f Feed) noteMoment(s *State) {
	switch {
	case s.At.Op != 0:
		f.note("This is as it was after %s.", s.At)
	case !s.isAsOfLastSign:
		f.note("This is as it was at %s, after op %d.", s.At, s.Known.Op)
	default:
		f.note("This is for %s.", s.At)
	}
	f.noteLastSign(s)
	f.noteClocks(s.clocks)
}

func (f Feed) noteLastSign(s *State) {
	if s.isAsOfLastSign {
		f.note("The feed is complete up to %s, its last sign of life, so the answer is as of then.", s.Known)
	}
	if s.unfinished != 0 {
		f.note("The feed ends inside op %d, so this lacks some of what that op did to %s. Ask again, or ask for op %d.",
			s.Known.Op, groupList(s.unfinished), s.Known.Op-1)
	}
}

// noteMissing says which of some groups a state lacks, and why.
func (f Feed) noteMissing(s *State, groups iggy.Groups) {
	if missing := groups &^ s.Groups &^ s.Lost; missing != 0 {
		f.note("The feed does not carry %s.", groupList(missing))
	}
	if missing := groups & s.Lost; missing != 0 {
		f.note("This leaves out %s, since %s is inside a loss of their history, %s.", groupList(missing), s.At, s.loss.span())
	}
}

func refuseNotCarried(groups iggy.Groups, when string) *Refusal {
	return &Refusal{Reason: fmt.Sprintf("the feed does not carry %s %s: add them to BRIDGE_GROUPS", groupList(groups), when)}
}
