package connector

import (
	"cmp"
	"context"
	"errors"
	"time"

	"iggybridge/checkpoint"
)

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
	// epochIsUnsent means that saved has an epoch whose first event has not been acknowledged.
	epochIsUnsent bool
}

func (a *atLeastOnce) Look(ctx context.Context) (_ checkpoint.Checkpoint, err error) {
	a.epochIsUnsent = false
	a.saved, err = a.store.Load()
	if err != nil {
		return a.saved, err
	}
	a.lost, err = a.sink.Open(ctx, a.saved)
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
		a.epochIsUnsent = true
	} else if len(messages) == 0 && a.epochIsUnsent {
		next.Feed = a.saved.Feed
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(a.limits.Timeout, time.Minute))
	defer cancel()
	if err := a.sink.Publish(ctx, messages); err != nil {
		return err
	}
	next.Receipt = a.sink.Receipt()
	if len(messages) > 0 {
		a.epochIsUnsent = false
	}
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

// An unaudited is a plain sink, with nothing to open and no receipt.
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
	if err == nil {
		u.reached = true
	}
	return err
}
