package nats

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/connector"
)

const (
	// ackInterval is how many bytes of a batch are sent for each answer that is
	// asked for. Those show that a slow link moves, and say why a batch was dropped.
	ackInterval = 8 << 10
	// usualHeaders is about what a message takes beside its body, and maxHeaders is far more.
	usualHeaders = 200
	maxHeaders   = 8 << 10

	maxPayloadSetting = "max_payload of the NATS server"
)

// send returns the acknowledgement of the last message, or a [*connector.TooLargeError] with nothing sent.
func (s *sink) send(ctx context.Context, b *batch) (*jetstream.PubAck, error) {
	if err := s.vetSizes(ctx, b); err != nil {
		return nil, err
	}
	// Outside an atomic batch each message waits for the one before it: if
	// several were in flight, one could be lost and the next one stored.
	step := 1
	if b.isAtomic() {
		step = b.count
	}
	var ack *jetstream.PubAck
	for from := 0; from < b.count; from += step {
		err := s.client.callSending(ctx, b.largestBody, func(ctx context.Context, c *connection) (err error) {
			ack, err = c.publishWhenFree(ctx, b, from, from+step)
			return err
		})
		if hasCode(err, codeBatchTooLarge) {
			s.maxBatch = max(b.count/2, 1) // the server's limit is configurable, and not announced
		}
		if err != nil {
			return nil, s.explainPublish(err)
		}
	}
	return ack, nil
}

// publishWhenFree tries again while the subject is busy, which stores nothing. A cluster
// acknowledges a write just before it lets the next one expect the same subject.
func (c *connection) publishWhenFree(ctx context.Context, b *batch, from, to int) (*jetstream.PubAck, error) {
	const longestPause = 200 * time.Millisecond
	for pause := time.Millisecond; ; pause *= 2 {
		ack, err := c.publish(ctx, b, from, to)
		if !hasCode(err, codeSubjectBusy) || pause > longestPause {
			return ack, err
		}
		time.Sleep(pause)
	}
}

// publish sends the messages from one index up to another, and awaits the verdict on the last.
func (c *connection) publish(ctx context.Context, b *batch, from, to int) (*jetstream.PubAck, error) {
	if c.acks == nil {
		acks, err := c.nats.SubscribeSync(c.nats.NewInbox())
		if err != nil {
			return nil, err
		}
		c.acks = acks
	}
	unanswered := 0 // bytes
	for i := from; i < to; i++ {
		msg := &b.at(i).msg
		msg.Reply = ""
		unanswered += len(msg.Data) + usualHeaders
		if unanswered >= ackInterval || i == to-1 {
			msg.Reply = c.acks.Subject
			unanswered = 0
		}
		if err := c.nats.PublishMsg(msg); err != nil {
			return nil, err
		}
	}
	for {
		reply, err := c.acks.NextMsgWithContext(ctx)
		if err != nil {
			return nil, err
		}
		if len(reply.Data) > 0 { // an empty one only says that the batch has got so far
			return decodeAck(reply.Data)
		}
	}
}

func decodeAck(data []byte) (*jetstream.PubAck, error) {
	var answer struct {
		jetstream.PubAck
		Error *jetstream.APIError `json:"error"`
	}
	err := json.Unmarshal(data, &answer)
	if answer.Error != nil {
		return nil, answer.Error
	}
	if err != nil || answer.Stream == "" {
		return nil, errors.New("a subscriber answered in JetStream's place: it must not reply to the bridge's messages")
	}
	return &answer.PubAck, nil
}

// vetSizes looks for a message that is too large, because the server would drop its whole batch without saying why.
func (s *sink) vetSizes(ctx context.Context, b *batch) error {
	err := s.findTooLarge(ctx, b)
	large, isLarge := errors.AsType[*connector.TooLargeError](err)
	if !isLarge {
		return err
	}
	// The limit may have been raised since it was read.
	if large.Setting == maxPayloadSetting {
		s.client.disconnect() // the server tells it only to a new connection
	}
	if err := s.refresh(ctx); err != nil {
		return err
	}
	return s.findTooLarge(ctx, b)
}

// findTooLarge returns a [*connector.TooLargeError] for the first message over the limits as they were last read.
func (s *sink) findTooLarge(ctx context.Context, b *batch) error {
	if err := s.client.connect(ctx); err != nil {
		return err
	}
	limit := int(s.client.connection.nats.MaxPayload())
	setting := maxPayloadSetting
	if ofStream := int(s.info.Config.MaxMsgSize); ofStream > 0 && ofStream < limit {
		limit = ofStream
		setting = "max_msg_size of stream " + s.names.stream
	}
	if b.largestBody+maxHeaders <= limit {
		return nil
	}
	for i := range b.count {
		if b.at(i).size() > limit {
			return &connector.TooLargeError{Index: i, Limit: limit, Setting: setting}
		}
	}
	return nil
}
