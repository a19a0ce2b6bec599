package testbed

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// natsIdle is how long a reader waits in silence before it checks that its consumer is alive.
const natsIdle = time.Second

// Read collects the stream's messages that match subjectFilter (all, if empty): each once and in
// order, across restarts and leader changes. It waits for the stream to exist, and goes on from the
// start of a new stream of the same name. It misses a message that is removed before it is read,
// such as a key's overwritten value. The stream of a bucket is "KV_" plus the bucket's name.
func (n *NATSServer) Read(stream, subjectFilter string) *Reader {
	n.t.Helper()
	f := &natsFollower{js: n.JetStream(), stream: stream, filter: subjectFilter}
	return startReader(n.t, func(ctx context.Context, r *Reader) {
		for ctx.Err() == nil {
			if consumer, err := f.resume(ctx); err == nil {
				f.collect(ctx, consumer, r)
			}
			time.Sleep(pollInterval)
		}
	})
}

// natsFollower keeps the position itself, and replaces its consumer at the first doubt.
type natsFollower struct {
	js             jetstream.JetStream
	stream, filter string
	lastSeq        uint64
	lastStored     time.Time
}

func (f *natsFollower) resume(ctx context.Context) (jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*natsIdle)
	defer cancel()
	stream, err := f.js.Stream(ctx, f.stream)
	if err != nil {
		return nil, err
	}
	state := stream.CachedInfo().State
	// In a new stream, a number that was read belongs to a later message.
	isNewStream := state.Msgs > 0 && state.FirstSeq <= f.lastSeq && state.FirstTime.After(f.lastStored)
	if isNewStream {
		f.lastSeq = 0
	}
	if state.LastSeq < f.lastSeq {
		return nil, errors.New("the stream is behind the reader")
	}
	return stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		FilterSubject:     f.filter,
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       f.lastSeq + 1,
		AckPolicy:         jetstream.AckNonePolicy,
		Replicas:          1,
		MemoryStorage:     true,
		InactiveThreshold: 10 * natsIdle,
	})
}

// collect returns when the consumer is gone or a delivery was lost on the way.
func (f *natsFollower) collect(ctx context.Context, consumer jetstream.Consumer, r *Reader) {
	messages, err := consumer.Messages(jetstream.PullMaxMessages(2000), jetstream.PullExpiry(2*natsIdle))
	if err != nil {
		return
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for delivered := uint64(0); ; {
		msg, err := messages.Next(jetstream.NextMaxWait(natsIdle))
		if errors.Is(err, nats.ErrTimeout) && isCaughtUp(ctx, consumer, delivered) {
			continue
		}
		if err != nil {
			return
		}
		meta, err := msg.Metadata()
		if err != nil {
			return
		}
		delivered++
		inOrder := meta.Sequence.Consumer == delivered && meta.Sequence.Stream > f.lastSeq
		if !inOrder {
			return
		}
		f.lastSeq = meta.Sequence.Stream
		f.lastStored = meta.Timestamp
		r.add(natsMessage(msg))
	}
}

func isCaughtUp(ctx context.Context, consumer jetstream.Consumer, delivered uint64) bool {
	ctx, cancel := context.WithTimeout(ctx, natsIdle)
	defer cancel()
	info, err := consumer.Info(ctx)
	return err == nil && info.NumPending == 0 && info.Delivered.Consumer == delivered
}

func natsMessage(msg jetstream.Msg) Message {
	m := Message{Subject: msg.Subject(), Headers: map[string]string{}}
	for name := range msg.Headers() {
		m.Headers[name] = msg.Headers().Get(name)
	}
	if op := m.Headers["KV-Operation"]; op != "DEL" && op != "PURGE" {
		m.Value = append([]byte{}, msg.Data()...)
	}
	return m
}
