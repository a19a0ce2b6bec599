package connector

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
)

var errOtherHistory = errors.New("the server's history is another one")

// A Snapshot is exactly the server's state at one op.
type Snapshot struct {
	State *mirror.State
	LogID string
	Op    uint64

	groups iggy.Groups
	cursor iggy.Cursor // at or before Op
}

// TakeSnapshot reads the state of the groups, and of their parents. It does not
// retry: it fails if the source does, if history expires meanwhile, or at a
// record that this version cannot fold.
func TakeSnapshot(ctx context.Context, source Source, groups iggy.Groups) (Snapshot, error) {
	return takeSnapshot(ctx, source, iggy.Query{Groups: groups}, func(int) {})
}

// takeSnapshot uses the Groups, LogID and MinHead of q. The state moves while
// it is listed, and replaying the log from the listing's anchor makes it exact.
func takeSnapshot(ctx context.Context, source Source, q iggy.Query, listed func(items int)) (Snapshot, error) {
	q.From, q.Limit, q.Groups = iggy.Current, iggy.MaxLimit, cmp.Or(q.Groups, iggy.All).WithParents()&iggy.Known
	s := Snapshot{State: mirror.New(q.Groups), groups: q.Groups}
	for more := true; more; {
		page, err := readOK(ctx, source, q)
		if err != nil {
			return Snapshot{}, err
		}
		for _, item := range page.Items {
			if err := s.State.Put(item); err != nil {
				return Snapshot{}, err
			}
		}
		s.LogID, s.cursor = page.LogID, cmp.Or(s.cursor, page.Next)
		q.LogID, q.MinHead, q.Token, more = page.LogID, page.HeadOp, page.Token, page.HasMore
		listed(s.State.Len())
	}
	return s, s.replay(ctx, source, q.MinHead, noLimit)
}

// Advance folds the changes up to a later op. After an error the snapshot is of no use.
func (s *Snapshot) Advance(ctx context.Context, source Source, op uint64) error {
	if op < s.Op {
		return fmt.Errorf("a snapshot at op %d cannot go back to op %d", s.Op, op)
	}
	return s.replay(ctx, source, op, op)
}

// replay folds the log up to the op limit or its end, from a node that has reached minHead.
func (s *Snapshot) replay(ctx context.Context, source Source, minHead, limit uint64) error {
	for {
		page, err := readOK(ctx, source, iggy.Query{After: s.cursor, Groups: s.groups, Limit: iggy.MaxLimit, LogID: s.LogID, MinHead: minHead})
		if err != nil {
			return err
		}
		for _, r := range page.Records {
			if r.Op > limit {
				s.Op = limit
				return nil
			} else if r.Op <= s.Op {
				continue
			}
			if _, err := s.State.Apply(r); err != nil {
				return err
			}
		}
		if s.cursor = page.Next; !page.HasMore {
			s.Op = min(page.HeadOp, limit)
			return nil
		}
	}
}

func readOK(ctx context.Context, source Source, q iggy.Query) (iggy.Page, error) {
	page, err := source.Read(ctx, q)
	switch {
	case err != nil || page.Status == iggy.OK:
		return page, err
	case page.Status == iggy.Reset && page.LogID != q.LogID:
		return page, errOtherHistory
	}
	return page, fmt.Errorf("the server answered %q while the snapshot was read", page.Status)
}
