package follow

import (
	"time"

	"iggybridge/connector/event"
)

const (
	// mendDelay lets one snapshot cover a burst of records.
	mendDelay = time.Second
	// The pause between two mends doubles from the shortest to the longest.
	shortestMendPause = 15 * time.Second
	longestMendPause  = time.Hour
)

// A mendSchedule spaces out the snapshots that the bridge asks for itself. A
// newer server may write a record that this version cannot apply every second.
type mendSchedule struct {
	// dueAt is zero unless such a snapshot is owed.
	dueAt time.Time
	// The next may come a pause after the last was tried.
	triedAt time.Time
	pause   time.Duration
	// askedAt is when one was last asked for.
	askedAt time.Time
}

func (s *mendSchedule) isOwed() bool { return !s.dueAt.IsZero() }

func (s *mendSchedule) ask(now time.Time) {
	if now.Sub(s.askedAt) > longestMendPause { // the trouble had ended
		s.pause = 0
	}
	s.askedAt = now
	if !s.isOwed() {
		s.dueAt = now.Add(max(mendDelay, s.pause-now.Sub(s.triedAt)))
	}
}

func (s *mendSchedule) tried(now time.Time) {
	s.triedAt = now
	s.pause = min(max(2*s.pause, shortestMendPause), longestMendPause)
	s.dueAt = now.Add(s.pause)
}

func (s *mendSchedule) settle() { s.dueAt = time.Time{} }

// askForMend owes the snapshot at once, so that a restart does not forget it, and lets it wait for its turn.
func (p *publisher) askForMend() {
	mends := &p.follower.mends
	isNews := !mends.isOwed()
	isComingAnyway := p.machine.Rebuild.Owed() && isNews
	if p.cfg.isOneOffJob() || isComingAnyway {
		return
	}
	mends.ask(time.Now())
	p.machine.Rebuild.Owe(event.Requested, 0)
	if isNews {
		p.cfg.Logger.Warn("readers cannot follow the feed exactly, since it has a hole or a record that this version cannot apply: "+
			"a snapshot will mend that", "in", time.Until(mends.dueAt).Round(time.Second).String())
	}
}

// mendMustWait reports whether the rebuild is owed only as a mend, whose turn has not come.
func (p *publisher) mendMustWait() bool {
	m := &p.machine
	feedFlows := m.state() == following && !m.Feed.Closed
	isOnlyAMend := m.Rebuild.Reason == event.Requested && feedFlows && !p.periodicIsDue()
	return isOnlyAMend && time.Now().Before(p.follower.mends.dueAt)
}
