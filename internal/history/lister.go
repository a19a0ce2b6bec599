package history

import (
	"fmt"

	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
)

// A lister turns the events of the feed into the entries of a selection.
type lister struct {
	feed      Feed
	replay    *replay
	selection Selection
	// until is the stretch around the selection's end.
	until stretch
	visit func(Entry) error
	// quietBefore is the offset of the first event whose entries are wanted.
	quietBefore int64

	// lastRead is the last event that came, and current the last that was not ignored.
	lastRead, current *feed.Stored
	bookmark          Bookmark

	reachedSince, passedUntil bool

	// whereFailures counts the changes on which Where has failed since that was last noted.
	whereFailures int
	lastWhereErr  error
}

func (f Feed) newLister(selection Selection, until stretch, visit func(Entry) error) *lister {
	return &lister{feed: f, replay: f.newReplay(selection.Scope), selection: selection, until: until, visit: visit}
}

// tellOfOldest tells that the selection begins before the feed's oldest snapshot.
func (l *lister) tellOfOldest(oldest feed.Snapshot) error {
	if oldest.Reason == event.Initial {
		l.feed.note("The feed begins at %s, and knows nothing earlier.", pointOf(oldest))
		return nil
	}
	gap := &entity.Gap{
		Reason:  entity.FeedExpired,
		Lost:    l.selection.Scope.Carried().Names(),
		Summary: fmt.Sprintf("changes before %s are missing, because the feed holds no older snapshot", pointOf(oldest)),
	}
	return l.visit(Entry{
		Event:    &entity.Event{ID: oldest.Epoch + "-oldest", Time: oldest.Time, LogID: oldest.LogID, Gap: gap},
		Source:   oldest.Source,
		Bookmark: Bookmark{Offset: oldest.Offset},
	})
}

// take is given each event in turn. It returns errStopScan at the first one after Until.
func (l *lister) take(e *feed.Stored) error {
	l.lastRead = e
	if l.replay.ignores(e) {
		return nil
	}
	l.current = e
	l.bookmark = Bookmark{Offset: e.Offset}

	if l.until.isAfterMoment(e) {
		l.passedUntil = true
		if err := l.tellOfLossBefore(e); err != nil {
			return err
		}
		return errStopScan
	}
	if l.isBeforeSince(e) || e.Offset < l.quietBefore {
		return l.replay.apply(e, nil)
	}
	return l.applyAndTell(e)
}

func (l *lister) isBeforeSince(e *feed.Stored) bool {
	if e.Time.IsZero() && l.reachedSince {
		return false // an event without a time belongs with those before it
	}
	return e.Time.Before(l.selection.Since)
}

func (l *lister) applyAndTell(e *feed.Stored) error {
	if err := l.reachSince(); err != nil {
		return err
	}
	return l.replay.apply(e, l.tell)
}

// tellOfLossBefore takes the first event after Until, whose gap may reach back into the selection.
func (l *lister) tellOfLossBefore(e *feed.Stored) error {
	unsettled := l.selection.Scope.Carried() &^ l.replay.settledAt(l.until.at)
	if unsettled == 0 {
		return nil
	}
	return l.applyAndTell(e)
}

// reachSince tells, once, of a loss that began before Since and has not ended.
func (l *lister) reachSince() error {
	if l.reachedSince {
		return nil
	}
	l.reachedSince = true
	gap := l.replay.fold.Gap()
	if gap == nil || l.quietBefore != 0 {
		return nil
	}
	return l.tell(&entity.Event{ID: l.current.ID + "-gap", Time: l.selection.Since, LogID: l.replay.fold.LogID(), Gap: gap})
}

// tell visits e if the selection has it.
func (l *lister) tell(e *entity.Event) error {
	l.bookmark.Index++
	if !l.isEntry(e) {
		return nil
	}
	matches, err := l.selection.Where.Match(e)
	if err != nil {
		l.whereFailures++
		l.lastWhereErr = err
	}
	if !matches {
		return nil
	}
	return l.visit(Entry{Event: e, Source: l.current.Source, Bookmark: l.bookmark})
}

// isEntry reports whether e is a change up to Until, or a gap that reaches back so far.
func (l *lister) isEntry(e *entity.Event) bool {
	if e.Gap != nil {
		return !l.passedUntil || !spoilsOnlyLater(e.Gap)
	}
	if e.Synced != nil || e.Change.Cause == entity.CauseInitial {
		return false
	}
	afterUntil := !l.selection.Until.IsZero() && e.Time.After(l.selection.Until)
	return !l.passedUntil && !afterUntil
}

func (l *lister) noteFailures() {
	if l.whereFailures > 0 {
		l.feed.note("Changes were left out because the expression fails on them, %d in all. For the last, %v", l.whereFailures, l.lastWhereErr)
	}
	l.whereFailures = 0
}
