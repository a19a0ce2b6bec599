package history

import (
	"context"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/connector/iggy"
)

const (
	// quietMarkers is how many snapshots after a moment stand in for a change after it.
	// One is not enough, since it may have come from a stale node.
	quietMarkers = 3
	// lookAhead is how many more events are read for what they show of the clocks.
	lookAhead = 500
)

// A horizon tells when a read has gone far enough to know whether the feed can speak for a moment.
type horizon struct {
	at Moment
	// base is the last snapshot at or before the moment.
	base feed.Snapshot

	// nextChange is the first after the moment.
	nextChange Point
	markers    int
	// passedAt is the offset of the event that showed the moment to be over, or zero.
	passedAt   int64
	lookedPast int
}

// isLaterChange reports whether e is a change after the moment.
// Only a change's time tells: those that follow a marker or a heartbeat can be older than it.
func (h *horizon) isLaterChange(e *feed.Stored) bool {
	switch {
	case h.at.IsPresent(), e.Offset <= h.base.Offset, e.Kind() != event.KindChange:
		return false
	case h.at.Op != 0:
		return e.Op() > h.at.Op || e.LogID != h.base.LogID
	}
	return e.Time.After(h.at.latest())
}

// isOfLaterEpoch reports whether e is a marker of this kind of a snapshot after the moment.
func (h *horizon) isOfLaterEpoch(e *feed.Stored, kind event.Kind) bool {
	return !h.at.IsPresent() && e.Offset > h.base.Offset && e.Kind() == kind && e.Epoch != h.base.Epoch
}

// pass is given each event after the replay, and reports whether that was enough.
func (h *horizon) pass(e *feed.Stored, cover *recorder) bool {
	if h.passedAt == 0 {
		h.approach(e, cover)
		return false
	}
	if cover.oldestLoss(iggy.Known) <= h.passedAt {
		return false // its end is part of the answer
	}
	h.lookedPast++
	return h.lookedPast > lookAhead
}

func (h *horizon) approach(e *feed.Stored, cover *recorder) {
	switch {
	case h.isLaterChange(e):
		if !h.nextChange.exists() {
			h.nextChange = Point{Time: cover.timeOf(e), Op: e.Op()}
		}
		laterByBothClocks := e.Time.Add(-cover.clocks.ahead.margin()).After(h.at.latest())
		if laterByBothClocks {
			h.passedAt = e.Offset
		}
	case h.isOfLaterEpoch(e, event.KindStarted):
		h.markers++
		if h.markers == quietMarkers {
			h.passedAt = e.Offset
		}
	}
}

// A reading is the part of the feed that one answer folds.
type reading struct {
	// from and to are offsets. The horizon usually ends the reading sooner.
	from, to int64
	source   string
	horizon  horizon
}

// replay gives take each event of a reading that counts. Take must apply it.
func (f Feed) replay(ctx context.Context, part *reading, r *replay, take func(*feed.Stored) error) error {
	err := f.scan(ctx, part.from, part.to, func(e *feed.Stored) error {
		if r.ignores(e) {
			return nil
		}
		if err := take(e); err != nil {
			return err
		}
		if part.horizon.pass(e, r.cover) {
			return errStopScan
		}
		return nil
	})
	// All that was read has happened, so a change from the future shows Iggy's clock too.
	if last := r.cover.proof.change; !last.IsZero() {
		r.cover.clocks.ahead.isAtLeast(time.Until(last))
	}
	return err
}

// replayAll is for an answer that needs every entity.
func (f Feed) replayAll(part *reading) *replay { return f.newReplay(entity.Scope{}, part.source) }
