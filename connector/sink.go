package connector

import (
	"cmp"
	"context"
	"errors"
	"time"

	"iggybridge/checkpoint"
)

// A Sink is the simplest place to publish to. [AtLeastOnce] makes a [Destination] of it.
type Sink interface {
	// Publish stores the messages in order, and returns once they are all
	// acknowledged. After an error they are offered again, so none may overtake
	// one that failed. It must return when ctx ends, and must not keep the slice.
	// It may return a [*TooLargeError], a [*BusyError], or an error from [Refuse] or [Stop].
	Publish(ctx context.Context, messages []Message) error
}

// A LimitedSink says how it wants to be called.
type LimitedSink interface {
	Sink
	// Limits is called after each Open, if the sink has one.
	Limits() Limits
}

// Limits bound the calls of a [Sink]. A zero field means its default.
type Limits struct {
	// MaxBatch is the most messages that one Publish takes. The default is 1,000.
	MaxBatch int
	// Timeout ends the context of each Publish. The default is a minute.
	Timeout time.Duration
	// Retention is how long the sink keeps an event. The default is for ever.
	Retention time.Duration
}

// An AuditedSink can tell when what it published is gone. Its Publish is also
// called with no messages, so that it can check on an idle destination.
type AuditedSink interface {
	Sink
	// Open connects if need be, and creates what is missing. It reports whether
	// the destination fails to match the saved checkpoint, as [Grant.Lost] does.
	Open(ctx context.Context, saved checkpoint.Checkpoint) (lost bool, err error)
	// Receipt identifies the last message that Open found or Publish stored.
	Receipt() checkpoint.Receipt
}

// A Store keeps one checkpoint for one process. [*checkpoint.File] is one.
type Store interface {
	// Load returns the zero checkpoint if none was saved.
	Load() (checkpoint.Checkpoint, error)
	Save(checkpoint.Checkpoint) error
}

// AtLeastOnce saves the checkpoint in store after sink has acknowledged. A crash
// between the two repeats events, with the same ids, epoch and seq. If sink is
// a [Loader], so is the result.
func AtLeastOnce(sink Sink, store Store) Destination {
	dest := &atLeastOnce{given: sink, store: store}
	if audited, ok := sink.(AuditedSink); ok {
		dest.sink = audited
	} else {
		dest.sink = &unaudited{Sink: sink}
	}
	if loader, ok := sink.(Loader); ok {
		return struct {
			Destination
			Loader
		}{dest, loader}
	}
	return dest
}

type atLeastOnce struct {
	given  Sink
	sink   AuditedSink
	store  Store
	limits Limits
	saved  checkpoint.Checkpoint
	lost   bool
	// opened means that saved has an epoch whose first event has not been acknowledged.
	opened bool
}

func (a *atLeastOnce) Look(ctx context.Context) (_ checkpoint.Checkpoint, err error) {
	a.opened = false
	if a.saved, err = a.store.Load(); err == nil {
		a.lost, err = a.sink.Open(ctx, a.saved)
	}
	return a.saved, err
}

func (a *atLeastOnce) Acquire(context.Context) (Grant, error) {
	if limited, ok := a.given.(LimitedSink); ok {
		a.limits = limited.Limits()
	}
	grant := Grant{Checkpoint: a.saved, Lost: a.lost, MaxBatch: cmp.Or(a.limits.MaxBatch, 1000), Retention: a.limits.Retention}
	grant.State, _ = a.given.(Loader)
	grant.Feed, _ = a.given.(FeedReader)
	return grant, nil
}

func (a *atLeastOnce) Commit(ctx context.Context, messages []Message, next checkpoint.Checkpoint) error {
	// Consumers must not see an epoch that a restart would not know of. The
	// writer commits an epoch's first event alone, so nothing else has moved.
	if len(messages) > 0 && next.Feed.Epoch != a.saved.Feed.Epoch {
		opening := a.saved
		opening.Feed = next.Feed
		opening.Feed.Seq = 0
		if err := a.save(opening); err != nil {
			return err
		}
		a.opened = true
	} else if len(messages) == 0 && a.opened {
		next.Feed = a.saved.Feed
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(a.limits.Timeout, time.Minute))
	defer cancel()
	if err := a.sink.Publish(ctx, messages); err != nil {
		return err
	}
	next.Receipt, a.opened = a.sink.Receipt(), a.opened && len(messages) == 0
	return a.save(next)
}

func (a *atLeastOnce) save(c checkpoint.Checkpoint) error {
	c.Lease.Holder = "" // the store admits one process, so a restart has nobody to wait for
	if err := a.store.Save(c); err != nil {
		return err
	}
	a.saved = c
	return nil
}

type unaudited struct {
	Sink
	reached bool
}

func (*unaudited) Open(context.Context, checkpoint.Checkpoint) (bool, error) { return false, nil }
func (*unaudited) Receipt() checkpoint.Receipt                               { return checkpoint.Receipt{} }

func (u *unaudited) Publish(ctx context.Context, messages []Message) error {
	if len(messages) == 0 {
		return nil
	}
	err := u.Sink.Publish(ctx, messages)
	if !u.reached && errors.Is(err, ErrRefused) { // with no Open, this is the first contact
		return Stop("%w", err)
	}
	u.reached = u.reached || err == nil
	return err
}
