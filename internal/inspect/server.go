package inspect

import (
	"context"
	"errors"
	"fmt"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
	"iggybridge/connector/pipeline"
)

// A server is what a sink is held against. Its snapshot is kept from one check
// to the next, so that a sink which trails a busy server can still reach it.
type server struct {
	source connector.Source
	groups iggy.Groups

	snapshot *pipeline.Snapshot // nil when a new one is needed
	cursor   iggy.Cursor        // at or before the snapshot
	// newest holds each group's last record up to the snapshot. Equal state is not
	// enough: a sink that lacks one of these has stopped.
	newest map[iggy.Groups]progress.Mark
	// held is its log, as it was when the snapshot was taken.
	held *heldLog
}

// load takes a snapshot, if one is needed.
func (s *server) load(ctx context.Context) error {
	if s.snapshot != nil {
		return nil
	}
	latest, err := s.read(ctx, iggy.Query{From: iggy.Latest, Groups: s.groups})
	if err != nil {
		return err
	}
	snapshot, err := pipeline.TakeSnapshot(ctx, s.source, s.groups)
	if err != nil {
		return err
	}
	newest, held, err := s.readLog(ctx, snapshot)
	if err != nil {
		return err
	}
	s.snapshot = &snapshot
	s.cursor = latest.Next
	s.newest = newest
	s.held = held
	return nil
}

// readLog returns the records up to a snapshot: each group's last, and all that are still held.
func (s *server) readLog(ctx context.Context, snapshot pipeline.Snapshot) (map[iggy.Groups]progress.Mark, *heldLog, error) {
	held := newHeldLog(snapshot.LogID, snapshot.Op)
	newest := map[iggy.Groups]progress.Mark{}
	// Asked for both rings, the server would start where the shorter one does.
	for _, ring := range []iggy.Groups{iggy.Resource, iggy.Activity} {
		q := iggy.Query{From: iggy.Earliest, Groups: ring, LogID: snapshot.LogID, MinHead: snapshot.Op}
		err := s.walk(ctx, q, func(r iggy.Record) bool {
			if r.Op > snapshot.Op {
				return false
			}
			newest[iggy.GroupNamed(r.Group)] = progress.MarkOf(r)
			held.add(ring, r)
			return true
		})
		if err != nil {
			return nil, nil, err
		}
	}
	return newest, held, nil
}

func (s *server) read(ctx context.Context, q iggy.Query) (iggy.Page, error) {
	q.Limit = iggy.MaxLimit
	page, err := s.source.Read(ctx, q)
	if err != nil {
		return page, err
	}
	if page.Status != iggy.OK {
		return page, fmt.Errorf("the server answered %q", page.Status)
	}
	return page, page.Damage
}

// walk visits records until visit returns false, or the log ends.
func (s *server) walk(ctx context.Context, q iggy.Query, visit func(iggy.Record) bool) error {
	for {
		page, err := s.read(ctx, q)
		if err != nil {
			return err
		}
		for _, r := range page.Records {
			if !visit(r) {
				return nil
			}
		}
		if !page.HasMore {
			return nil
		}
		q.From = ""
		q.After = page.Next
	}
}

// walkLater walks the records after the snapshot.
func (s *server) walkLater(ctx context.Context, visit func(iggy.Record) bool) error {
	q := iggy.Query{After: s.cursor, Groups: s.groups, LogID: s.snapshot.LogID, MinHead: s.snapshot.Op}
	return s.walk(ctx, q, func(r iggy.Record) bool {
		if r.Op <= s.snapshot.Op {
			return true
		}
		return visit(r)
	})
}

// A position is how far a sink has come.
type position struct {
	logID  string
	groups iggy.Groups
	// op is the last one of which the sink has every record.
	op uint64
	// tail is the last record that it has of later ops, if any.
	tail progress.Mark
}

// meet brings the snapshot up to a sink that is ahead of it. If the two cannot
// be compared, it says why in v.
func (s *server) meet(ctx context.Context, at position, v *verdict) bool {
	if at.logID != s.snapshot.LogID {
		v.addf("stale: the sink follows the log %.80q, and the server has %q", at.logID, s.snapshot.LogID)
		s.snapshot = nil // either may be the older
		return false
	}
	owed := s.newestOf(at.groups)
	reached := max(at.op, at.tail.Op)
	lacksRecord := at.op < owed.Op && at.tail.Before(owed)
	if lacksRecord {
		v.addf("stale: the sink ends at op %d, and lacks the server's record of op %d", reached, owed.Op)
		v.progress = fmt.Sprint(at.op, at.tail)
		// Advancing to its own op only asks whether the server still has that history.
		if err := s.snapshot.Advance(ctx, s.source, s.snapshot.Op); err != nil {
			s.snapshot = nil // the server may have been restored, and lack that record too
		}
		return false
	}
	err := s.snapshot.Advance(ctx, s.source, max(at.op, s.snapshot.Op))
	if err == nil && at.tail.Op > s.snapshot.Op {
		err = s.confirm(ctx, at.tail)
	}
	if err != nil {
		v.addf("the server does not confirm op %d, which the sink has reached: %v", reached, err)
		s.snapshot = nil
		return false
	}
	v.op = s.snapshot.Op
	return true
}

// newestOf returns the last record of some groups up to the snapshot.
func (s *server) newestOf(groups iggy.Groups) progress.Mark {
	var newest progress.Mark
	for group := range groups.Each() {
		if newest.Before(s.newest[group]) {
			newest = s.newest[group]
		}
	}
	return newest
}

// confirm looks for a record that is later than the snapshot.
func (s *server) confirm(ctx context.Context, want progress.Mark) error {
	var found progress.Mark
	err := s.walkLater(ctx, func(r iggy.Record) bool {
		found = progress.MarkOf(r)
		return found.Before(want)
	})
	if err == nil && found != want {
		return errors.New("its log has no such record")
	}
	return err
}

// differences returns what would turn the state of a sink that carries some groups into the snapshot's.
func (s *server) differences(sink *mirror.State, groups iggy.Groups) []mirror.Change {
	var changes []mirror.Change
	for c := range mirror.Diff(sink, s.snapshot.State) {
		rightlyAbsent := c.Before == nil && !groups.Has(c.Group)
		if !rightlyAbsent {
			changes = append(changes, c)
		}
	}
	return changes
}
