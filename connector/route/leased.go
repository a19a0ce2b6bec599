package route

import (
	"context"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/connector"
)

// Leased publishes to sink at least once, and then saves the checkpoint in
// keeper, a destination for commits with no messages. So a sink that has no
// place for a checkpoint needs no disk, and can have standbys.
func Leased(sink connector.Sink, keeper connector.Destination) connector.Destination {
	l := &leased{keeper: keeper}
	l.publisher = connector.AtLeastOnce(sink, &l.published)
	return l
}

type leased struct {
	keeper, publisher connector.Destination
	// published is the publisher's checkpoint, which has the sink's receipt, and kept is the keeper's.
	published memory
	kept      checkpoint.Checkpoint
}

// A memory is a [connector.Store] that lasts as long as the process.
type memory struct{ saved checkpoint.Checkpoint }

func (m *memory) Load() (checkpoint.Checkpoint, error) { return m.saved, nil }

func (m *memory) Save(c checkpoint.Checkpoint) error {
	m.saved = c
	return nil
}

func (l *leased) Look(ctx context.Context) (checkpoint.Checkpoint, error) { return l.keeper.Look(ctx) }

func (l *leased) Acquire(ctx context.Context) (connector.Grant, error) {
	kept, err := l.keeper.Acquire(ctx)
	if err != nil {
		return kept, err
	}
	l.kept = kept.Checkpoint
	l.published.saved = kept.Checkpoint
	if _, err := l.publisher.Look(ctx); err != nil {
		return kept, err
	}
	grant, err := l.publisher.Acquire(ctx)
	grant.Checkpoint = kept.Checkpoint
	grant.Lost = grant.Lost || kept.Lost
	return grant, err
}

func (l *leased) Commit(ctx context.Context, messages []connector.Message, next checkpoint.Checkpoint) error {
	if err := l.publish(ctx, messages, next); err != nil {
		return err
	}
	next.Receipt = l.published.saved.Receipt
	if err := l.keeper.Commit(ctx, nil, next); err != nil {
		return err
	}
	l.kept = next
	return nil
}

// publish renews the lease while the sink is slow, since the writer cannot.
func (l *leased) publish(ctx context.Context, messages []connector.Message, next checkpoint.Checkpoint) error {
	if len(messages) == 0 { // as when the lease is yet to be claimed
		return l.publisher.Commit(ctx, nil, next)
	}
	publishing, abandon := context.WithCancel(ctx)
	defer abandon()
	published := make(chan error, 1)
	go func() { published <- l.publisher.Commit(publishing, messages, next) }()
	for {
		select {
		case err := <-published:
			return err
		case <-time.After(next.Lease.Duration / 3):
		}
		// A standby waits for any change of the lease, and the revisions are the writer's to count.
		l.kept.Lease.Duration += time.Nanosecond
		if err := l.keeper.Commit(ctx, nil, l.kept); err != nil {
			abandon()
			<-published //nolint:errcheck // the sink has given up, and the lease's error says why
			return err
		}
	}
}
