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
	// While changes are withheld, the oldest that waits says nothing of those.
	mayAdvance := m.notReadyReason == "" || m.lag.proved.IsZero()
	if mayAdvance && t.After(m.lag.proved) && isPast(t) {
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
