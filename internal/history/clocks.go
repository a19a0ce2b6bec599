package history

import (
	"fmt"
	"time"
)

const (
	// leastSkew is the least difference that is put down to the clocks, rather than to the time that a message takes.
	leastSkew = time.Second
	// mostSkew is the largest difference that is looked for where that costs reads, or rests on an entity's age.
	mostSkew = time.Hour
)

// clocks compares Iggy's clock, which dates changes, with the bridge's, which dates signs:
// markers and heartbeats. The order of the feed tells which of two events came first.
type clocks struct {
	// ahead and behind are Iggy's.
	ahead, behind skew
	// lastChange and lastSign are zero where there is none to compare with.
	lastChange, lastSign time.Time
}

func (c *clocks) seeChange(t time.Time) {
	if !c.lastSign.IsZero() {
		c.behind.isAtLeast(c.lastSign.Sub(t))
		c.ahead.isAtMost(t.Sub(c.lastSign))
	}
	c.lastChange = t
	c.lastSign = time.Time{}
}

func (c *clocks) seeSign(t time.Time) {
	if !c.lastChange.IsZero() {
		c.ahead.isAtLeast(c.lastChange.Sub(t))
		c.behind.isAtMost(t.Sub(c.lastChange))
	}
	c.lastChange = time.Time{}
	c.lastSign = t
}

// describe returns "" if the clocks are taken to agree.
func (c *clocks) describe() string {
	const meaning = "Changes have Iggy's time, and gaps are that much wider."
	switch {
	case c.ahead.shows():
		return fmt.Sprintf("Iggy's clock was ahead by %s or more. %s", c.ahead.least.Truncate(time.Second), meaning)
	case c.behind.shows():
		return fmt.Sprintf("Iggy's clock was behind by %s or more, or a node was stale. %s", c.behind.least.Truncate(time.Second), meaning)
	}
	return ""
}

// A skew is what is known of how far one clock runs ahead of the other.
type skew struct {
	least, most time.Duration
	hasMost     bool
}

func (s *skew) isAtLeast(d time.Duration) { s.least = max(s.least, d) }

func (s *skew) isAtMost(d time.Duration) {
	if !s.hasMost || d < s.most {
		s.most = d
		s.hasMost = true
	}
}

func (s *skew) shows() bool { return s.least >= leastSkew }

// margin is how much wider a gap is. Once the clocks are seen to differ, only the most that they can is safe.
func (s *skew) margin() time.Duration {
	if !s.shows() {
		return 0
	}
	return max(s.least, s.most)
}

// explains reports whether a steady skew that shows elsewhere can be as large as d.
func (s *skew) explains(d time.Duration) bool {
	isSteady := s.hasMost && s.least <= s.most
	return s.shows() && isSteady && d <= s.most
}
