package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/entity"
	"iggybridge/connector/entity/where"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/internal/base/delay"
)

// A Selection chooses changes. The zero value chooses all that the feed holds.
type Selection struct {
	// Since and Until are inclusive.
	Since, Until time.Time
	Scope        entity.Scope
	Where        *where.Filter
}

// An Entry is a change or a gap.
type Entry struct {
	*entity.Event
	// Source is the feed's.
	Source string
	Place  Place
}

// A Place orders the entries of one [Selection]: by the offset of the feed event behind them, and then among its own.
type Place struct {
	Offset int64
	Index  int
}

// Log visits the selected changes, oldest first, and the gaps among them. With
// follow it waits for more, until ctx ends or Until has passed, and outlasts a broker that fails.
func (f Feed) Log(ctx context.Context, selection Selection, follow bool, visit func(Entry) error) error {
	h, err := f.hold(ctx)
	if err != nil {
		return err
	}
	b, err := h.bound(ctx, Moment{Time: selection.Until})
	if err != nil {
		return err
	}
	start, cut, err := h.start(ctx, selection.Since)
	if err != nil {
		return err
	}
	l := f.lister(selection, b, visit)
	defer l.report(f)
	if cut && !selection.Since.IsZero() {
		if err := l.beginsAt(f, start); err != nil {
			return err
		}
	}
	if err := f.scan(ctx, start.Offset, b.end, l.take); err != nil {
		return err
	}
	if err := l.enter(); err != nil || !follow || l.past {
		return err
	}
	return f.follow(ctx, l)
}

// slowestSnapshot bounds the time between a snapshot's markers, for [held.start].
const slowestSnapshot = 10 * time.Minute

// start returns the snapshot after which the changes since a time lie. If the
// feed does not go back so far, it is cut, and that is its oldest.
func (h held) start(ctx context.Context, since time.Time) (s feed.Snapshot, cut bool, err error) {
	if err = feed.ErrNone; !since.IsZero() {
		s, err = feed.AtTime(ctx, h, since.Add(-1))
	}
	if errors.Is(err, feed.ErrNone) {
		s, err = h.oldest(ctx)
		return s, true, err
	}
	if err == nil && len(s.Lost) > 0 && since.Sub(s.Time) < slowestSnapshot {
		// What it mends is dated by its end marker, and shows only against the state before it.
		if earlier, err := feed.AtOffset(ctx, h, s.Offset-1); !errors.Is(err, feed.ErrNone) {
			return earlier, false, err
		}
	}
	return s, false, err
}

// A lister turns the events of the feed into the entries of a selection.
type lister struct {
	*replay
	Selection
	bound bound
	visit func(Entry) error
	// quietBefore is the offset of the first event whose entries are wanted.
	quietBefore int64

	// read is the last event that was read, and last the last that was not ignored.
	read, last *feed.Stored
	place      Place
	// entered means that Since was reached, and past that Until was.
	entered, past bool

	failures int
	failure  error
}

func (f Feed) lister(selection Selection, b bound, visit func(Entry) error) *lister {
	return &lister{replay: f.replay(selection.Scope), Selection: selection, bound: b, visit: visit}
}

// beginsAt tells that what was asked for begins before the oldest snapshot.
func (l *lister) beginsAt(f Feed, oldest feed.Snapshot) error {
	if oldest.Reason == event.Initial {
		f.note("The feed begins at %s, and knows nothing earlier.", pointOf(oldest))
		return nil
	}
	gap := &entity.Gap{
		Reason: entity.FeedExpired, Lost: l.Scope.Carried().Names(),
		Summary: fmt.Sprintf("changes before %s are missing, because the feed holds no older snapshot", pointOf(oldest)),
	}
	return l.visit(Entry{&entity.Event{ID: oldest.Epoch + "-oldest", Time: oldest.Time, LogID: oldest.LogID, Gap: gap}, oldest.Source, Place{Offset: oldest.Offset}})
}

func (l *lister) take(e *feed.Stored) error {
	l.read = e
	if l.ignores(e) {
		return nil
	}
	l.last, l.place = e, Place{Offset: e.Offset}
	if l.bound.excludes(e) {
		l.past = true
		return cmp.Or(l.tellOfLossBefore(e), errDone)
	}
	if early := e.Time.Before(l.Since) && (!e.Time.IsZero() || !l.entered); early || e.Offset < l.quietBefore {
		return l.apply(e, nil)
	}
	if err := l.enter(); err != nil {
		return err
	}
	return l.apply(e, l.emit)
}

// tellOfLossBefore takes the first event after Until, whose gap may reach back into the selection.
func (l *lister) tellOfLossBefore(e *feed.Stored) error {
	if l.Scope.Carried()&^l.settledAt(l.bound) == 0 {
		return nil
	}
	if err := l.enter(); err != nil {
		return err
	}
	return l.apply(e, l.emit)
}

// enter tells of a loss that began before Since, and has not ended.
func (l *lister) enter() error {
	if l.entered {
		return nil
	}
	l.entered = true
	if gap := l.Gap(); gap != nil && l.quietBefore == 0 {
		return l.emit(&entity.Event{ID: l.last.ID + "-gap", Time: l.Since, LogID: l.LogID(), Gap: gap})
	}
	return nil
}

func (l *lister) emit(e *entity.Event) error {
	l.place.Index++
	switch {
	case e.Gap != nil:
		if l.past && spoilsOnlyLater(e.Gap) {
			return nil
		}
	case e.Synced != nil, l.past, e.Change.Cause == entity.CauseInitial, !l.Until.IsZero() && e.Time.After(l.Until):
		return nil
	}
	matches, err := l.Where.Match(e)
	if err != nil {
		l.failures, l.failure = l.failures+1, err
	}
	if !matches {
		return nil
	}
	return l.visit(Entry{e, l.last.Source, l.place})
}

func (l *lister) report(f Feed) {
	if l.failures > 0 {
		f.note("Changes were left out because the expression fails on them, %d in all. For the last, %v", l.failures, l.failure)
	}
	l.failures = 0
}

// lateness is how long after its time a change may reach the feed, and still be waited for.
const lateness = 5 * time.Second

func (f Feed) follow(asked context.Context, l *lister) error {
	ctx := asked
	if !l.Until.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, l.Until.Add(lateness))
		defer cancel()
	}
	l.report(f)
	retry := delay.NewBackoff()
	for failing := false; ; {
		var own error
		from, err := f.resume(ctx, l.read)
		if err == nil {
			err = f.scan(ctx, from, connector.Follow, func(e *feed.Stored) error {
				failing, own = false, l.take(e)
				l.report(f)
				return own
			})
		}
		if own != nil || ctx.Err() != nil {
			if own == nil || errors.Is(own, errDone) {
				return asked.Err()
			}
			return own
		}
		if !failing {
			failing = true
			retry.Reset()
			f.note("The feed cannot be read, and will be tried again: %v", err)
		}
		delay.Sleep(ctx, retry.NextBackOff(), nil)
	}
}

// resume returns the offset after the last event that was read. If another event
// is there now, the destination was made anew, and all of it is yet to be read.
func (f Feed) resume(ctx context.Context, last *feed.Stored) (int64, error) {
	first, _, err := f.Reader.Offsets(ctx)
	if err != nil || last == nil {
		return first, err
	}
	from := first
	err = f.scan(ctx, last.Offset, last.Offset+1, func(e *feed.Stored) error {
		if e.ID == last.ID && e.Epoch == last.Epoch {
			from = last.Offset + 1
		}
		return nil
	})
	return from, err
}
