package inspect

import (
	"errors"
	"fmt"
	"time"

	"iggybridge/connector/event"
	"iggybridge/connector/feed"
)

// An order finds the first line of a file that no bridge could have written in that place.
// It is stricter than [event.Sequence], which accepts whatever does a reader no harm.
type order struct {
	// isSigned means that every event is known to be a bridge's own.
	isSigned bool
	// epochs has every epoch that has had an event, or that an event has named as the one before.
	epochs  map[string]*epochSeen
	current *epochSeen
	// lastMarker is the time of the last snapshot.
	lastMarker time.Time
	// hole is the first fault, while it is not known whether the missing event comes later.
	hole *hole
	// replay is set while lines from before the file's first may yet prove to be a repeat.
	replay *replay
}

type epochSeen struct {
	name, source string
	// first and last are the seqs that the file has. Last is zero for an epoch that ended before the file.
	first, last uint64
	// previous is the epoch that its first event names.
	previous string
}

// A hole is events that are missing before a line.
type hole struct {
	line int64
	// before names the event on that line.
	before      string
	epoch       string
	first, last uint64
}

// A replay is a run of lines that belong before the file's first. It is no fault if it leads up to
// that line and repeats it: the file then begins among events that were published twice.
type replay struct {
	// fault is that of its first line, which has the seq first. Its next line must have next.
	fault       error
	first, next uint64
}

// A standing is what a line that is in order still leaves unproved.
type standing int

const (
	followsOn standing = iota
	beginsAnew
	usesSeqAgain
	// precedesFile is of a [replay]. Questions pass over it, so the file does not cover it.
	precedesFile
)

func newOrder(isSigned bool) *order {
	return &order{isSigned: isSigned, epochs: map[string]*epochSeen{}}
}

// take returns a [*feed.LineError] for a line that is out of place. Of a hole it tells only
// when the missing event comes. If that never does, [order.pendingFault] has it.
func (o *order) take(line *feed.Line) (standing, error) {
	if o.hole != nil {
		return followsOn, o.explainHole(line)
	}
	if o.replay != nil {
		return precedesFile, o.followReplay(line)
	}
	standing, err := o.place(line)
	if err == nil {
		return standing, nil
	}
	fault := &feed.LineError{Line: line.Number, Err: fmt.Errorf("%s %w", feed.Name(&line.Event), err)}
	if errors.Is(err, errTooLate) && line.Epoch == o.current.name {
		o.replay = &replay{fault: fault, first: line.Seq, next: line.Seq + 1}
		return precedesFile, nil
	}
	return standing, fault
}

func (o *order) followReplay(line *feed.Line) error {
	r, epoch := o.replay, o.current
	isNext := line.Epoch == epoch.name && line.Source == epoch.source && line.Seq == r.next
	switch {
	case line.Seq == 0 && line.IsRepeat: // a heartbeat
		return nil
	case isNext && r.next < epoch.first:
		r.next++
		return nil
	case isNext && line.IsRepeat:
		epoch.first = r.first
		o.replay = nil
		return nil
	}
	return r.fault
}

var (
	errOfRoute     = errors.New("was inserted: it is a route's, not the feed's")
	errOtherFeed   = errors.New("was inserted: it is of another feed than the lines before it")
	errTooLate     = errors.New("is out of order: it belongs before earlier lines, so it was moved, or the exports were not concatenated oldest first")
	errOtherCopy   = errors.New("differs from an earlier line with that epoch and seq, so one of them was edited or inserted")
	errSkipsEpochs = errors.New("follows on from an earlier line than the one before it, so what lies between was inserted or moved")
)

func (o *order) place(line *feed.Line) (standing, error) {
	switch {
	case line.IsRepeat:
		return followsOn, nil
	case line.OfRoute():
		return followsOn, errOfRoute
	case line.Count() == 0 && line.Place == event.Foreign:
		return followsOn, errOtherFeed
	case line.Count() == 0:
		return followsOn, nil // a heartbeat before its epoch's first event, or a newer bridge's signal
	case o.current == nil:
		o.enter(line)
		return followsOn, nil
	case line.Epoch == o.current.name:
		return o.placeInEpoch(line)
	case o.epochs[line.Epoch] != nil:
		return followsOn, o.epochs[line.Epoch].whyNotAgain(line)
	}
	return o.placeNewEpoch(line)
}

func (o *order) placeInEpoch(line *feed.Line) (standing, error) {
	epoch := o.current
	before := seqBefore(line)
	switch {
	case line.Source != epoch.source:
		return followsOn, errOtherFeed
	case before > epoch.last:
		o.noteHole(line, epoch.name, epoch.last+1, before)
	case before == epoch.last:
		epoch.last = line.Count()
	case o.isSigned && line.Seq >= epoch.first && line.Place == event.AfterGap:
		// With a checkpoint in a file, a restore of Iggy after a crash gives other changes the same seqs.
		epoch.last = line.Seq
		return usesSeqAgain, nil
	default:
		return followsOn, epoch.whyNotAgain(line)
	}
	return followsOn, nil
}

// seqBefore returns that of the event which must come just before a line's.
func seqBefore(line *feed.Line) uint64 {
	if line.Seq == 0 {
		return line.Count()
	}
	return line.Seq - 1
}

// whyNotAgain is for an event that comes after its place in the epoch has been passed.
func (e *epochSeen) whyNotAgain(line *feed.Line) error {
	if e.first <= line.Seq && line.Seq <= e.last {
		return errOtherCopy
	}
	return errTooLate
}

func (o *order) placeNewEpoch(line *feed.Line) (standing, error) {
	previous := o.epochs[line.PrevEpoch]
	switch {
	case line.Source != o.current.source && line.PrevEpoch == "":
		return followsOn, errOtherFeed
	case line.Seq != 1:
		o.noteHole(line, line.Epoch, 1, seqBefore(line))
	case line.PrevEpoch == "":
		if line.Kind() == event.KindStarted && line.Time.Before(o.lastMarker) {
			return followsOn, errTooLate
		}
		o.enter(line)
		return beginsAnew, nil
	case previous == nil:
		o.noteHole(line, line.PrevEpoch, 1, line.PrevSeq)
	case previous.last > 0 && line.PrevSeq > previous.last:
		o.noteHole(line, line.PrevEpoch, previous.last+1, line.PrevSeq)
	case previous != o.current && !o.mayForgetEpoch(line):
		return followsOn, errSkipsEpochs
	default:
		// It may follow the middle of that epoch, since a checkpoint in a file can be behind what was published.
		o.enter(line)
	}
	return followsOn, nil
}

// mayForgetEpoch reports whether the bridge that opened an epoch had a reason not to know of the current one:
// it crashed just after that one's first event, or the broker was rolled back, which a reset outranks.
func (o *order) mayForgetEpoch(opener *feed.Line) bool {
	crashed := o.current.last == 1 && o.current.previous == opener.PrevEpoch
	reason := opener.Opens().Reason
	return crashed || reason == event.DestinationLost || reason == event.Reset
}

func (o *order) enter(line *feed.Line) {
	o.current = &epochSeen{name: line.Epoch, source: line.Source, first: seqBefore(line) + 1, last: line.Count(), previous: line.PrevEpoch}
	o.epochs[line.Epoch] = o.current
	if line.PrevEpoch != "" && o.epochs[line.PrevEpoch] == nil {
		o.epochs[line.PrevEpoch] = &epochSeen{name: line.PrevEpoch}
	}
	if line.Kind() == event.KindStarted {
		o.lastMarker = line.Time
	}
}

func (o *order) noteHole(line *feed.Line, epoch string, first, last uint64) {
	o.hole = &hole{line: line.Number, before: feed.Name(&line.Event), epoch: epoch, first: first, last: last}
}

// explainHole returns the hole as a reordering if a line has its first event.
func (o *order) explainHole(line *feed.Line) error {
	h := o.hole
	if line.Epoch != h.epoch || line.Seq != h.first {
		return nil
	}
	o.hole = nil
	return &feed.LineError{Line: h.line, Err: fmt.Errorf("%s is out of order: it comes before seq %d of epoch %.80q, which is on line %d",
		h.before, h.first, h.epoch, line.Number)}
}

// pendingFault returns a fault that no later line has explained. A hole is then a removal.
func (o *order) pendingFault() error {
	if o.replay != nil {
		return o.replay.fault
	}
	h := o.hole
	if h == nil {
		return nil
	}
	missing := fmt.Sprintf("seq %d", h.first)
	if h.last > h.first {
		missing = fmt.Sprintf("seqs %d to %d", h.first, h.last)
	}
	return &feed.LineError{Line: h.line, Err: fmt.Errorf("events are missing before %s: the file lacks %s of epoch %.80q, "+
		"so lines were removed, or an export was left out", h.before, missing, h.epoch)}
}
