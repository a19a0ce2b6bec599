package kafka

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/produce"
	"github.com/segmentio/kafka-go/protocol/rawproduce"

	"iggybridge/connector"
)

const (
	// batchBytes is the largest batch of several records. It is within Kafka's default limit.
	batchBytes = 1 << 20
	// brokerTimeoutMs makes the broker give up, and say why, before the link does.
	brokerTimeoutMs = 4000
)

var errRolledBack = errors.New("it was deleted or rolled back")

// A partition is partition 0 of a topic.
type partition struct {
	topic
	cluster *cluster
	leader  link
	encoder encoder

	// limit is the topic's max.message.bytes, or zero if the ACLs hide it.
	limit int
	// room is the size up to which records share a batch.
	room     int
	sequence int32
	warned   bool
}

func newPartition(c *cluster, t topic) *partition {
	p := &partition{topic: t, cluster: c, leader: link{cfg: c.cfg}, encoder: encoder{headers: noHeaders}}
	if t.events {
		p.encoder.headers = eventHeaders
	}
	return p
}

// locate points the link at the leader.
func (p *partition) locate(ctx context.Context) error {
	leader, _, err := p.cluster.locate(ctx, p.topic)
	if err == nil {
		p.leader.point(leader)
	}
	return err
}

// open creates the topic if it is missing, checks its settings, and waits for its leader.
func (p *partition) open(ctx context.Context) error {
	return retry(ctx, patience, unsettled, func() error {
		err := p.locate(ctx)
		if isAny(err, kafkago.UnknownTopicOrPartition) {
			return cmp.Or(p.cluster.create(ctx, p.topic, false), err)
		}
		if err == nil {
			err = p.inspect(ctx)
		}
		if err == nil {
			_, err = p.offset(ctx, latest, uncommitted)
		}
		return err
	})
}

// inspect reads the topic's settings anew.
func (p *partition) inspect(ctx context.Context) error {
	found, err := p.cluster.describe(ctx, p.topic)
	if err != nil {
		return err
	}
	if found == nil && !p.warned {
		p.warned = true
		p.cluster.cfg.Logger.Warn("cannot check the Kafka topic's settings without the DescribeConfigs permission", "topic", p.name, "needs", p.needs())
	}
	p.limit, _ = strconv.Atoi(found["max.message.bytes"])
	p.room = min(cmp.Or(p.limit, batchBytes), batchBytes)
	return p.fits(found)
}

// admit finds a message that is too large before anything is sent. It asks
// for the limit again first, in case that has been raised.
func (p *partition) admit(ctx context.Context, messages []connector.Message) error {
	exceeds := func(i int) bool {
		return p.limit > 0 && batchHeader+sizeOf(&messages[i]) > p.limit &&
			len(p.encoder.encode(messages[i:i+1], anonymous, 0))-sizePrefix > p.limit
	}
	for i := range messages {
		if !exceeds(i) {
			continue
		}
		if err := p.inspect(ctx); err != nil {
			return err
		}
		if exceeds(i) {
			return &connector.TooLargeError{Index: i, Limit: p.limit, Setting: "max.message.bytes of topic " + p.name}
		}
	}
	return nil
}

// append stores messages in order, one batch at a time. It returns the offset
// of the first and the offset after the last. After an error some may be stored.
func (p *partition) append(ctx context.Context, by producer, messages []connector.Message) (first, end int64, err error) {
	for done := 0; done < len(messages); {
		n, size := p.fill(messages[done:])
		batch := p.encoder.encode(messages[done:done+n], by, p.sequence)
		base, err := p.produce(ctx, by, batch)
		switch tooLarge := isAny(err, kafkago.MessageSizeTooLarge, kafkago.RecordListTooLarge); {
		case tooLarge && n > 1: // the limit is hidden, or was lowered
			p.room = size / 2
			continue
		case tooLarge:
			return 0, 0, p.rejected(ctx, err, done, len(batch)-sizePrefix)
		case err != nil:
			return 0, 0, p.explain("Write", err)
		case base < end:
			return 0, 0, p.explain("Write", errRolledBack)
		case done == 0:
			first = base
		}
		done, end = done+n, base+int64(n)
		p.advance(n)
	}
	return first, end, nil
}

// advance counts records as sent. Kafka's sequence numbers wrap to zero.
func (p *partition) advance(n int) { p.sequence = (p.sequence + int32(n)) & math.MaxInt32 }

// fill returns how many messages go into the next batch, which is at least one.
func (p *partition) fill(messages []connector.Message) (n, size int) {
	for size = batchHeader; n < len(messages) && (n == 0 || size+sizeOf(&messages[n]) <= p.room); n++ {
		size += sizeOf(&messages[n])
	}
	return n, size
}

// rejected describes a message that admit let through and the broker did not.
func (p *partition) rejected(ctx context.Context, why error, index, size int) error {
	if err := p.inspect(ctx); err != nil {
		return err
	}
	large := &connector.TooLargeError{Index: index, Limit: size - 1, Setting: "max.message.bytes of topic " + p.name}
	if isAny(why, kafkago.RecordListTooLarge) {
		large.Setting = "segment.bytes of topic " + p.name
	}
	if p.limit > 0 && p.limit < size {
		large.Limit = p.limit
	} else {
		large.Setting += fmt.Sprintf(" (which may be lower still) to %d or more", size)
	}
	return large
}

func (p *partition) produce(ctx context.Context, by producer, batch []byte) (base int64, err error) {
	const allReplicas = -1
	err = retry(ctx, patience, busy, func() error {
		answer, err := call[*produce.Response](ctx, &p.leader, &rawproduce.Request{
			TransactionalID: by.transactionalID, Acks: allReplicas, Timeout: brokerTimeoutMs,
			Topics: []rawproduce.RequestTopic{{Topic: p.name, Partitions: []rawproduce.RequestPartition{{
				RecordSet: protocol.RawRecordSet{Reader: bytes.NewReader(batch)},
			}}}},
		})
		if err != nil || len(answer.Topics) != 1 || len(answer.Topics[0].Partitions) != 1 {
			return cmp.Or(err, errMalformed)
		}
		base = answer.Topics[0].Partitions[0].BaseOffset
		return errorOf(answer.Topics[0].Partitions[0].ErrorCode)
	})
	return base, err
}
