package feed

import (
	"context"

	"iggybridge/connector"
	"iggybridge/connector/event"
)

// AtOp returns the last snapshot at or before an op of the newest history, since
// ops are used again after a reset. With [ErrNone] comes that history's oldest
// snapshot, if it has one.
func AtOp(ctx context.Context, feed connector.FeedReader, op uint64) (Snapshot, error) {
	return searchTrusted(ctx, feed, func(f *finder) (Snapshot, error) { return f.atOp(ctx, op) })
}

func (f *finder) atOp(ctx context.Context, op uint64) (Snapshot, error) {
	cut, err := f.cutAfterOp(ctx, op)
	if err != nil {
		return Snapshot{}, err
	}
	var later Snapshot
	for s, err := range f.snapshots(ctx, cut) {
		if err != nil {
			return Snapshot{}, err
		}
		isOfEarlierHistory := later.Epoch != "" && (s.LogID != later.LogID || s.Op > later.Op)
		if isOfEarlierHistory {
			break
		}
		if s.Op <= op {
			return s, nil
		}
		later = s
		if s.Reason == event.Reset {
			break
		}
	}
	return later, ErrNone
}

// cutAfterOp returns a cut whose last snapshot is of the newest history, and after which all are past an op.
func (f *finder) cutAfterOp(ctx context.Context, op uint64) (int64, error) {
	openers, err := f.openersBackTo(ctx, op)
	if err != nil {
		return 0, err
	}
	for i := len(openers) - 1; i > 0; i-- {
		cut := openers[i-1].Offset
		last, err := f.lastRun(ctx, cut)
		if err != nil {
			return 0, err
		}
		if last.first.Epoch != openers[i].Epoch {
			continue
		}
		_, isWhole, err := last.base(ctx, f)
		if err != nil || isWhole {
			return cut, err
		}
	}
	return f.end, nil
}

// openersBackTo returns the first event of each epoch, from the newest snapshot back
// to an op, for as long as they are of one history.
//
// It cannot bisect: a restore keeps the log's id, so only the epoch that it opens tells of it.
func (f *finder) openersBackTo(ctx context.Context, op uint64) ([]Stored, error) {
	newest, err := f.lastSnapshot(ctx, f.end)
	if err != nil {
		return nil, err
	}
	later, err := f.first(ctx, newest.Offset, f.end)
	if err != nil {
		return nil, err
	}
	openers := []Stored{later}
	for later.Op() > op && later.PrevEpoch != "" && !later.opensReset() {
		events := int64(min(later.PrevSeq, uint64(later.Offset)))
		earlier, err := f.opener(ctx, later.PrevEpoch, later.Offset, events)
		if err != nil {
			return nil, err
		}
		isSameHistory := earlier.exists() && earlier.LogID == later.LogID && earlier.Op() <= later.Op()
		if !isSameHistory {
			break
		}
		openers = append(openers, earlier)
		later = earlier
	}
	return openers, nil
}

func (s Stored) opensReset() bool { return s.Opens().Reason == event.Reset }
