package entity

import (
	"encoding/json"
	"time"

	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
	"iggybridge/internal/base/intern"
)

// A Fold turns the events of a feed, taken in order, into entity events. It
// ignores repeats and foreign events, and notices holes by itself. It is not
// safe for concurrent use.
//
// It needs a base to be exact: a whole snapshot, or the first event of a feed
// that begins at op 1. A fold that begins at any base goes on like one that began before it.
type Fold struct {
	scope       Scope
	sharesItems bool
	sequence    event.Sequence

	// state is what the events that were given add up to. It is the server's in the groups that are exact.
	state *mirror.State
	// stateLog is the log whose ids the state holds. It trails logID between a wipe and its snapshot.
	stateLog string
	known    knowledge
	departed departed
	// base is the epoch of the last base.
	base string
	// unmended is what gaps have told of since then.
	unmended loss
	staged   *snapshot // between the markers
	// inHole means that ApplyHole has told of a gap since the last event.
	inHole bool

	logID  string
	op     uint64
	time   time.Time
	folded foldedRecords

	out output
}

// NewFold returns a fold that knows nothing yet. Its first snapshot gives the
// initial events. Records before that give events that are not exact.
func NewFold(scope Scope) *Fold {
	return &Fold{
		scope: scope,
		state: mirror.New(iggy.Known),
		known: knowledge{carried: iggy.Known, tracked: iggy.Known},
	}
}

// ShareItems makes f hold its items in common with the other folds that do. It
// costs some time, and saves memory if there are several.
func (f *Fold) ShareItems() { f.sharesItems = true }

// State returns all that is known. Only read it, and not after the next Apply.
// During a loss, a fold with [Scope.Streams] leaves out what it cannot place.
func (f *Fold) State() *mirror.State { return f.state }

// HasBase reports whether there has been a whole snapshot, or the feed began at op 1.
func (f *Fold) HasBase() bool { return f.base != "" }

// Base returns the epoch of the last base.
func (f *Fold) Base() string { return f.base }

// Groups returns the groups that the feed carries.
func (f *Fold) Groups() iggy.Groups { return f.known.carried }

// Lost returns the groups in which the state may not be the server's at Op. Without a base, that is all.
func (f *Fold) Lost() iggy.Groups { return f.known.tracked &^ f.known.exact }

// Gap sums up the gaps that no snapshot has mended yet. It is nil if there are none.
func (f *Fold) Gap() *Gap {
	if f.unmended.groups == 0 {
		return nil
	}
	return NewGap(f.unmended.reason, f.unmended.groups)
}

// Withholds reports whether records may be left out until the next snapshot,
// because it is not known whether their streams are within [Scope.Streams].
func (f *Fold) Withholds() bool { return f.scope.byName() && f.Lost().Has(iggy.Streams) }

// LogID names the history in which Op counts.
func (f *Fold) LogID() string { return f.logID }

// Op returns the op of the last record, snapshot or heartbeat.
func (f *Fold) Op() uint64 { return f.op }

// Time returns the time of the last record, snapshot or heartbeat that had one.
func (f *Fold) Time() time.Time { return f.time }

// Place says where e would stand if it were applied next.
func (f *Fold) Place(e *event.Event) event.Place {
	if e.OfRoute() {
		return event.Foreign
	}
	return f.sequence.Place(e)
}

// Apply folds the next event of the feed, which must come from [event.Decode],
// and passes its entity events to emit, which may keep them. With a nil emit it
// builds none, and is much faster.
//
// It returns the first error of emit, and does not call it again. The event is folded all the same.
func (f *Fold) Apply(e event.Event, emit func(*Event) error) error {
	if e.OfRoute() {
		return nil
	}
	f.out = output{emit: emit, time: e.Time, origin: e.ID, epoch: e.Epoch, seq: e.Seq}
	f.take(&e)
	return f.out.finish()
}

// ApplyHole stands in for Apply at an event that cannot be trusted, and emits a gap whose id comes from the one given.
// Several such events in a row make one gap. Inside a snapshot it emits nothing: the snapshot shows by itself whether it lacks an event.
func (f *Fold) ApplyHole(id string, emit func(*Event) error) error {
	if f.staged != nil || f.inHole {
		return nil
	}
	f.inHole = true
	f.out = output{emit: emit, time: f.time, origin: id, epoch: f.sequence.Epoch(), seq: f.sequence.Seq()}
	f.lose(FeedGap, iggy.Known)
	return f.out.finish()
}

func (f *Fold) take(e *event.Event) {
	sameEpoch := e.Epoch == f.sequence.Epoch()
	seqUsedAgain := sameEpoch && e.Seq != 0 && e.Seq <= f.sequence.Seq()
	place := f.sequence.Observe(e)
	if place.Ignored() {
		return
	}
	holeIsTold := f.inHole
	f.inHole = false
	kind := e.Kind()
	switch {
	case kind == event.KindStarted:
		f.begin(e, place)
		return
	case seqUsedAgain: // the server was restored under a bridge that had not saved its place
		f.lose(event.Reset, iggy.Known)
	case e.BeginsLog() && !f.HasBase():
		f.beginLog(e)
	case kind == event.KindChange && e.Seq == 1:
		f.openWithoutSnapshot(e, place)
	case place == event.AfterGap && !holeIsTold:
		f.lose(FeedGap, iggy.Known)
	}
	switch kind {
	case event.KindChange:
		f.change(e)
	case event.KindItem:
		f.stage(e)
	case event.KindCompleted:
		f.complete(e)
	case event.KindHeartbeat:
		f.heartbeat(e)
	}
}

// beginLog takes the empty server before op 1 as the base.
func (f *Fold) beginLog(e *event.Event) {
	opening, _ := e.Opening()
	toldOfOthers := f.unmended.groups != 0
	f.enterLog(e.LogID, 0)
	f.rebase(e.Epoch, mirror.New(iggy.Known), opening.Groups)
	f.known.based &^= opening.Lost
	f.unmended = loss{}
	if toldOfOthers {
		f.resync(event.Initial, 0)
	} else {
		f.emitSynced()
	}
	f.lose(opening.Reason, opening.Lost)
}

// openWithoutSnapshot is for a rescue, or for the changes after an interrupted snapshot.
func (f *Fold) openWithoutSnapshot(e *event.Event, place event.Place) {
	f.staged = nil
	opening, found := e.Opening()
	if !found {
		f.lose(FeedGap, iggy.Known)
		return
	}
	lost := opening.Lost | (opening.Groups ^ f.known.carried)
	f.known.carried = opening.Groups
	f.known.tracked |= opening.Groups
	if place == event.AfterGap {
		lost = iggy.Known
	}
	f.lose(reasonOfLoss(opening.Reason, lost), lost)
}

func (f *Fold) heartbeat(e *event.Event) {
	var beat event.Heartbeat
	if json.Unmarshal(e.Data, &beat) != nil || e.Epoch != f.sequence.Epoch() || f.staged != nil {
		return
	}
	if e.LogID != f.logID {
		f.lose(FeedGap, iggy.Known) // a marker would have come first
		return
	}
	f.op = max(f.op, beat.Op)
	if e.Time.After(f.time) {
		f.time = e.Time
	}
}

func (f *Fold) reach(op uint64, at time.Time) {
	f.op = op
	if !at.IsZero() {
		f.time = at
	}
}

// enterLog notes that what follows op is of another history.
func (f *Fold) enterLog(logID string, op uint64) {
	f.logID, f.op, f.folded = logID, op, foldedUpTo(op)
}

// rebase replaces all that is known with a state that is exact in these groups.
func (f *Fold) rebase(epoch string, state *mirror.State, groups iggy.Groups) {
	f.base, f.state, f.stateLog = epoch, state, f.logID
	f.known = knowledge{carried: groups, tracked: groups, based: groups, exact: groups}
	f.departed = departed{}
	f.staged = nil
}

func (f *Fold) set(c mirror.Change) { f.state.Set(c.Group, c.Subject, f.keep(c.After)) }

// keep returns the copy of an item that a state should hold.
func (f *Fold) keep(item []byte) []byte {
	if f.sharesItems {
		return intern.Bytes(item)
	}
	return item
}
