package nats

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/connector"
)

const (
	batchIDHeader       = "Nats-Batch-Id"
	batchSequenceHeader = "Nats-Batch-Sequence"
	batchCommitHeader   = "Nats-Batch-Commit"
)

// A draft is a message that is filled again and again, to spare allocations.
type draft struct {
	nats.Msg
	values []string
}

func (d *draft) reset(data []byte) {
	if d.Header == nil {
		d.Header = nats.Header{}
	}
	clear(d.Header)
	d.Data, d.values = data, d.values[:0]
}

func (d *draft) set(name, value string) {
	d.values = append(d.values, value)
	d.Header[name] = d.values[len(d.values)-1:]
}

// size is what the server holds against its limits.
func (d *draft) size() int { return d.Size() - len(d.Subject) }

// A batch is messages to be stored in order. They are drafted on demand.
type batch struct {
	count int
	// largest is the size of the largest body.
	largest int
	fill    func(i int, to *draft)
	// id is set if they are to be stored all or none.
	id    string
	draft draft
}

// newBatch takes the messages, and a checkpoint to follow them unless that is nil.
func newBatch(messages []connector.Message, checkpoint []byte, atomic bool, fill func(i int, to *draft)) *batch {
	b := &batch{count: len(messages) + min(len(checkpoint), 1), largest: len(checkpoint), fill: fill}
	for i := range messages {
		b.largest = max(b.largest, len(messages[i].Body))
	}
	if atomic && b.count > 1 {
		b.id = rand.Text()[:16]
	}
	return b
}

// at returns message i, which is valid until the next call.
func (b *batch) at(i int) *draft {
	d := &b.draft
	b.fill(i, d)
	if b.id != "" {
		d.set(batchIDHeader, b.id)
		d.set(batchSequenceHeader, strconv.Itoa(i+1))
		if i == b.count-1 {
			d.set(batchCommitHeader, "1")
		}
	}
	return d
}

// publish sends the messages from one index up to another, and awaits the answer to the last.
func (b *batch) publish(ctx context.Context, c *session, from, to int) (*jetstream.PubAck, error) {
	for i := from; i < to-1; i++ {
		if err := c.conn.PublishMsg(&b.at(i).Msg); err != nil {
			return nil, err
		}
	}
	return c.js.PublishMsg(ctx, &b.at(to-1).Msg, jetstream.WithRetryAttempts(0))
}

// send returns the acknowledgement of the last message, or a [*connector.TooLargeError] with nothing sent.
func (s *sink) send(ctx context.Context, b *batch) (ack *jetstream.PubAck, err error) {
	if err := s.fit(ctx, b); err != nil {
		return nil, err
	}
	// Outside an atomic batch each message waits for the one before it: if
	// several were in flight, one could be lost and the next one stored.
	step := 1
	if b.id != "" {
		step = b.count
	}
	for from := 0; from < b.count && err == nil; from += step {
		err = s.link.call(ctx, func(ctx context.Context, c *session) (err error) {
			// A cluster acknowledges a write just before it lets the next one
			// expect the same subject. Such a refusal stores nothing.
			for pause := time.Millisecond; ; pause *= 2 {
				if ack, err = b.publish(ctx, c, from, from+step); !hasCode(err, codeSubjectBusy) || pause > 200*time.Millisecond {
					return err
				}
				time.Sleep(pause)
			}
		})
	}
	if hasCode(err, codeBatchTooLarge) {
		s.maxBatch = max(b.count/2, 1) // the server's limit is configurable, and not announced
	}
	if err != nil {
		return nil, fmt.Errorf("cannot publish to %s: %w", s.title, err)
	}
	return ack, nil
}

// fit checks the sizes beforehand, because the server would drop a whole batch without saying why.
func (s *sink) fit(ctx context.Context, b *batch) error {
	for looked := false; ; looked = true {
		var large *connector.TooLargeError
		err := s.link.call(ctx, func(_ context.Context, c *session) error {
			large = s.firstTooLarge(b, int(c.conn.MaxPayload()))
			return nil
		})
		switch {
		case err != nil || large == nil:
			return err
		case looked:
			return large
		case large.Setting == maxPayloadSetting:
			s.link.hangUp() // only a new connection learns that it was raised
		}
		if err := s.refresh(ctx); err != nil {
			return err
		}
	}
}

const (
	maxPayloadSetting = "max_payload of the NATS server"
	// maxHeaders is far more than a message's headers take.
	maxHeaders = 8 << 10
)

func (s *sink) firstTooLarge(b *batch, maxPayload int) *connector.TooLargeError {
	limit := maxPayload
	if own := int(s.info.Config.MaxMsgSize); own > 0 {
		limit = min(limit, own)
	}
	if b.largest+maxHeaders <= limit {
		return nil
	}
	for i := range b.count {
		if b.at(i).size() <= limit {
			continue
		}
		if limit == maxPayload {
			return &connector.TooLargeError{Index: i, Limit: limit, Setting: maxPayloadSetting}
		}
		return &connector.TooLargeError{Index: i, Limit: limit, Setting: "max_msg_size of stream " + s.stream}
	}
	return nil
}
