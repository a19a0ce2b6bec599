package feed

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"slices"

	"iggybridge/connector/event"
)

// A run is the events of one epoch.
type run struct{ first, last Stored }

// trustedChain is how many epochs in a row must follow one another to be taken
// for the feed itself, rather than for a part of it that was published again.
// A feed with the default settings holds no more, so all of it is looked at.
const trustedChain = 8

// runs yields those before a cut, newest first, without those that are foreign or were published again. An error ends it.
func (f *finder) runs(ctx context.Context, cut int64) iter.Seq2[run, error] {
	return func(yield func(run, error) bool) {
		// Whether a stretch is out of place shows only against earlier ones, so it waits until those are trusted.
		var waiting []run
		chained := 0
		settle := func() bool {
			slices.Reverse(waiting)
			for _, r := range slices.Backward(inSequence(waiting)) {
				if !yield(r, nil) {
					return false
				}
			}
			waiting, chained = nil, 0
			return true
		}
		for s, err := range f.stretches(ctx, cut) {
			if err != nil {
				yield(run{}, err)
				return
			}
			waiting = append(waiting, s.run)
			chained++
			if !s.followsOn() {
				chained = 0
			}
			if chained == trustedChain && !settle() {
				return
			}
		}
		settle()
	}
}

// inSequence takes stretches, oldest first. It leaves out those that a reader
// would ignore, and joins the parts of an epoch that they split.
func inSequence(stretches []run) (kept []run) {
	var sequence event.Sequence
	for _, r := range stretches {
		firstCounts := !sequence.Observe(&r.first.Event).Ignored()
		lastCounts := !sequence.Observe(&r.last.Event).Ignored()
		continues := len(kept) > 0 && kept[len(kept)-1].first.Epoch == r.first.Epoch
		switch {
		case continues && (firstCounts || lastCounts):
			kept[len(kept)-1].last = r.last
		case firstCounts || lastCounts:
			kept = append(kept, r)
		}
	}
	return kept
}

// A stretch is events of one epoch and source that lie together, and the event before them.
type stretch struct {
	run
	before Stored
}

// followsOn reports whether it opens the epoch that comes after the event before it.
func (s stretch) followsOn() bool {
	return s.first.Seq == 1 && s.before.exists() && s.first.PrevEpoch == s.before.Epoch && s.first.PrevSeq == s.before.Count()
}

// stretches yields those before a cut, newest first. An error ends it.
func (f *finder) stretches(ctx context.Context, cut int64) iter.Seq2[stretch, error] {
	return func(yield func(stretch, error) bool) {
		emptyEnd := tailSearch{finder: f, floor: f.floor, inTail: func(Stored) bool { return false }}
		last, _, err := emptyEnd.from(ctx, Stored{Offset: cut})
		for err == nil && last.exists() {
			s := stretch{run: run{last: last}}
			sameEpoch := tailSearch{finder: f, floor: f.floor, depth: Stored.predecessors, inTail: func(e Stored) bool {
				return e.Epoch == last.Epoch && e.Source == last.Source
			}}
			s.before, s.first, err = sameEpoch.from(ctx, last)
			if err == nil && s.first.Count() == 0 && last.Count() > 0 { // heartbeats came before its first event
				numbered := tailSearch{finder: f, floor: s.first.Offset, inTail: func(e Stored) bool { return e.Count() > 0 }}
				_, s.first, err = numbered.from(ctx, last)
			}
			if err == nil && !yield(s, nil) {
				return
			}
			last = s.before
		}
		if err != nil {
			yield(stretch{}, err)
		}
	}
}

// base returns the snapshot that the run opens with, if it is whole, or the start of a feed that begins at op 1.
func (r run) base(ctx context.Context, f *finder) (s Snapshot, found bool, err error) {
	s = Snapshot{Source: r.first.Source, Epoch: r.first.Epoch, Offset: r.first.Offset, Time: r.first.Time}
	if r.first.BeginsLog() {
		s.Reason, s.LogID, s.Op = event.Initial, r.first.LogID, r.first.Op()
		s.AtOp1 = true
		return s, true, nil
	}
	if r.first.Kind() != event.KindStarted || json.Unmarshal(r.first.Data, &s.Started) != nil {
		return Snapshot{}, false, nil
	}
	found, err = r.completes(ctx, f)
	return s, found, err
}

// endsSnapshot reports whether s can come only after its epoch's last item: whatever follows an interruption is in another epoch.
func (s Stored) endsSnapshot() bool {
	return s.Kind() != event.KindStarted && s.Kind() != event.KindItem
}

// completes reports whether the snapshot that the run opens with has its end marker.
func (r run) completes(ctx context.Context, f *finder) (bool, error) {
	if r.last.endsSnapshot() {
		return true, nil
	}
	// The last event may be an old one, published again. If it is not, little lies between the earliest place for its seq and itself.
	earliest := r.first.Offset + r.last.predecessors()
	err := f.read(ctx, earliest, r.last.Offset, func(s Stored) error {
		if s.Epoch == r.first.Epoch && s.endsSnapshot() {
			return errSeenEnough
		}
		return nil
	})
	if errors.Is(err, errSeenEnough) {
		return true, nil
	}
	return false, err
}

// lastCounted returns the run's last event that is not a heartbeat, if it has one.
func (r run) lastCounted(ctx context.Context, f *finder) (Stored, error) {
	if r.last.Kind() != event.KindHeartbeat {
		return r.last, nil
	}
	count := r.last.predecessors()
	heartbeats := tailSearch{finder: f, floor: r.first.Offset, inTail: func(s Stored) bool {
		isStray := s.Epoch != r.last.Epoch
		return isStray || s.Kind() == event.KindHeartbeat && s.predecessors() == count
	}}
	last, _, err := heartbeats.from(ctx, r.last)
	return last, err
}

// firstChange returns the change that follows the run's snapshot, if the run ends with a change.
func (r run) firstChange(ctx context.Context, f *finder) (Stored, error) {
	if r.last.Kind() != event.KindChange {
		return Stored{}, nil
	}
	afterSnapshot := tailSearch{finder: f, floor: r.first.Offset, depth: Stored.predecessors, inTail: func(s Stored) bool {
		return s.Kind() == event.KindChange || s.Kind() == event.KindHeartbeat
	}}
	completed, first, err := afterSnapshot.from(ctx, r.last)
	if err != nil || first.Kind() == event.KindChange {
		return first, err
	}
	afterHeartbeats := tailSearch{finder: f, floor: first.Offset, inTail: func(s Stored) bool {
		return s.Kind() == event.KindChange || s.predecessors() > int64(completed.Seq)
	}}
	_, first, err = afterHeartbeats.from(ctx, r.last)
	return first, err
}
