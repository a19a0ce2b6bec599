package follow

import (
	"context"
	"errors"
	"fmt"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
)

var (
	errOtherHistory   = errors.New("the server's history is another one")
	errListingExpired = errors.New(`the server answered "expired" while its state was listed, which takes longer than its log lasts: if this goes on, ` +
		"raise its IGGY_METADATA_CHANGE_LOG_ACTIVITY_CAPACITY, run the bridge nearer to it, or set BRIDGE_GROUPS=resource")
)

// A Snapshot is exactly the server's state at one op.
type Snapshot struct {
	State *mirror.State
	LogID string
	Op    uint64

	groups iggy.Groups
	cursor iggy.Cursor // at or before Op
	// lastResource is the last resource record up to Op, if one was seen.
	lastResource progress.Mark
}

// pass notes a record that the snapshot has the effect of.
func (s *Snapshot) pass(r iggy.Record) {
	mark := progress.MarkOf(r)
	if isResource(r) && s.lastResource.Before(mark) {
		s.lastResource = mark
	}
}

// TakeSnapshot lists the state and makes it exact. It does not retry.
func TakeSnapshot(ctx context.Context, source connector.Source, groups iggy.Groups) (Snapshot, error) {
	if groups == 0 {
		groups = iggy.All
	}
	s := newSnapshot(groups.WithParents()&iggy.Known, "")
	head, err := s.list(ctx, source, iggy.Query{Groups: s.groups}, func(int) {})
	if err != nil {
		return Snapshot{}, err
	}
	err = s.replay(ctx, source, head, noLimit)
	return s, err
}

// newSnapshot returns an empty one, whose replay begins at from: any cursor
// before its listing, or none for the listing's own anchor.
func newSnapshot(groups iggy.Groups, from iggy.Cursor) Snapshot {
	return Snapshot{State: mirror.New(groups), groups: groups, cursor: from}
}

// list uses the Groups, LogID and MinHead of q. The state moves while it is
// listed, so the result is exact only after a replay that reaches head.
func (s *Snapshot) list(ctx context.Context, source connector.Source, q iggy.Query, listed func(items int)) (head uint64, err error) {
	q.From = iggy.Current
	q.Limit = iggy.MaxLimit
	for {
		page, err := readOK(ctx, source, q)
		if page.Status == iggy.Expired {
			return 0, errListingExpired
		}
		if err != nil {
			return 0, err
		}
		for _, item := range page.Items {
			if err := s.State.Put(item); err != nil {
				return 0, err
			}
		}
		s.LogID = page.LogID
		if s.cursor == "" {
			s.cursor = page.Next
		}
		listed(s.State.Len())
		if !page.HasMore {
			return page.HeadOp, nil
		}
		q.LogID = page.LogID
		q.MinHead = page.HeadOp
		q.Token = page.Token
	}
}

// Advance folds the changes up to a later op. After an error the snapshot is of no use.
func (s *Snapshot) Advance(ctx context.Context, source connector.Source, op uint64) error {
	if op < s.Op {
		return fmt.Errorf("a snapshot at op %d cannot go back to op %d", s.Op, op)
	}
	return s.replay(ctx, source, op, op)
}

// replay folds the log up to the op limit or its end, from a node that has reached minHead.
func (s *Snapshot) replay(ctx context.Context, source connector.Source, minHead, limit uint64) error {
	for {
		q := iggy.Query{After: s.cursor, Groups: s.groups, Limit: iggy.MaxLimit, LogID: s.LogID, MinHead: minHead}
		page, err := readOK(ctx, source, q)
		if err != nil {
			return err
		}
		for _, r := range page.Records {
			if r.Op > limit {
				s.Op = limit
				return nil
			}
			if r.Op <= s.Op {
				continue // folded by an earlier replay
			}
			if _, err := s.State.Apply(r); err != nil {
				return err
			}
			s.pass(r)
		}
		s.cursor = page.Next
		if !page.HasMore {
			s.Op = min(page.HeadOp, limit)
			return nil
		}
	}
}

// readOK fails unless the page is OK and whole.
func readOK(ctx context.Context, source connector.Source, q iggy.Query) (iggy.Page, error) {
	page, err := source.Read(ctx, q)
	switch {
	case err != nil:
		return page, err
	case page.Status == iggy.OK:
		return page, page.Damage
	case page.Status == iggy.Reset && page.LogID != q.LogID:
		return page, errOtherHistory
	}
	return page, fmt.Errorf("the server answered %q while the snapshot was read", page.Status)
}
