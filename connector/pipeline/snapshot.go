package pipeline

import (
	"context"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/connector/internal/follow"
	"iggybridge/connector/mirror"
)

// A Snapshot is exactly the server's state at one op.
type Snapshot struct {
	State *mirror.State
	LogID string
	Op    uint64

	taken follow.Snapshot
}

// TakeSnapshot reads the state of the groups, and of their parents. It does not
// retry: it fails if the source does, if history expires meanwhile, or at a
// record that this version cannot fold.
func TakeSnapshot(ctx context.Context, source connector.Source, groups iggy.Groups) (Snapshot, error) {
	taken, err := follow.TakeSnapshot(ctx, source, groups)
	return Snapshot{State: taken.State, LogID: taken.LogID, Op: taken.Op, taken: taken}, err
}

// Advance folds the changes up to a later op. After an error the snapshot is of no use.
func (s *Snapshot) Advance(ctx context.Context, source connector.Source, op uint64) error {
	err := s.taken.Advance(ctx, source, op)
	s.Op = s.taken.Op
	return err
}
