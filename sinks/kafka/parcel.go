package kafka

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

	"iggybridge/connector"
)

// A parcel is one batch on its way to a partition, which has one at a time.
type parcel struct {
	to    *partition
	by    producer
	batch []byte
	count int32

	// base is the offset at which it was stored, unless err is set.
	base int64
	err  error
}

func (p *partition) wrap(by producer, messages ...connector.Message) *parcel {
	return &parcel{to: p, by: by, batch: p.encoder.encode(messages, by, p.sequence), count: int32(len(messages))}
}

// send delivers p and the rider, which may be nil, in the time of one request.
// For one broker they must share it: of two requests of a transaction that
// arrive together, Kafka takes the second for a retry and fails the first.
func (p *parcel) send(ctx context.Context, rider *parcel) {
	switch {
	case rider == nil:
		deliver(ctx, p)
	case rider.to.leader.addr == p.to.leader.addr:
		deliver(ctx, p, rider)
	default:
		var riding sync.WaitGroup
		riding.Go(func() { deliver(ctx, rider) })
		deliver(ctx, p)
		riding.Wait()
	}
}

// turnedAway reports whether nothing was stored, for a reason that may soon
// pass. Kafka also says NotEnoughReplicas when it could not ask the coordinator.
func turnedAway(err error) bool { return busy(err) || isAny(err, kafkago.NotEnoughReplicas) }

// deliver sends parcels that have the same leader, and sets the outcome of each.
func deliver(ctx context.Context, parcels ...*parcel) {
	_ = retry(ctx, patience, turnedAway, func() error { // the parcels keep the errors
		produceOnce(ctx, parcels)
		if parcels = slices.DeleteFunc(parcels, func(p *parcel) bool { return !turnedAway(p.err) }); len(parcels) > 0 {
			return parcels[0].err
		}
		return nil
	})
}

func produceOnce(ctx context.Context, parcels []*parcel) {
	const allReplicas = -1
	request := &rawproduce.Request{TransactionalID: parcels[0].by.transactionalID, Acks: allReplicas, Timeout: brokerTimeoutMs}
	for _, p := range parcels {
		request.Topics = append(request.Topics, rawproduce.RequestTopic{Topic: p.to.name, Partitions: []rawproduce.RequestPartition{{
			RecordSet: protocol.RawRecordSet{Reader: bytes.NewReader(p.batch)},
		}}})
	}
	answer, err := call[*produce.Response](ctx, &parcels[0].to.leader, request)
	for _, p := range parcels {
		if p.err = err; err == nil {
			p.settle(answer)
		}
	}
}

func (p *parcel) settle(answer *produce.Response) {
	i := slices.IndexFunc(answer.Topics, func(t produce.ResponseTopic) bool { return t.Topic == p.to.name && len(t.Partitions) == 1 })
	if i < 0 {
		p.err = errMalformed
		return
	}
	outcome := answer.Topics[i].Partitions[0]
	if p.base, p.err = outcome.BaseOffset, errorOf(outcome.ErrorCode); p.err == nil {
		p.to.sequence = (p.to.sequence + p.count) & math.MaxInt32 // Kafka's sequence numbers wrap to zero
	}
}
