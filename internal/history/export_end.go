package history

import (
	"context"
	"errors"
	"time"

	"iggybridge/connector/event"
	"iggybridge/connector/feed"
)

// An exportEnd is where an export stops.
type exportEnd struct {
	// offset is the first that is left out.
	offset int64
	// wasPutOff means that events after the time that was asked for are needed to tell of a gap before it.
	wasPutOff bool
}

// endOfExport returns the feed's end if until is zero. The check may be nil.
func (p pinnedFeed) endOfExport(ctx context.Context, until time.Time, check feed.Check) (exportEnd, error) {
	if until.IsZero() {
		return exportEnd{offset: p.end}, nil
	}
	base, err := p.snapshotIfAny(ctx, until)
	if err != nil {
		return exportEnd{}, err
	}
	search := endSearch{until: until, base: base, feedEnd: p.end, end: exportEnd{offset: p.end}}
	read := func(take func(int64, []byte) error) error {
		return p.ReadFeed(ctx, max(base.Offset, p.first), p.end, take)
	}
	err = feed.CheckEach(check, read, search.take)
	if err != nil && !errors.Is(err, errStopScan) {
		return exportEnd{}, err
	}
	return search.end, nil
}

// An endSearch finds the first event after a time that no answer about that time needs.
type endSearch struct {
	until time.Time
	// base is the last snapshot at or before until. It is needed whole, whenever it ended.
	base    feed.Snapshot
	feedEnd int64

	sequence event.Sequence
	// reached is the time of the last event that counted.
	reached time.Time
	// inGap means that a gap began before until, and that no snapshot has mended it yet.
	inGap bool
	// end is at the feed's end, or at the first of the late events that no needed one has followed.
	end exportEnd
}

func (s *endSearch) take(offset int64, message []byte, distrust error) error {
	decoded, err := event.Decode(message)
	if err != nil || decoded.OfRoute() {
		return nil
	}
	e := &feed.Stored{Event: decoded, Offset: offset}
	isTrusted := distrust == nil
	if isTrusted {
		place := s.sequence.Observe(&e.Event)
		if place.Ignored() {
			return nil
		}
		s.noteGap(e, place)
		s.reached = e.Time
	}

	isLate := s.isLate(e)
	if isLate && !s.inGap {
		s.end.offset = min(s.end.offset, offset)
		// An earlier change may follow a heartbeat, whose time is by another clock, or a forgery.
		if !isTrusted || e.Kind() == event.KindHeartbeat {
			return nil
		}
		return errStopScan
	}

	s.end.offset = s.feedEnd
	s.end.wasPutOff = s.end.wasPutOff || isLate
	if isTrusted && e.Kind() == event.KindCompleted {
		s.inGap = false
	}
	return nil
}

// noteGap notes a gap that began before until. A gap is announced at its end, so it began at the event before e.
func (s *endSearch) noteGap(e *feed.Stored, place event.Place) {
	opening := e.Opens()
	showsGap := place == event.AfterGap || opening.Lost != 0 && opening.Reason != event.Initial
	beganInTime := !s.reached.IsZero() && s.reached.Before(s.until)
	if showsGap && beganInTime {
		s.inGap = true
	}
}

func (s *endSearch) isLate(e *feed.Stored) bool {
	isOfBase := e.Epoch == s.base.Epoch && e.Kind() != event.KindChange && e.Kind() != event.KindHeartbeat
	return !isOfBase && e.Time.After(s.until)
}
