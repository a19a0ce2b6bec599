package wire

import (
	"bytes"
	"context"
	"math"
	"slices"
	"sync"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/produce"
	"github.com/segmentio/kafka-go/protocol/rawproduce"
)

// A Batch is a set of records on its way to a partition.
type Batch struct {
	to    *Partition
	by    Producer
	data  []byte
	count int32

	// base is the offset at which it was stored, unless err is set.
	base int64
	err  error
}

// NewBatch encodes at least one record. A partition has one batch at a time: this ends the use of the last.
func (p *Partition) NewBatch(by Producer, records Records) *Batch {
	data, count := p.encoder.encode(records, by, p.sequence)
	return &Batch{to: p, by: by, data: data, count: count}
}

// NewBatchWith is like NewBatch, with these headers in place of the format's.
func (p *Partition) NewBatchWith(by Producer, records Records, headers ...Header) *Batch {
	usual := p.encoder.headers
	defer func() { p.encoder.headers = usual }()
	p.encoder.headers = encodeHeaders(headers)
	return p.NewBatch(by, records)
}

// ResetSequence numbers records from zero again, as Kafka expects of a new producer.
func (p *Partition) ResetSequence() { p.sequence = 0 }

// Size returns the bytes that Kafka holds against a topic's max.message.bytes.
func (b *Batch) Size() int { return len(b.data) - sizePrefix }

// Outcome returns the offset at which the first record of a sent batch was stored.
func (b *Batch) Outcome() (base int64, err error) {
	return b.base, b.to.topicError(Write, b.err)
}

// Send waits until all replicas in sync have b, or it has failed. [Batch.Outcome] tells which.
func (b *Batch) Send(ctx context.Context) { deliver(ctx, b) }

// SendWith sends b and a batch of the same producer for another topic, in the time of one request.
func (b *Batch) SendWith(ctx context.Context, other *Batch) {
	if other.to.Leader() == b.to.Leader() {
		// They must share the request. Of two requests of a transaction that
		// arrive together, Kafka takes the second for a retry and fails the first.
		deliver(ctx, b, other)
		return
	}
	var sending sync.WaitGroup
	sending.Go(func() { deliver(ctx, other) })
	deliver(ctx, b)
	sending.Wait()
}

// isDeferred reports whether nothing was stored, for a reason that may soon
// pass. Kafka also says NotEnoughReplicas when it could not ask the coordinator.
func isDeferred(err error) bool { return isBusy(err) || HasCode(err, kafkago.NotEnoughReplicas) }

// deliver sends batches that have the same leader, and sets the outcome of each.
func deliver(ctx context.Context, pending ...*Batch) {
	decided := func(b *Batch) bool { return !isDeferred(b.err) }
	_ = Retry(ctx, RetryLimit, isDeferred, func() error { // the batches keep the errors
		produceOnce(ctx, pending)
		pending = slices.DeleteFunc(pending, decided)
		if len(pending) > 0 {
			return pending[0].err
		}
		return nil
	})
}

func produceOnce(ctx context.Context, batches []*Batch) {
	const allReplicas = -1
	first := batches[0]
	request := &rawproduce.Request{TransactionalID: first.by.transactionalID, Acks: allReplicas, Timeout: brokerTimeoutMs}
	for _, b := range batches {
		records := protocol.RawRecordSet{Reader: bytes.NewReader(b.data)}
		request.Topics = append(request.Topics, rawproduce.RequestTopic{
			Topic:      b.to.topic,
			Partitions: []rawproduce.RequestPartition{{RecordSet: records}},
		})
	}
	answer, err := call[*produce.Response](ctx, &first.to.leader, request)
	if err != nil {
		for _, b := range batches {
			b.err = err
		}
		return
	}
	for _, b := range batches {
		b.noteOutcome(answer)
	}
	first.to.throttleWrites(milliseconds(answer.ThrottleTimeMs))
}

func (b *Batch) noteOutcome(answer *produce.Response) {
	isOurs := func(t produce.ResponseTopic) bool { return t.Topic == b.to.topic && len(t.Partitions) == 1 }
	i := slices.IndexFunc(answer.Topics, isOurs)
	if i < 0 {
		b.err = errMalformed
		return
	}
	outcome := answer.Topics[i].Partitions[0]
	b.base = outcome.BaseOffset
	b.err = errorOf(outcome.ErrorCode)
	if b.err == nil {
		b.to.sequence = (b.to.sequence + b.count) & math.MaxInt32 // Kafka's sequence numbers wrap to zero
	}
}
