package event

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"iggybridge/internal/base/rawjson"
)

// Place is where an event stands to those before it.
type Place int

// The places of an event.
const (
	// InOrder follows the last event, or is the first.
	InOrder Place = iota
	// Repeat is at or before a place that has been passed.
	Repeat
	// AfterGap is new, but events before it may be missing.
	AfterGap
	// Foreign has another source than the events before it, or is a route's among the feed's.
	Foreign
)

// Ignored reports whether a reader should pass over an event with this place.
func (p Place) Ignored() bool { return p == Repeat || p == Foreign }

// remembered bounds the epochs, and the ids of changes, that a Sequence keeps.
// A bridge repeats one batch at most, which is smaller.
const remembered = 1024

// A Sequence follows a feed or a route that is read in order, and finds its
// repeats, its gaps and what others have put among its events. The zero value
// is ready. It is not safe for concurrent use.
type Sequence struct {
	author author
	// authorKnown is false while there has only been a lone event from the middle of an epoch, which may itself be foreign.
	authorKnown bool

	epoch string
	seq   uint64
	// changes holds the running epoch's latest, each at its seq modulo the length.
	changes []numberedChange
	// ended has the last seq of earlier epochs, and endedOrder their names, oldest first.
	ended      map[string]uint64
	endedOrder []string

	newest newest
}

// An author is one feed, or the routes of one source.
type author struct {
	source string
	route  bool
}

func authorOf(e *Event) author { return author{e.Source, e.OfRoute()} }

type numberedChange struct {
	seq uint64
	id  string
}

// Epoch returns that of the last event that was not ignored.
func (s *Sequence) Epoch() string { return s.epoch }

// Seq returns how far that epoch has come.
func (s *Sequence) Seq() uint64 { return s.seq }

// Observe places e, and moves on to it unless it is to be ignored. So each gap is reported once.
func (s *Sequence) Observe(e *Event) Place {
	place := s.Place(e)
	if seq := countOf(e); seq > 0 && !place.Ignored() {
		s.moveTo(e, seq)
	}
	return place
}

// Place is like [Sequence.Observe], but does not move.
func (s *Sequence) Place(e *Event) Place {
	seq := countOf(e)
	switch {
	case s.epoch == "":
		return InOrder
	case authorOf(e) != s.author && s.authorKnown && !s.continuedBy(e):
		return Foreign
	case e.Epoch == s.epoch:
		return s.placeInEpoch(e, seq)
	}
	return s.placeInAnotherEpoch(e, seq)
}

// countOf returns how many events its epoch has had with e. It is zero for a newer bridge's signal.
func countOf(e *Event) uint64 {
	if e.Seq == 0 && e.Kind() == KindHeartbeat {
		return numberIn(e.Data, "last_seq")
	}
	return e.Seq
}

func numberIn(data []byte, field string) uint64 {
	n, _ := strconv.ParseUint(string(rawjson.Get(data, field)), 10, 64) // what is no number counts as zero
	return n
}

// continuedBy reports whether e opens the very next epoch. A feed keeps its order when its source is changed.
func (s *Sequence) continuedBy(e *Event) bool {
	return e.Seq == 1 && e.PrevEpoch == s.epoch && e.PrevSeq == s.seq && e.OfRoute() == s.author.route
}

func (s *Sequence) placeInEpoch(e *Event, seq uint64) Place {
	expected := s.seq + 1
	if e.Seq == 0 {
		expected = s.seq
	}
	switch {
	case seq == expected, seq == 0 && e.Kind() != KindHeartbeat:
		return InOrder
	case seq > expected, s.hadAnotherChangeAt(e):
		return AfterGap
	}
	return Repeat
}

// hadAnotherChangeAt is for a checkpoint in a file, which uses seqs again if
// Iggy is restored while the bridge is down after a crash.
func (s *Sequence) hadAnotherChangeAt(e *Event) bool {
	if s.changes == nil || e.Seq == 0 {
		return false
	}
	had := s.changes[e.Seq%remembered]
	return had.seq == e.Seq && had.id != e.ID
}

func (s *Sequence) placeInAnotherEpoch(e *Event, seq uint64) Place {
	last, passed := s.ended[e.Epoch]
	// A checkpoint in a file can be behind what was published, so an epoch may follow the middle of another.
	followsKnown := e.Seq == 1 && e.PrevEpoch != "" && e.PrevSeq <= s.lastSeqOf(e.PrevEpoch)
	// A bridge that cannot trust what the feed holds goes back to Iggy's oldest change, and names no epoch before.
	rescuesAfresh := e.Seq == 1 && e.PrevEpoch == "" && e.Reason == DestinationLost
	switch {
	case s.continuedBy(e):
		return InOrder // even into a known epoch, for a reader that went back to before its first
	case passed && seq <= last:
		return Repeat
	case followsKnown:
		return InOrder
	case rescuesAfresh:
		return AfterGap
	case authorOf(e) == s.author && s.newest.isAfter(e):
		return Repeat // of an epoch from before the reading began
	case seq == 0:
		return InOrder // its epoch has had no event yet
	case e.PrevEpoch == "" && e.Kind() == KindStarted:
		return InOrder // a marker tells of its own losses
	}
	return AfterGap
}

func (s *Sequence) lastSeqOf(epoch string) uint64 {
	if epoch == s.epoch {
		return s.seq
	}
	return s.ended[epoch]
}

func (s *Sequence) moveTo(e *Event, seq uint64) {
	if e.Seq == 1 || e.Epoch == s.epoch && authorOf(e) == s.author {
		s.authorKnown = true
	}
	if e.Epoch != s.epoch {
		s.noteEnded(s.epoch, s.seq)
		s.noteEnded(e.PrevEpoch, e.PrevSeq)
		clear(s.changes)
	}
	s.author, s.epoch, s.seq = authorOf(e), e.Epoch, seq
	if e.Kind() == KindChange {
		if s.changes == nil {
			s.changes = make([]numberedChange, remembered)
		}
		s.changes[seq%remembered] = numberedChange{seq, e.ID}
	}
	s.newest.note(e)
}

func (s *Sequence) noteEnded(epoch string, seq uint64) {
	if epoch == "" {
		return
	}
	if s.ended == nil {
		s.ended = map[string]uint64{}
	}
	if _, known := s.ended[epoch]; !known {
		s.endedOrder = append(s.endedOrder, epoch)
	}
	s.ended[epoch] = max(s.ended[epoch], seq)
	if len(s.endedOrder) > remembered {
		delete(s.ended, s.endedOrder[0])
		s.endedOrder = s.endedOrder[1:]
	}
}

// newest is how far a feed has come in Iggy's log and in time. It places an
// event whose epoch is not known: one from the past is a repeat, and any other shows a gap.
//
// To mistake a gap for a repeat only puts its discovery off, until a later event.
type newest struct {
	logID string
	op    uint64
	// changedAt is by Iggy's clock, and sentAt by the bridge's.
	changedAt, sentAt time.Time
}

func (n *newest) note(e *Event) {
	switch e.Kind() {
	case KindChange:
		n.logID, n.op, n.changedAt = e.LogID, opOfChange(e), e.Time
	case KindStarted:
		n.logID, n.op = e.LogID, numberIn(e.Data, "op")
		n.sentAt = e.Time
		n.changedAt = e.Time // for want of better: a history that a restore has undone may have had higher ops
	case KindItem, KindCompleted, KindHeartbeat:
		if e.Time.After(n.sentAt) {
			n.sentAt = e.Time
		}
	}
}

// isAfter reports whether the feed has come further than e.
func (n *newest) isAfter(e *Event) bool {
	precedes := func(t time.Time) bool { return !e.Time.IsZero() && e.Time.Before(t) }
	switch {
	case e.OfRoute():
		return false // a route that starts afresh may go back in time
	case e.Kind() != KindChange:
		return precedes(cmp.Or(n.sentAt, n.changedAt))
	case e.LogID != n.logID:
		return precedes(n.sentAt) || precedes(n.changedAt)
	}
	op := opOfChange(e)
	return op != 0 && op <= n.op || precedes(n.changedAt)
}

func opOfChange(e *Event) uint64 {
	digits, _, _ := strings.Cut(e.ID, "-")
	op, _ := strconv.ParseUint(digits, 10, 64) // what is no number counts as zero
	return op
}
