package history

import (
	"fmt"
	"time"

	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/connector/iggy"
)

// A capture takes the state out of a replay as that passes a moment.
// Whether the state is exact shows only later, from what the replay reads after it.
type capture struct {
	replay  *replay
	horizon *horizon
	at      Moment

	state *State
	// offset is that of the first event that is not in the state.
	offset int64
	// lastChange is the last that is in it.
	lastChange Point
	hasBase    bool
}

func (f Feed) newCapture(part *reading) *capture {
	return &capture{replay: f.replayAll(part), horizon: &part.horizon, at: f.named(part.horizon.at)}
}

func (c *capture) take(e *feed.Stored) error {
	if c.state == nil {
		isLater := c.horizon.isLaterChange(e) || c.horizon.isOfLaterEpoch(e, event.KindCompleted)
		if isLater {
			c.keep(e.Offset)
		}
	}
	return c.replay.apply(e, nil)
}

func (c *capture) keep(offset int64) {
	fold, cover := c.replay.fold, c.replay.cover
	c.state = &State{At: c.at, Known: cover.reached, Groups: fold.Groups(), items: fold.State().Clone(), logID: fold.LogID()}
	c.offset = offset
	c.lastChange = Point{Time: cover.proof.change, Op: cover.proof.op}
	c.hasBase = fold.HasBase()
}

// judge returns the state without the groups that are not exact, or a [*Refusal] if one of those is needed.
func (c *capture) judge(needed iggy.Groups) (*State, error) {
	feedHasEnded := c.state == nil
	if feedHasEnded {
		c.keep(never)
	}
	s, cover := c.state, c.replay.cover
	carried := s.Groups & iggy.Known
	needed &= carried

	if gap := cover.spoiling(s.At, c.offset, needed); gap.Groups != 0 {
		reason := fmt.Sprintf("%s is inside a loss of history", s.At)
		switch {
		case !c.hasBase:
			reason = fmt.Sprintf("the snapshot before %s is no longer whole", s.At)
		case gap.cause == beforeStart:
			reason = fmt.Sprintf("%s may be before the snapshot that follows a loss or begins the feed, since Iggy's clock is ahead", s.At)
		}
		return nil, &Refusal{Reason: reason, Nearest: cover.nearest(gap.From, gap.To, needed)}
	}
	if c.dependsOnClock() {
		reason := fmt.Sprintf("Iggy's clock was ahead by %s or more, so the state at %s depends on whose clock is meant",
			cover.clocks.ahead.least.Truncate(time.Second), s.At)
		return nil, &Refusal{Reason: reason, Nearest: cover.nearest(c.lastChange, c.horizon.nextChange, needed)}
	}
	s.isAsOfLastSign = feedHasEnded && !s.At.reachedBy(s.Known)
	if s.isAsOfLastSign && s.At.Op != 0 {
		return nil, &Refusal{Reason: fmt.Sprintf("the feed has not reached %s", s.At), Nearest: []Point{s.Known}}
	}

	s.clocks = cover.clocks
	s.loss = cover.spoiling(s.At, c.offset, carried)
	s.Lost = s.loss.Groups
	s.Groups = carried &^ s.Lost
	if feedHasEnded {
		// Only of resources does the state show that records are still to come.
		s.unfinished = cover.lastOp.unfinished() & iggy.Resource & s.Groups
	}
	unshown := iggy.Known &^ s.Groups
	for group := range unshown.Each() {
		s.items.RemoveBetween(group, "", "")
	}
	return s, nil
}

// dependsOnClock reports whether a change that Iggy dates after the moment had happened by then, on the bridge's clock.
// A time that was copied from a change, or that the asker's clock has not reached, is Iggy's.
func (c *capture) dependsOnClock() bool {
	at, next, ahead := c.horizon.at, c.horizon.nextChange, c.replay.cover.clocks.ahead
	if at.Time.IsZero() || !next.exists() || !ahead.shows() {
		return false
	}
	isIggys := at.mayBeCopiedFrom(c.lastChange.Time) || at.mayBeCopiedFrom(next.Time) || at.Time.After(time.Now())
	return !isIggys && !next.Time.Add(-ahead.least).After(at.Time)
}
