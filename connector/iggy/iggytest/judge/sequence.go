package judge

import "bytes"

// sequence judges epochs and seqs as a consumer can, and drops the repeats that are allowed.
type sequence struct {
	atLeastOnce bool

	events  []*event
	repeats int
	epochs  map[string][]*event // by seq, from 1
	current string
	byID    map[string]*event // all but changes
}

func newSequence(atLeastOnce bool) *sequence {
	return &sequence{atLeastOnce: atLeastOnce, epochs: map[string][]*event{}, byID: map[string]*event{}}
}

func (s *sequence) add(e *event) error {
	run := s.epochs[e.epoch]
	last := uint64(len(run))
	switch {
	case last > 0 && e.epoch != s.current:
		return e.breaks(ErrOrder, "the epoch had ended")
	case e.kind == heartbeat:
		if e.lastSeq > last || e.lastSeq < last && !s.atLeastOnce {
			return e.breaks(ErrHeartbeat, "last_seq is %d, but the epoch is at %d", e.lastSeq, last)
		}
		return s.keep(e)
	case e.seq == 0 || e.seq > last+1:
		return e.breaks(ErrOrder, "seq %d was due", last+1)
	case e.seq <= last:
		return s.repeat(run[e.seq-1], e)
	case e.seq == 1:
		if err := s.checkLink(e); err != nil {
			return err
		}
	case e.kind == started:
		return e.breaks(ErrOrder, "a rebuild must open an epoch")
	}
	s.current = e.epoch
	s.epochs[e.epoch] = append(run, e)
	return s.keep(e)
}

func (s *sequence) keep(e *event) error {
	if e.kind != change {
		switch first := s.byID[e.id]; {
		case first == nil:
			s.byID[e.id] = e
		case e.kind != heartbeat || !sameEvent(first, e):
			return e.breaks(ErrMalformed, "event %d had the id %s too", first.index, e.id)
		default:
			return s.repeat(first, e)
		}
	}
	s.events = append(s.events, e)
	return nil
}

func sameEvent(a, b *event) bool {
	return a.id == b.id && a.typ == b.typ && a.subject == b.subject && a.logID == b.logID && bytes.Equal(a.data, b.data)
}

func (s *sequence) repeat(first, e *event) error {
	switch {
	case !s.atLeastOnce:
		return e.breaks(ErrRepeated, "event %d had this epoch and seq", first.index)
	case sameEvent(first, e):
		s.repeats++
		return nil
	case !restoredBetween(first, e):
		return e.breaks(ErrRepeated, "event %d had this epoch and seq, and was another event", first.index)
	}
	// The bridge cannot know what it sent after its last checkpoint, and the server no longer does.
	for len(s.events) > 0 && s.events[len(s.events)-1].index >= first.index {
		s.events = s.events[:len(s.events)-1]
	}
	s.epochs[e.epoch] = append(s.epochs[e.epoch][:e.seq-1], e)
	return s.keep(e)
}

// restoredBetween reports whether two changes are from the two sides of a restore.
func restoredBetween(a, b *event) bool {
	if a.kind != change || b.kind != change || a.logID != b.logID {
		return false
	}
	return a.record.shared(b.record.history) <= min(a.record.passed, b.record.passed)
}

// checkLink judges the prevepoch and prevseq of an epoch's first event.
func (s *sequence) checkLink(e *event) error {
	previous := s.epochs[s.current]
	follows := e.prevEpoch == s.current && e.prevSeq == uint64(len(previous))
	// What the bridge remembers is gone from the destination, or the other way round.
	chainIsLost := e.reason == "destination_lost" || e.reason == "reset" && previous == nil
	followsCrash := s.atLeastOnce && s.forgottenSince(e.prevEpoch, e.prevSeq)
	if follows || chainIsLost || followsCrash {
		return nil
	}
	return e.breaks(ErrOrder, "it claims to follow epoch %q, seq %d, but follows epoch %q, seq %d",
		e.prevEpoch, e.prevSeq, s.current, len(previous))
}

// forgottenSince reports whether a crash can have left the checkpoint at this event: in the current epoch, or just before it.
func (s *sequence) forgottenSince(epoch string, seq uint64) bool {
	run := s.epochs[s.current]
	if run == nil {
		return false
	}
	inCurrent := epoch == s.current && seq <= uint64(len(run))
	justBefore := epoch == run[0].prevEpoch && seq == run[0].prevSeq
	return inCurrent || justBefore
}
