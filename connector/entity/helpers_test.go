package entity_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/iggytest"
)

// A script writes a feed by hand from a simulator's log, so that it can have any shape.
type script struct {
	*iggytest.Server
	t      testing.TB
	feed   progress.Feed
	events []event.Event
	// read counts the records of the present history that were published or lost.
	read int
	// opening is for the next change that opens an epoch.
	opening event.Opening
}

func newScript(t testing.TB) *script {
	sim, err := iggytest.Start(iggytest.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(sim.Close)
	return &script{Server: sim, t: t}
}

func (s *script) add(e event.Event) {
	e.LogID = s.LogID()
	if s.feed.Closed && e.Kind() == event.KindChange && s.opening.Reason != "" {
		e.SetOpening(s.opening)
	}
	s.feed.Number(&e)
	s.events = append(s.events, e)
}

func (s *script) records() []iggytest.Record {
	histories := s.Histories()
	return histories[len(histories)-1].Records
}

func (s *script) publish() {
	for _, r := range s.records()[s.read:] {
		record, err := iggy.ParseRecord(r.Raw)
		if err != nil {
			s.t.Fatal(err)
		}
		s.add(event.Change(record))
	}
	s.lose()
}

// lose passes over the new records.
func (s *script) lose() { s.read = len(s.records()) }

// newEpoch opens one that does not say what was lost, as version 0.1 did.
func (s *script) newEpoch() { s.feed.Closed, s.opening = true, event.Opening{} }

// rescue opens an epoch that says what was lost.
func (s *script) rescue(reason event.Reason, lost iggy.Groups) {
	s.feed.Closed, s.opening = true, event.Opening{Reason: reason, Groups: iggy.Known, Lost: lost}
}

func (s *script) snapshot(reason event.Reason, lost iggy.Groups) {
	s.snapshotOf(iggy.Known, reason, lost)
}

func (s *script) snapshotOf(groups iggy.Groups, reason event.Reason, lost iggy.Groups) {
	s.lose()
	s.newEpoch()
	s.add(event.Started{Reason: reason, LogID: s.LogID(), Op: s.HeadOp(), Groups: groups.Names(), Lost: lost.Names()}.Event())
	items := 0
	for _, raw := range s.State() {
		if item, _ := iggy.ParseItem(raw); groups.Has(item.Group) {
			s.add(event.Item(item))
			items++
		}
	}
	s.add(event.Completed{LogID: s.LogID(), Op: s.HeadOp(), Items: items}.Event())
}

// interrupt takes the end marker off the last snapshot.
func (s *script) interrupt() {
	var started event.Started
	if err := json.Unmarshal(s.events[len(s.events)-int(s.feed.Seq)].Data, &started); err != nil {
		s.t.Fatal(err)
	}
	s.events = s.events[:len(s.events)-1]
	s.feed.Seq--
	s.rescue(started.Reason, iggy.GroupsNamed(started.Lost))
}

// fold returns the events that follow the first listing.
func (s *script) fold(scope entity.Scope) []*entity.Event {
	events := fold(entity.NewFold(scope), s.events)
	return events[slices.IndexFunc(events, func(e *entity.Event) bool { return e.Synced != nil })+1:]
}

func fold(f *entity.Fold, feed []event.Event) (events []*entity.Event) {
	for _, e := range feed {
		_ = f.Apply(e, func(e *entity.Event) error {
			events = append(events, e)
			return nil
		})
	}
	return events
}

func outline(e *entity.Event) string {
	switch {
	case e.Gap != nil && e.Gap.Resync:
		return fmt.Sprint("resync ", e.Gap.Reason)
	case e.Gap != nil:
		return fmt.Sprint("gap ", e.Gap.Reason, " ", len(e.Gap.Lost))
	case e.Synced != nil:
		return "synced"
	case !e.Change.Exact:
		return fmt.Sprint(e.Change.Cause, " ", e.Change.Action, " ", e.Subject, " inexact")
	}
	return fmt.Sprint(e.Change.Cause, " ", e.Change.Action, " ", e.Subject)
}

func expect(t *testing.T, events []*entity.Event, show func(*entity.Event) string, want ...string) {
	t.Helper()
	var got []string
	for _, e := range events {
		got = append(got, show(e))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
