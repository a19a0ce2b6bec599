package history

import (
	"context"
	"errors"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/feed"
	"iggybridge/internal/base/delay"
)

// lateness is how long after its time a change may reach the feed, and still be waited for.
const lateness = 5 * time.Second

// Follow is like [Feed.Log], but then waits for more, until ctx ends or Until
// has passed. It outlasts a broker that fails.
func (f Feed) Follow(ctx context.Context, selection Selection, visit func(Entry) error) error {
	following := ctx
	if !selection.Until.IsZero() {
		deadline := selection.Until.Add(lateness)
		if deadline.Before(time.Now()) {
			return f.Log(ctx, selection, visit)
		}
		var cancel context.CancelFunc
		following, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	pinned, err := f.pin(ctx)
	if err != nil {
		return err
	}
	l, names, err := f.prepareList(ctx, pinned, selection, visit)
	if err != nil {
		return err
	}
	// After a census, one more read must do for both what is stored and what comes.
	if names == nil {
		if err := f.listStored(ctx, l); err != nil {
			return err
		}
		f.noteSelection(selection, l.replay.cover)
	} else {
		f.noteBounds(selection.window())
	}
	if l.period.horizon.nextChange.exists() {
		return nil
	}
	l.follows = true
	if err := f.listComing(following, l); err != nil {
		return err
	}
	return ctx.Err()
}

// listComing gives the lister each new event, until one is past the window or ctx ends.
// After an error of the broker's it tries again.
func (f Feed) listComing(ctx context.Context, l *lister) error {
	var (
		listErr      error
		brokerIsDown bool
		lastRead     = l.current
	)
	take := func(e *feed.Stored) error {
		brokerIsDown = false
		lastRead = e
		listErr = l.takeComing(e)
		return listErr
	}
	retry := delay.NewBackoff()
	for {
		from, readErr := l.period.from, error(nil)
		if lastRead != nil {
			from, readErr = f.offsetAfter(ctx, lastRead)
		}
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
		case isUntrusted(readErr):
			return readErr
		}
		if !brokerIsDown {
			brokerIsDown = true
			retry.Reset()
			f.note("The feed cannot be read, and will be tried again: %v", readErr)
		}
		delay.Sleep(ctx, retry.NextBackOff(), nil)
	}
}

// takeComing returns errStopScan at the first change after the window.
func (l *lister) takeComing(e *feed.Stored) error {
	if l.replay.ignores(e) {
		return nil
	}
	defer l.noteFailures()
	if err := l.take(e); err != nil {
		return err
	}
	cover := l.replay.cover
	if cover.mendedAt == e.Offset {
		loss := cover.lossAt(e.Offset, l.selection.Scope.Carried())
		if loss.Groups != 0 && cover.touches(loss, l.period.window) {
			l.feed.note("%s", loss.describe())
		}
	}
	if l.period.horizon.isLaterChange(e) {
		return errStopScan
	}
	return nil
}

// offsetAfter returns where to read on after an event. If another event has its
// offset now, the destination was made anew, and all of it is yet to be read.
func (f Feed) offsetAfter(ctx context.Context, last *feed.Stored) (int64, error) {
	from, _, err := f.Reader.Offsets(ctx)
	if err != nil {
		return from, err
	}
	err = f.scan(ctx, last.Offset, last.Offset+1, func(e *feed.Stored) error {
		if e.ID == last.ID && e.Epoch == last.Epoch {
			from = last.Offset + 1
		}
		return nil
	})
	return from, err
}
