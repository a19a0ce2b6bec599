package entity

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
	"iggybridge/internal/base/rawjson"
)

// A snapshot is staged until its end marker. Its state begins as a clone of the
// known one, so that it takes memory only for what differs.
type snapshot struct {
	event.Started
	state *mirror.State
	items int
	// highest has each group's last subject, in their order as text. Up to there, the state holds only the snapshot's items.
	highest map[iggy.Groups]string
}

func (f *Fold) begin(e *event.Event, place event.Place) {
	s := &snapshot{state: f.state.Clone(), highest: map[iggy.Groups]string{}}
	if json.Unmarshal(e.Data, &s.Started) != nil {
		f.lose(FeedGap, iggy.Known)
		return
	}
	f.known.tracked |= iggy.GroupsNamed(s.Groups)
	lost := iggy.GroupsNamed(s.Lost)
	reason := s.Reason
	if lost == 0 {
		reason = FeedGap // if anything is lost, the marker does not say why
	}
	followsOn := place == event.InOrder && e.PrevEpoch != "" && s.LogID == f.logID
	if !followsOn {
		lost = iggy.Known
	}
	if s.LogID != f.logID || s.Reason == event.Reset {
		f.enterLog(s.LogID, s.Op)
	}
	f.lose(reason, lost)
	f.staged = s
}

func (f *Fold) stage(e *event.Event) {
	s := f.staged
	if s == nil {
		return
	}
	s.items++
	group, subject := iggy.GroupNamed(strings.TrimPrefix(e.Type, event.TypePrefix+"item.")), e.Subject
	if group == 0 || subject == "" {
		return // of a newer server
	}
	if !rawjson.IsObject(e.Data) {
		f.lose(FeedGap, iggy.Known)
		return
	}
	if subject > s.highest[group] {
		s.state.RemoveBetween(group, s.highest[group], subject)
		s.highest[group] = subject
	}
	if !bytes.Equal(s.state.Get(group, subject), e.Data) {
		s.state.Set(group, subject, f.keep(e.Data))
	}
}

func (f *Fold) complete(e *event.Event) {
	s := f.staged
	if s == nil {
		return
	}
	var end event.Completed
	if json.Unmarshal(e.Data, &end) != nil || end != (event.Completed{LogID: s.LogID, Op: s.Op, Items: s.items}) {
		f.lose(FeedGap, iggy.Known)
		return
	}
	for group := range iggy.Known.Each() {
		s.state.RemoveBetween(group, s.highest[group], "")
	}
	groups := iggy.GroupsNamed(s.Groups)
	dropped := f.known.tracked &^ groups & f.scope.Carried()
	hadBase := f.HasBase()
	m := mending{old: f.state, oldLog: f.stateLog, oldGroups: f.known.based}

	f.rebase(e.Epoch, s.state, groups)
	f.folded = foldedUpTo(s.Op)
	f.reach(s.Op, e.Time)
	switch {
	case !hadBase && f.unmended.groups == 0:
		f.list()
	case !hadBase:
		f.resync(s.Reason, 0)
	case dropped != 0: // what the feed no longer carries was not deleted, but cannot be kept up to date
		f.resync(event.GroupsChanged, dropped|f.unmended.groups)
	default:
		f.mend(m)
	}
	f.unmended = loss{}
}

// A mending is what was known before a snapshot.
type mending struct {
	old       *mirror.State
	oldLog    string
	oldGroups iggy.Groups
}

// mend tells what differs between the old state and the snapshot that replaced it.
func (f *Fold) mend(m mending) {
	if f.out.emit == nil {
		return
	}
	differences := mirror.Succession
	if m.oldLog != f.logID {
		differences = mirror.Replacement
	}
	for c := range differences(f.scope.shownOf(m.old), f.scope.shownOf(f.state)) {
		if !f.wants(c.Group) {
			continue
		}
		if !f.unmended.groups.Has(c.Group) { // no marker admitted to this loss
			f.tellLoss(FeedGap, f.known.carried)
		}
		f.emitChange("", Change{Cause: CauseSnapshot, finding: f.findingOf(m, c)}, c, m.old)
	}
	if f.unmended.groups != 0 {
		f.emitSynced()
	}
}

// findingOf says what can be claimed about a difference that a snapshot shows.
func (f *Fold) findingOf(m mending, c mirror.Change) finding {
	stream := mirror.Ancestor(c.Subject, 1)
	streamRemains := m.oldLog == f.logID &&
		mirror.SameEntity(iggy.Streams, m.old.Get(iggy.Streams, stream), f.state.Get(iggy.Streams, stream))
	switch {
	case streamRemains && f.scope.showsStreamOf(m.old, stream) != f.scope.showsStreamOf(f.state, stream):
		return crossedScope
	case c.Before == nil && (f.scope.byName() || !m.oldGroups.Has(c.Group)):
		return found // it may be older than the loss
	case f.unmended.reason == event.Reset:
		return maybeRestored
	}
	return missed
}

// List tells of the present state, for a consumer that begins here: the initial
// events and synced. During a loss its gap comes before them, and again after,
// since it is still to be mended. With a reason, a gap with Resync comes first.
// The ids begin with id, which must be unique and hold no dot.
func (f *Fold) List(id string, reason event.Reason, emit func(*Event) error) error {
	f.out = output{emit: emit, time: f.time, origin: id}
	gap := f.Gap()
	switch {
	case reason != "":
		f.resync(reason, 0)
	case gap != nil:
		f.emit(&Event{ID: id + gapBeforeListing, Gap: gap})
		f.list()
	default:
		f.list()
	}
	if gap != nil {
		f.emitGap(gap)
	}
	return f.out.finish()
}

const gapBeforeListing = "-gap"

// IsGapBefore reports whether e is the gap that only warns of the listing with this id, and comes again after it.
func (e *Event) IsGapBefore(listing string) bool {
	return e.Gap != nil && e.ID == listing+gapBeforeListing
}

// resync names the lost groups or, without any, all that are carried.
func (f *Fold) resync(reason event.Reason, lost iggy.Groups) {
	gap := NewGap(reason, cmp.Or(lost, f.known.tracked&f.scope.Carried(), f.scope.Carried()))
	gap.Resync = true
	f.emitGap(gap)
	f.list()
}

func (f *Fold) list() {
	for item := range f.state.Items(f.scope.Carried(), "") {
		if f.out.emit == nil {
			return
		}
		if f.scope.showsStreamOf(f.state, item.Subject) {
			f.tellOf("", Change{Cause: CauseInitial}, mirror.Change{Group: item.Group, Subject: item.Subject, After: item.Raw})
		}
	}
	f.emitSynced()
}
