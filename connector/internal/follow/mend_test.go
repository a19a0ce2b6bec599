package follow

import (
	"slices"
	"testing"
	"time"
)

// mendsOf plays trouble at the given interval, and returns when each snapshot is taken.
func mendsOf(interval, length time.Duration) (taken []time.Duration) {
	var s mendSchedule
	began := time.Unix(1_800_000_000, 0)
	for passed := time.Duration(0); passed < length; passed += time.Second {
		now := began.Add(passed)
		if s.isOwed() && !now.Before(s.dueAt) {
			taken = append(taken, passed)
			s.tried(now)
			s.settle()
		}
		if passed%interval == 0 {
			s.ask(now)
		}
	}
	return taken
}

func TestMendsComeMoreAndMoreRarelyDownToHourly(t *testing.T) {
	taken := mendsOf(time.Second, 4*time.Hour)
	var pauses []time.Duration
	for i := range taken[1:] {
		pauses = append(pauses, (taken[i+1]-taken[i])/time.Second)
	}
	if want := []time.Duration{15, 30, 60, 120, 240, 480, 960, 1920, 3600, 3600}; taken[0] != time.Second || !slices.Equal(pauses, want) {
		t.Errorf("the first came after %s, and the others after %d seconds each", taken[0], pauses)
	}
}

func TestRareTroubleIsMendedAtOnceEachTime(t *testing.T) {
	const interval = 61 * time.Minute
	taken := mendsOf(interval, 20*interval)
	if len(taken) != 20 || slices.ContainsFunc(taken, func(at time.Duration) bool { return at%interval != time.Second }) {
		t.Errorf("they came after %s", taken)
	}
}
