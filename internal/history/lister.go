package history

import (
	"cmp"
	"fmt"

	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/connector/iggy"
)

// mostHeld bounds the entries that wait for the end of a loss.
const mostHeld = 1000

// A lister turns the events of the feed into the entries of a selection.
type lister struct {
	feed      Feed
	replay    *replay
	selection Selection
	period    period
	// people, if set, are those of [Selection.User].
	people *people
	visit  func(Entry) error
	// quietBefore is the offset of the first event whose entries are wanted.
	quietBefore int64
	// follows means that no entry may wait for later events.
	follows bool

	// current is the event that is being folded.
	current  *feed.Stored
	inWindow bool
	bookmark Bookmark
	digest   entity.Digest
	// held are the entries from a gap on, while it is not known how far that reaches.
	held []Entry
	// tellsOfStart means that a gap is yet to say that the feed lacks the start of the window.
	tellsOfStart bool

	// sawChange means that the window holds one, selected or not, and listed that one was visited.
	sawChange, listed bool
	// handovers counts those that [Selection.Brief] has left out.
	handovers int
	// whereFailures counts the changes on which Where has failed since that was last noted.
	whereFailures int
	lastWhereErr  error
}

func (f Feed) newLister(selection Selection, part period, visit func(Entry) error) *lister {
	return &lister{feed: f, replay: f.newReplay(selection.Scope, part.source), selection: selection, period: part, visit: visit}
}

// take is given each event that counts.
func (l *lister) take(e *feed.Stored) error {
	l.current = e
	l.bookmark = Bookmark{Offset: e.Offset}
	if e.Kind() == event.KindChange {
		l.approachChange(e)
	}
	if err := l.apply(e); err != nil {
		return err
	}
	for _, line := range l.digest.Lines() {
		l.hold(line)
	}
	awaitsMending := l.replay.cover.inLoss(l.selection.Scope.Carried()) && !l.follows
	if awaitsMending && len(l.held) < mostHeld {
		return nil
	}
	return l.release()
}

func (l *lister) approachChange(e *feed.Stored) {
	switch {
	case !e.Time.IsZero():
		l.inWindow = l.period.window.holds(e.Time)
	case l.replay.cover.reached.exists(): // a change without a time belongs with what came before it
		l.inWindow = l.period.window.holds(l.replay.cover.reached.Time)
	}
	if !l.inWindow {
		return
	}
	l.sawChange = true
	if l.people != nil {
		l.people.seeActor(e, l.replay)
	}
}

// apply makes no entries of a change outside the window, which is much faster.
func (l *lister) apply(e *feed.Stored) error {
	if e.Offset < l.quietBefore {
		return l.replay.apply(e, nil)
	}
	if e.Kind() != event.KindChange || l.inWindow || !l.replay.followsOn(e) {
		return l.replay.apply(e, l.tell)
	}
	fold := l.replay.fold
	alreadyLost := fold.Lost()
	if err := l.replay.apply(e, nil); err != nil {
		return err
	}
	// Its record may be unknown, and the loss then reaches into the window.
	if newlyLost := fold.Lost() &^ alreadyLost; newlyLost.Has(l.selection.Scope.Carried()) && fold.Gap() != nil {
		return l.tell(&entity.Event{ID: e.ID + "-gap", Time: e.Time, LogID: fold.LogID(), Gap: fold.Gap()})
	}
	return nil
}

// tell takes what the fold makes of the current event.
func (l *lister) tell(e *entity.Event) error {
	l.bookmark.Index++
	switch {
	case e.Gap != nil && l.replay.fold.HasBase(): // the gap at the start stands for those before
		l.hold(e)
	case e.Change != nil && l.selects(e):
		l.holdChange(e)
	}
	isMending := l.current.Kind() == event.KindCompleted
	if isMending && len(l.held) >= mostHeld {
		return l.release()
	}
	return nil
}

func (l *lister) selects(e *entity.Event) bool {
	cause := e.Change.Cause
	if cause == entity.CauseInitial || cause != entity.CauseSnapshot && !l.inWindow {
		return false
	}
	if l.people != nil {
		if l.follows {
			l.people.welcome(e.Change)
		}
		if !l.people.concern(e.Change) {
			return false
		}
	}
	matches, err := l.selection.Where.Match(e)
	if err != nil {
		l.whereFailures++
		l.lastWhereErr = err
	}
	return matches
}

func (l *lister) holdChange(e *entity.Event) {
	switch {
	case !l.selection.Brief, e.Change.Cause == entity.CauseSnapshot:
		l.hold(e)
	case e.Change.Kind == "consumer_group_partition_handed_over":
		l.handovers++
	default:
		l.digest.Add(e)
	}
}

func (l *lister) hold(e *entity.Event) {
	l.held = append(l.held, Entry{Event: e, Source: l.current.Source, Bookmark: l.bookmark, precedesBase: !l.replay.fold.HasBase()})
}

// release visits the entries that are held, without those of a loss that lies outside the window.
func (l *lister) release() error {
	held := l.held
	l.held = l.held[:0]
	defer clear(held)
	for _, entry := range held {
		if !l.date(&entry) {
			continue
		}
		if err := l.tellOfStart(&entry); err != nil {
			return err
		}
		l.listed = l.listed || entry.Change != nil
		if err := l.visit(entry); err != nil {
			return err
		}
	}
	return nil
}

// date gives a gap, or a change that a snapshot has shown, the times of its loss. It reports whether the entry is in the window.
func (l *lister) date(entry *Entry) bool {
	var groups iggy.Groups
	switch {
	case entry.Gap != nil:
		groups = iggy.GroupsNamed(entry.Gap.Lost)
	case entry.Change.Cause == entity.CauseSnapshot:
		groups = iggy.GroupNamed(entry.Change.Group)
	default:
		return true
	}
	w, cover := l.period.window, l.replay.cover
	entry.During = cover.lossAt(entry.Bookmark.Offset, groups)
	if entry.During.Groups == 0 {
		return w.holds(entry.Time)
	}
	if entry.Gap != nil {
		entry.Time = laterOf(entry.Time, w.since)
	}
	return cover.touches(entry.During, w)
}

// tellOfStart says once that changes may be missing before the oldest snapshot, if retention has cut
// the window or the next entry lies before that snapshot. At the end of the list, next is nil.
func (l *lister) tellOfStart(next *Entry) error {
	if !l.tellsOfStart {
		return nil
	}
	l.tellsOfStart = false
	if !l.period.isCutByRetention() && (next == nil || !next.precedesBase) {
		return nil
	}
	entry := l.period.gapAtStart(l.selection.Scope.Carried(), l.feed)
	if next != nil {
		entry.Source = next.Source
		entry.LogID = cmp.Or(entry.LogID, next.LogID)
	}
	if entry.Time.IsZero() {
		entry.Time = next.Time
	}
	return l.visit(entry)
}

// isCutByRetention reports whether the window begins in a time that the feed once held.
func (p *period) isCutByRetention() bool {
	return p.fromFirstEvent && !p.window.since.IsZero() && p.start.Reason != event.Initial
}

// gapAtStart stands for what is missing before the feed's oldest snapshot.
func (p *period) gapAtStart(groups iggy.Groups, f Feed) Entry {
	gap := &entity.Gap{Reason: entity.FeedExpired, Lost: groups.Names(), Summary: "changes may be missing, because the feed holds no snapshot"}
	if p.start.Reason == event.Initial {
		gap.Reason = event.Initial
	}
	during := Gap{Groups: groups, cause: beforeStart}
	if p.hasSnapshot() {
		during.To = Point{Time: p.start.Time.In(f.zone()), Op: p.start.Op}
		gap.Summary = fmt.Sprintf("changes before %s may be missing, because the feed holds no older snapshot", during.To)
	}
	return Entry{
		Event:    &entity.Event{ID: p.start.Epoch + "-oldest", Time: p.window.since, LogID: p.start.LogID, Gap: gap},
		Source:   p.start.Source,
		Bookmark: Bookmark{Offset: p.from},
		During:   during,
	}
}

func (l *lister) noteFailures() {
	if l.whereFailures > 0 {
		l.feed.note("Changes were left out because the expression fails on them, %d in all. For the last, %v", l.whereFailures, l.lastWhereErr)
	}
	l.whereFailures = 0
}
