package kafka

import (
	"context"
	"fmt"
	"slices"

	kafkago "github.com/segmentio/kafka-go"

	"iggybridge/connector"
	"iggybridge/sinks/kafka/internal/wire"
)

func keyOf(m *connector.Message) string {
	if m.Subject != "" {
		return m.Subject
	}
	return m.Type
}

// sizeOf is at least the size of m within a batch.
func sizeOf(m *connector.Message) int { return len(keyOf(m)) + len(m.Body) + wire.RecordOverhead }

func recordsOf(messages []connector.Message) wire.Records {
	return func(yield func(string, []byte) bool) {
		for i := range messages {
			if !yield(keyOf(&messages[i]), messages[i].Body) {
				return
			}
		}
	}
}

func isEvent(m connector.Message) bool { return m.Type != "" }

// admit finds what would stop messages, before any is sent.
func (p *partition) admit(ctx context.Context, messages []connector.Message) error {
	if len(messages) == 0 {
		return nil // the lease is renewed even while the broker throttles
	}
	if !p.topic.holdsEvents && slices.ContainsFunc(messages, isEvent) {
		refusal := connector.Refuse("topic %s holds the current state, but was given events: a wrapper must pass on the sink's Grant, or its Load method", p.topic.name)
		return connector.Stop("%w", refusal)
	}
	for i := range messages {
		if !p.exceedsLimit(&messages[i]) {
			continue
		}
		if _, err := p.inspect(ctx); err != nil { // the limit may have been raised
			return err
		}
		if p.exceedsLimit(&messages[i]) {
			return &connector.TooLargeError{Index: i, Limit: p.limit, Setting: "max.message.bytes of topic " + p.topic.name}
		}
	}

	wait, err := p.wire.AwaitQuota(ctx)
	if wait > 0 {
		return &connector.BusyError{Wait: wait, Err: p.cfg.throttledWrites(p.wire.Leader(), p.topic.name)}
	}
	return err
}

// exceedsLimit reports whether m is known to be too large, even in a batch of its own.
func (p *partition) exceedsLimit(m *connector.Message) bool {
	if p.limit <= 0 || wire.BatchOverhead+sizeOf(m) <= p.limit {
		return false
	}
	// It may still fit once it is compressed.
	alone := p.wire.NewBatch(wire.Anonymous, wire.One(keyOf(m), m.Body))
	return alone.Size() > p.limit
}

// append stores messages in order, one batch at a time. It returns the offset
// of the first and the offset after the last. After an error some may be stored.
// The companion, which may be nil, travels with the first batch.
func (p *partition) append(ctx context.Context, by wire.Producer, messages []connector.Message, companion *wire.Batch) (first, end int64, err error) {
	for done := 0; done < len(messages); {
		count, size := p.nextBatch(messages[done:])
		batch := p.wire.NewBatch(by, recordsOf(messages[done:done+count]))
		if companion != nil {
			batch.SendWith(ctx, companion)
			companion = nil
		} else {
			batch.Send(ctx)
		}

		base, err := batch.Outcome()
		tooLarge := wire.HasCode(err, kafkago.MessageSizeTooLarge, kafkago.RecordListTooLarge)
		switch {
		case tooLarge && count > 1: // the limit is hidden, or was lowered
			p.batchBytes = size / 2
			continue
		case tooLarge:
			return 0, 0, p.explainTooLarge(ctx, err, done, batch.Size())
		case err != nil:
			return 0, 0, err
		case base < end:
			return 0, 0, p.rolledBack()
		}
		if done == 0 {
			first = base
		}
		done += count
		end = base + int64(count)
	}
	return first, end, nil
}

// nextBatch returns how many messages go into the next batch, which is at least one, and a bound on its size.
func (p *partition) nextBatch(messages []connector.Message) (count, size int) {
	size = wire.BatchOverhead
	for i := range messages {
		grown := size + sizeOf(&messages[i])
		if count > 0 && grown > p.batchBytes {
			break
		}
		count++
		size = grown
	}
	return count, size
}

// explainTooLarge describes a message that admit let through and the broker did not.
func (p *partition) explainTooLarge(ctx context.Context, rejection error, index, size int) error {
	if _, err := p.inspect(ctx); err != nil {
		return err
	}
	setting := "max.message.bytes of topic " + p.topic.name
	if wire.HasCode(rejection, kafkago.RecordListTooLarge) {
		setting = "segment.bytes of topic " + p.topic.name
	}
	if limitExplainsIt := p.limit > 0 && p.limit < size; limitExplainsIt {
		return &connector.TooLargeError{Index: index, Limit: p.limit, Setting: setting}
	}
	setting += fmt.Sprintf(" (which may be lower still) to %d or more", size)
	return &connector.TooLargeError{Index: index, Limit: size - 1, Setting: setting}
}
