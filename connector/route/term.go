package route

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/connector/internal/delivery"
	"iggybridge/internal/base/delay"
)

const (
	// snapshotPoll is how often a route that waits for a snapshot looks for one.
	snapshotPoll = 200 * time.Millisecond
	// mendSearchInterval is how often a route in a loss does.
	mendSearchInterval = 2 * time.Second
	// backlogTail is how many of the feed's last offsets may hold no event. If more do, the next tick sends what waits.
	backlogTail = 1000
)

var (
	errPlaceLost = errors.New("the feed no longer holds the route's place")
	errNoFeed    = errors.New("the feed's topic or stream is missing, or was made anew and is still empty")
)

// A term is one turn as the holder. Its progress runs ahead of the destination, and is thrown away if the term ends.
type term struct {
	*Route
	progress progress.Progress
	out      *delivery.Queue
	// asOf is when the feed last had nothing that the route has not taken up.
	asOf time.Time

	// fold is nil until the feed has been read up to the route's place.
	fold *placedFold
	// waited means that the feed had no snapshot when the route began.
	waited bool
	// unusable is the offset of the last snapshot from which the broker has lost events, if any.
	unusable *int64
	// failingSince is when the feed could first not be read, since it last could.
	failingSince time.Time
	whereLogged  time.Time
	// mendSoughtAt is when the feed was last searched for a snapshot that mends the fold's loss.
	mendSoughtAt time.Time
	// These are reused from one event to the next.
	sending sending
	buffer  []byte
}

func (t *term) run(ctx context.Context) error {
	for retry := delay.NewBackoff(); ctx.Err() == nil; {
		var err error
		switch at := &t.progress.Route; {
		case !at.Placed():
			err = t.start(ctx)
		case t.fold == nil:
			err = t.resume(ctx)
		case at.Listing != "" || at.Resync != "":
			err = t.list(ctx)
		default:
			err = t.follow(ctx)
		}
		t.out.Send()
		switch {
		case err == nil, ctx.Err() != nil:
		case errors.Is(err, errPlaceLost):
			t.log().Warn("starting afresh, since "+err.Error(), "op", t.progress.Route.Op)
			t.fold, t.progress.Route.Base, t.progress.Route.At = nil, progress.Place{}, progress.Place{}
			t.oweResync(&t.progress, entity.FeedExpired)
		case errors.Is(err, feed.ErrNone):
			t.feedWorks()
			t.report(fmt.Sprintf("it is waiting for a snapshot, since the feed holds none of the source %q: "+
				"the bridge that writes the feed takes one if it has this route, or on POST /rebuild", t.cfg.Source))
			delay.Sleep(ctx, snapshotPoll, nil)
		default:
			if t.failingSince.IsZero() || errors.Is(err, errNoFeed) { // no standby would do better
				t.failingSince = time.Now()
			}
			err = fmt.Errorf("cannot read the feed: %w", err)
			if t.monitor.Failed(connector.CauseFeed, err); time.Since(t.failingSince) > delivery.LeasesBeforeLettingGo*t.cfg.Lease {
				return err
			}
			delay.Sleep(ctx, retry.NextBackOff(), nil)
			continue
		}
		retry.Reset()
	}
	return ctx.Err()
}

func (t *term) feedWorks() {
	if !t.failingSince.IsZero() {
		t.failingSince = time.Time{}
		t.monitor.Recovered(connector.CauseFeed)
	}
}

// save queues the progress alone.
func (t *term) save() { t.out.Put(delivery.Step{After: t.progress, AsOf: t.asOf}) }

// report shows in the status what the route does instead of delivering, if anything.
func (t *term) report(withheld string) {
	t.withhold(withheld)
	t.save()
	t.out.Send()
}

// follow delivers the feed from the fold on, until it fails.
func (t *term) follow(ctx context.Context) error {
	from, end, err := t.rejoin(ctx)
	if err != nil {
		return err
	}
	t.report(t.awaitedMend())
	take := func(e *feed.Stored, more bool) error {
		t.feedWorks()
		// A hole may mean that retention has overtaken the route, which a broker need not report.
		if !t.fold.isContinuedBy(e) {
			if held, err := t.feed.holds(ctx, t.fold.at); err != nil || !held {
				return cmp.Or(err, errPlaceLost)
			}
		}
		err := t.deliver(ctx, e, 0)
		if !more && e.Offset >= end-backlogTail { // a backlog goes in full batches
			t.out.Send()
		}
		return err
	}
	return t.feed.read(ctx, from, connector.Follow, take, func(idle bool) {
		if t.feedWorks(); idle {
			t.asOf = time.Now().Add(-tickInterval / 2)
		}
		t.report(t.awaitedMend())
		t.seekMend(ctx)
	})
}

// awaitedMend says why the route is not ready, if it is in a loss.
func (t *term) awaitedMend() string {
	gap := t.fold.Gap()
	if gap == nil {
		return ""
	}
	// The feed's writer knows of the other losses, and takes their snapshots unasked.
	mayGoUnmended := gap.Reason == entity.FeedGap || gap.Reason == event.Initial || gap.Reason == event.Reset
	if !mayGoUnmended && !t.fold.Withholds() {
		return ""
	}
	return gap.Summary + ", so it awaits a snapshot: the bridge that writes the feed takes one if it has this route, or on POST /rebuild"
}

// seekMend asks for a snapshot if the route is in a loss, and the feed holds none that it has yet to read.
func (t *term) seekMend(ctx context.Context) {
	if t.fold.Gap() == nil || time.Since(t.mendSoughtAt) < mendSearchInterval {
		return
	}
	t.mendSoughtAt = time.Now()
	t.feed.askForMend(ctx, t.cfg.Source, t.fold.mendsAfter())
}

// rejoin returns the offset from which the feed goes on after the fold, and its
// end. That can be in a new topic or stream, which has continued the one that was deleted.
func (t *term) rejoin(ctx context.Context) (from, end int64, err error) {
	at := t.fold.at
	first, end, err := t.feed.Reader.Offsets(ctx)
	if err != nil || end == 0 {
		return 0, 0, cmp.Or(err, errNoFeed)
	}
	if held, err := t.feed.holds(ctx, at); held || err != nil {
		return at.Offset + 1, end, err
	}
	switch oldest, err := t.feed.first(ctx, first, end); {
	case err != nil:
		return 0, 0, err
	case oldest.ID != "" && t.fold.isContinuedBy(&oldest):
		return oldest.Offset, end, nil
	case oldest.ID != "":
		return 0, 0, errPlaceLost
	case end > at.Offset:
		return at.Offset + 1, end, nil // all has aged out, and the next event shows whether any was new
	}
	return 0, 0, errNoFeed
}
