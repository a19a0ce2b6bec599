package human

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// instantsOf returns when the clocks of a zone show what wall shows in UTC, earliest first.
// That is never or twice where they are changed.
func instantsOf(wall time.Time, zone *time.Location) (instants []time.Time) {
	for _, days := range []int{-1, 1} {
		offset := offsetAt(wall.AddDate(0, 0, days), zone)
		instant := wall.Add(-offset).In(zone)
		if offsetAt(instant, zone) == offset {
			instants = append(instants, instant)
		}
	}
	return slices.CompactFunc(instants, time.Time.Equal)
}

func offsetAt(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

func onlyInstantOf(wall time.Time, zone *time.Location) (time.Time, error) {
	instants := instantsOf(wall, zone)
	switch len(instants) {
	case 0:
		return time.Time{}, errors.New("was skipped by a change of clocks: choose another time, or add an offset such as +02:00")
	case 1:
		return instants[0], nil
	}
	return time.Time{}, fmt.Errorf("is ambiguous, since a change of clocks repeats it: add %s or %s",
		instants[0].Format("-07:00"), instants[1].Format("-07:00"))
}

// startOfDay also serves the zones that change their clocks at midnight.
func startOfDay(midnight time.Time, zone *time.Location) time.Time {
	if instants := instantsOf(midnight, zone); len(instants) > 0 {
		return instants[0]
	}
	return midnight.Add(-offsetAt(midnight.AddDate(0, 0, -1), zone))
}
