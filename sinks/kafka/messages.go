package kafka

import (
	"context"
	"hash/crc32"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/sinks/kafka/internal/wire"
)

// settleTime is how long a reader that can do without an open transaction waits for it.
const settleTime = 100 * time.Millisecond

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A messageLog stores the messages in their partition, and notices when that has lost some.
type messageLog struct {
	partition *partition
	// receipt identifies the last message that is final.
	receipt checkpoint.Receipt
	// end is the next offset, unless somebody else writes to the topic or replaces it.
	end int64
}

func receiptFor(end int64, key, value []byte) checkpoint.Receipt {
	crc := crc32.Checksum(key, castagnoli)
	crc = crc32.Update(crc, castagnoli, value)
	return checkpoint.Receipt{End: end, CRC: crc}
}

func receiptOf(r wire.Record) checkpoint.Receipt { return receiptFor(r.Offset+1, r.Key, r.Value) }

// resume goes on from a checkpoint, and reports whether the topic fails to match it.
// Without a checkpoint, a topic that the bridge has written to before counts as lost.
func (l *messageLog) resume(ctx context.Context, saved checkpoint.Checkpoint, self wire.Producer) (lost bool, err error) {
	p := l.partition.wire
	held, err := p.Span(ctx, settleTime)
	if err != nil {
		return false, err
	}
	l.receipt = saved.Receipt
	l.end = held.End
	if saved.Exists() && !saved.Unproven {
		matches, err := l.matchesReceipt(ctx, held, saved.Source, self)
		if err != nil || matches {
			return false, err
		}
	}

	// Go on from the bridge's last message, whichever that is.
	newest, err := p.Last(ctx, held.Start, held.Stable, p.HasFormat)
	l.receipt = checkpoint.Receipt{}
	if newest != nil {
		l.receipt = receiptOf(*newest)
	}
	usedBefore := newest != nil || held.Start > 0
	return saved.Exists() || usedBefore, err
}

// matchesReceipt reports whether the topic is as the checkpoint left it.
func (l *messageLog) matchesReceipt(ctx context.Context, held wire.Span, source string, self wire.Producer) (bool, error) {
	if self == wire.Anonymous {
		// Messages are stored before their checkpoint, so more of them are no surprise.
		return l.holdsReceipt(ctx, wire.ReadUncommitted, held.Start, held.End)
	}
	holds, err := l.holdsReceipt(ctx, wire.ReadCommitted, held.Start, held.End)
	if err != nil || !holds {
		return false, err
	}
	// Here they are stored together, so a later message shows that the checkpoint was rolled back.
	isOurs := func(r wire.Record) bool { return self.Wrote(r) || isEventOf(source, r) }
	later, err := l.partition.wire.Last(ctx, max(held.Start, l.receipt.End), held.Stable, isOurs)
	return later == nil, err
}

// isEventOf recognises the bridge's events under another producer id, or none.
func isEventOf(source string, r wire.Record) bool {
	e, err := event.Decode(r.Value)
	return err == nil && e.Source == source
}

// holdsReceipt is false if the topic stops short of the last message, or has
// another in its place, or aborted it. One that retention or compaction took is not missed.
func (l *messageLog) holdsReceipt(ctx context.Context, isolation wire.Isolation, start, end int64) (bool, error) {
	if end < l.receipt.End {
		return false, nil
	}
	if expired := l.receipt.End <= start; expired {
		return true, nil
	}
	holds := true // if compaction took it, there is nothing to visit
	err := l.partition.wire.Walk(ctx, isolation, l.receipt.End-1, l.receipt.End, func(r wire.Record) error {
		holds = !r.Hidden && receiptOf(r) == l.receipt
		return nil
	})
	return holds, err
}

// audit takes the end at which the topic was found. If that is a surprise, it looks for the last message.
func (l *messageLog) audit(ctx context.Context, end int64) error {
	if end == l.end {
		return nil
	}
	start, err := l.partition.wire.Start(ctx)
	if err != nil {
		return err
	}
	holds, err := l.holdsReceipt(ctx, wire.ReadUncommitted, start, end)
	if err != nil {
		return err
	}
	if !holds {
		return l.partition.rolledBack()
	}
	return nil
}

// expect returns the receipt that store will most likely return.
func (l *messageLog) expect(messages []connector.Message) checkpoint.Receipt {
	if len(messages) == 0 {
		return l.receipt
	}
	last := &messages[len(messages)-1]
	return receiptFor(l.end+int64(len(messages)), []byte(keyOf(last)), last.Body)
}

// publish stores messages outside a transaction, where they are final at once.
func (l *messageLog) publish(ctx context.Context, messages []connector.Message) error {
	if err := l.partition.admit(ctx, messages); err != nil {
		return err
	}
	receipt, err := l.store(ctx, wire.Anonymous, messages, nil)
	if err != nil {
		return err
	}
	l.receipt = receipt
	return nil
}

// store appends messages, or with none only audits the topic, and sends the
// companion if there is one. The caller adopts the receipt once the messages are final.
func (l *messageLog) store(ctx context.Context, by wire.Producer, messages []connector.Message, companion *wire.Batch) (checkpoint.Receipt, error) {
	if len(messages) == 0 {
		if companion != nil {
			companion.Send(ctx)
		}
		return l.receipt, l.auditEnd(ctx)
	}
	receipt := l.expect(messages)
	first, end, err := l.partition.append(ctx, by, messages, companion)
	if err != nil {
		return checkpoint.Receipt{}, err
	}
	if err := l.audit(ctx, first); err != nil {
		return checkpoint.Receipt{}, err
	}
	l.end = end
	receipt.End = end
	return receipt, nil
}

// auditEnd asks for the topic's end, so that an idle bridge notices a loss too.
func (l *messageLog) auditEnd(ctx context.Context) error {
	end, err := l.partition.wire.End(ctx)
	if err != nil {
		return err
	}
	if err := l.audit(ctx, end); err != nil {
		return err
	}
	l.end = end
	return nil
}
