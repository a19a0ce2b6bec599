package history

import (
	"cmp"
	"context"
	"errors"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/entity"
	"iggybridge/connector/entity/where"
	"iggybridge/connector/feed"
	"iggybridge/connector/iggy"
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
	// Source is that of the feed's event.
	Source   string
	Bookmark Bookmark
}

// A Bookmark finds an entry again among those of one [Selection], and orders them.
type Bookmark struct {
	// Offset is that of the feed's event behind the entry.
	Offset int64
	// Index counts the entries that this one event gave.
	Index int
}

// IsZero reports whether b marks no entry.
func (b Bookmark) IsZero() bool { return b == Bookmark{} }

func (b Bookmark) after(other Bookmark) bool {
	return cmp.Or(cmp.Compare(b.Offset, other.Offset), cmp.Compare(b.Index, other.Index)) > 0
}

// Log visits the selected changes, oldest first, and the gaps among them.
// It fails with a [*WordError] if Where needs a group that the feed does not carry.
func (f Feed) Log(ctx context.Context, selection Selection, visit func(Entry) error) error {
	_, err := f.listStored(ctx, selection, visit)
	return err
}

// lateness is how long after its time a change may reach the feed, and still be waited for.
const lateness = 5 * time.Second

// Follow is like [Feed.Log], but then waits for more, until ctx ends or Until
// has passed. It outlasts a broker that fails.
func (f Feed) Follow(ctx context.Context, selection Selection, visit func(Entry) error) error {
	l, err := f.listStored(ctx, selection, visit)
	if err != nil || l.passedUntil {
		return err
	}
	following := ctx
	if !selection.Until.IsZero() {
		var cancel context.CancelFunc
		following, cancel = context.WithDeadline(ctx, selection.Until.Add(lateness))
		defer cancel()
	}
	if err := f.listComing(following, l); err != nil {
		return err
	}
	return ctx.Err()
}

// listStored visits the entries that the feed holds now, and returns the lister, which can go on.
func (f Feed) listStored(ctx context.Context, selection Selection, visit func(Entry) error) (*lister, error) {
	pinned, err := f.pin(ctx)
	if err != nil {
		return nil, err
	}
	until, err := pinned.stretchAround(ctx, Moment{Time: selection.Until})
	if err != nil {
		return nil, err
	}
	start, tooEarly, err := pinned.startFor(ctx, selection.Since)
	if err != nil {
		return nil, err
	}
	carried := iggy.GroupsNamed(start.Groups) | iggy.GroupsNamed(until.base.Groups)
	if err := selection.Where.CheckGroups(cmp.Or(carried, iggy.Known)); err != nil {
		return nil, cannotWork(err)
	}

	l := f.newLister(selection, until, visit)
	defer l.noteFailures()
	if tooEarly && !selection.Since.IsZero() {
		if err := l.tellOfOldest(start); err != nil {
			return nil, err
		}
	}
	if err := f.scan(ctx, start.Offset, until.end, l.take); err != nil {
		return nil, err
	}
	// The feed may have ended before Since, and inside a loss.
	if err := l.reachSince(); err != nil {
		return nil, err
	}
	return l, nil
}

// listComing gives the lister each new event, until it wants no more or ctx ends.
// It returns only the lister's errors: after one of the broker's it tries again.
func (f Feed) listComing(ctx context.Context, l *lister) error {
	var (
		listErr      error
		brokerIsDown bool
	)
	take := func(e *feed.Stored) error {
		brokerIsDown = false
		listErr = l.take(e)
		l.noteFailures()
		return listErr
	}
	retry := delay.NewBackoff()
	for {
		from, readErr := f.offsetAfter(ctx, l.lastRead)
		if readErr == nil {
			readErr = f.scan(ctx, from, connector.Follow, take)
		}
		switch {
		case errors.Is(listErr, errStopScan):
			return nil
		case listErr != nil:
			return listErr
		case ctx.Err() != nil:
			return nil
		}
		if !brokerIsDown {
			brokerIsDown = true
			retry.Reset()
			f.note("The feed cannot be read, and will be tried again: %v", readErr)
		}
		delay.Sleep(ctx, retry.NextBackOff(), nil)
	}
}

// offsetAfter returns where to read on after an event. If another event has its
// offset now, the destination was made anew, and all of it is yet to be read.
func (f Feed) offsetAfter(ctx context.Context, last *feed.Stored) (int64, error) {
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
