package route

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/feed"
	"iggybridge/connector/signature"
)

const (
	// requestInterval spaces out the requests for a snapshot.
	requestInterval = 10 * time.Second
	// tickInterval is how often a route reports on itself.
	tickInterval = 500 * time.Millisecond
)

// A Feed is a stored feed, and what the routes that read it share.
type Feed struct {
	Reader connector.FeedReader
	// Keys, if set, make a hole of each event that they do not trust.
	Keys *signature.Keyring
	// Writer is the pipeline with which this process can write the feed, if it has one.
	Writer Writer
	// Heartbeat is the longest that the feed stays silent while it is up to date, if that is known.
	Heartbeat time.Duration

	// routes counts those that were made with this feed.
	routes atomic.Int32

	mu          sync.Mutex
	requestedAt time.Time
}

// A Writer can add a snapshot to a feed.
type Writer interface {
	Status() connector.Status
	RequestRebuild() error
	// RequestMend is for a hole in the feed. It is served more rarely if holes keep coming.
	RequestMend() error
}

// A search picks a snapshot.
type search func(context.Context, connector.FeedReader) (feed.Snapshot, error)

// find asks the writer for a snapshot if there is none, and none was on its way.
func (f *Feed) find(ctx context.Context, source string, search search) (feed.Snapshot, error) {
	canAsk := f.writerIsIdle() // before the search, or else a snapshot could end in between
	found, err := search(ctx, f.searchable(source))
	if errors.Is(err, feed.ErrNone) && canAsk {
		f.mu.Lock()
		defer f.mu.Unlock()
		if time.Since(f.requestedAt) > requestInterval && f.Writer.RequestRebuild() == nil {
			f.requestedAt = time.Now()
		}
	}
	return found, err
}

// askForMend asks the writer for a snapshot, unless the feed holds one after an offset or one is on its way.
func (f *Feed) askForMend(ctx context.Context, source string, after int64) {
	if !f.writerIsIdle() {
		return
	}
	newest, err := feed.Newest(ctx, f.searchable(source))
	if errors.Is(err, feed.ErrNone) || err == nil && newest.Offset <= after {
		_ = f.Writer.RequestMend() // the route asks again for as long as it needs one
	}
}

// writerIsIdle reports whether this process writes the feed, and owes it no snapshot.
// A writer that cannot sign never counts as idle: routes would trust none of its snapshots, and would ask for more without end.
func (f *Feed) writerIsIdle() bool {
	if f.Keys != nil && !f.Keys.CanSign() {
		return false
	}
	s := f.writerStatus()
	return s.Role == connector.Active && s.Ready && s.Rebuilding == ""
}

// writerStatus is the zero one if this process cannot write the feed.
func (f *Feed) writerStatus() connector.Status {
	if f.Writer == nil {
		return connector.Status{}
	}
	return f.Writer.Status()
}

func locationOf(e *feed.Stored) progress.Location {
	return progress.Location{Offset: e.Offset, ID: e.ID}
}

var errEnough = errors.New("enough has been read")

// first returns the first event in a range, or the zero one.
func (f *Feed) first(ctx context.Context, from, to int64) (found feed.Stored, err error) {
	err = feed.Read(ctx, f.withHoles(), from, to, func(e feed.Stored) error {
		found = e
		return errEnough
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return found, err
}

// holds reports whether an event is still where it was.
func (f *Feed) holds(ctx context.Context, place progress.Location) (bool, error) {
	found, err := f.first(ctx, place.Offset, place.Offset+1)
	return locationOf(&found) == place, err
}

// span returns the feed's offsets, or [errNoFeed].
func (f *Feed) span(ctx context.Context) (first, end int64, err error) {
	first, end, err = f.Reader.Offsets(ctx)
	if err == nil && end == 0 {
		return 0, 0, errNoFeed
	}
	return first, end, err
}

// A reading is what is done with a range of the feed.
type reading struct {
	// take gets each event. It ends the reading early with errEnough.
	take func(e *feed.Stored) error
	// pause is called after the event at an offset, if no other is waiting.
	pause func(offset int64)
	// tick is called now and then between events. Idle means that none has come since the last.
	tick func(idle bool)
}

func (f *Feed) read(ctx context.Context, from, to int64, r reading) error {
	batches, stop := feed.ReadAhead(ctx, f.withHoles(), from, to)
	defer func() { _ = stop() }() // what ended the reading early matters more
	ticker := time.NewTimer(tickInterval)
	defer ticker.Stop()
	idle := true
	for {
		select {
		case <-ticker.C:
			r.tick(idle && len(batches) == 0)
			idle = true
			ticker.Reset(tickInterval)
		case events, open := <-batches:
			if !open {
				return stop()
			}
			idle = false
			err := r.takeAll(events)
			if errors.Is(err, errEnough) {
				return nil
			}
			if err != nil {
				return err
			}
			if len(batches) == 0 {
				r.pause(events[len(events)-1].Offset)
			}
		}
	}
}

func (r reading) takeAll(events []feed.Stored) error {
	for i := range events {
		if err := r.take(&events[i]); err != nil {
			return err
		}
	}
	return nil
}
