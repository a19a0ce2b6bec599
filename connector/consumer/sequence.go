package consumer

import "iggybridge/connector/event"

// Place is where an event stands to those before it.
type Place int

// The places of an event.
const (
	// InOrder follows the last event, or is the first.
	InOrder Place = iota
	// Repeat is at or before a place that has been passed.
	Repeat
	// AfterGap is new, but events before it may be missing.
	AfterGap
)

// remembered bounds the epochs, and the ids of changes, that a Sequence keeps.
// A bridge repeats one batch at most, which is smaller.
const remembered = 1024

// A Sequence follows a feed that is read in order. The zero value is ready. It
// is not safe for concurrent use.
type Sequence struct {
	epoch  string
	last   map[string]uint64 // the last seq of each epoch
	epochs []string          // the keys of last, oldest first
	ids    map[uint64]string // of the epoch's latest changes, by seq
}

// Observe places e, and moves on to it unless it is a repeat. So each gap is reported once.
func (s *Sequence) Observe(e Event) Place {
	seq := e.Seq
	if e.Heartbeat != nil {
		seq = e.Heartbeat.LastSeq
	} else if seq == 0 {
		return InOrder // a newer bridge's signal, outside the count
	}
	place := s.place(e, seq)
	if place != Repeat {
		s.moveTo(e, seq)
	}
	return place
}

func (s *Sequence) place(e Event, seq uint64) Place {
	last, known := s.last[e.Epoch]
	running, beat := e.Epoch == s.epoch, e.Heartbeat != nil
	switch {
	case s.epoch == "", beat && seq == last && (running || !known):
		return InOrder
	case !running && e.PrevEpoch == s.epoch && e.PrevSeq == s.last[s.epoch]:
		return InOrder // even into a known epoch, for a reader that went back to before its first
	case known && seq <= last:
		// A file checkpoint reuses seqs if Iggy is restored while the bridge is down after a crash.
		if id := s.ids[seq]; running && !beat && id != "" && id != e.ID {
			return AfterGap
		}
		return Repeat
	case beat:
		return AfterGap
	case seq == 1 && e.PrevEpoch == "":
		if e.Kind() == event.KindStarted || running && len(s.epochs) == 1 {
			return InOrder // a marker tells of its own losses
		}
	case seq == 1:
		if seen, known := s.last[e.PrevEpoch]; known && e.PrevSeq <= seen || running && len(s.epochs) == 1 {
			return InOrder
		}
	case running && seq == last+1:
		return InOrder
	}
	return AfterGap
}

func (s *Sequence) moveTo(e Event, seq uint64) {
	if s.last == nil {
		s.last = map[string]uint64{}
	}
	if e.Epoch != s.epoch {
		s.epoch, s.ids = e.Epoch, map[uint64]string{}
	}
	if _, known := s.last[e.Epoch]; !known {
		if s.epochs = append(s.epochs, e.Epoch); len(s.epochs) > remembered {
			delete(s.last, s.epochs[0])
			s.epochs = s.epochs[1:]
		}
	}
	if seq > s.last[e.Epoch]+1 {
		clear(s.ids)
	}
	s.last[e.Epoch] = seq
	if e.Kind() == event.KindChange {
		s.ids[seq] = e.ID
		delete(s.ids, seq-remembered)
	}
}
