package delivery

import "time"

// lag is what is known of how far the destination is behind. It rests on evidence
// that any bridge can gather, so a restart or a takeover does not begin it again.
type lag struct {
	// proved is the latest time up to which the destination is known to lack nothing.
	proved time.Time
	// watchedSince stands in until there is evidence.
	watchedSince time.Time
}

func (l *lag) completeAt() time.Time {
	if l.proved.IsZero() {
		return l.watchedSince
	}
	return l.proved
}

// completeUpTo notes that the destination lacks nothing older than t.
func (m *Monitor) completeUpTo(t time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !isPast(t) {
		return
	}
	// While changes are withheld, a later one that waits says nothing of those.
	if m.notReadyReason != "" && t.After(m.lag.completeAt()) {
		return
	}
	if t.After(m.lag.proved) {
		m.lag.proved = t
	}
}

// heldAt notes that the destination fails to take an event of time t, whatever else was believed.
func (m *Monitor) heldAt(t time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if isPast(t) && t.Before(m.lag.proved) {
		m.lag.proved = t
	}
}

// isPast rules out events with no time, and those from a clock that is ahead.
func isPast(t time.Time) bool { return !t.IsZero() && !t.After(time.Now()) }
