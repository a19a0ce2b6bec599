package nats

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/sinks/internal/seal"
)

const (
	// lastEventHeader, on a checkpoint, is the server's time just before the last event was stored.
	lastEventHeader = "Iggybridge-Last-Event"
	// auditInterval is how often a busy writer checks that its last event is still there.
	auditInterval = time.Second
)

// brokerState is what a sink knows of the checkpoint in its stream.
type brokerState struct {
	found checkpoint.Checkpoint
	// fence is the checkpoint's sequence. The server refuses a write that expects another.
	fence uint64
	// lastEvent is zero if no event is expected in the stream.
	lastEvent time.Time
	// holder is the lease's holder in the last commit since Look.
	holder string
	// lossIsTold means that Acquire has reported a mismatch, which stands until the next commit.
	lossIsTold bool
}

// Look implements [connector.Destination].
func (s *sink) Look(ctx context.Context) (checkpoint.Checkpoint, error) {
	if err := s.prepare(ctx, brokerMode); err != nil {
		return s.broker.found, err
	}
	state, err := s.readBrokerState(ctx, s.client)
	s.broker = state
	return state.found, err
}

// Acquire implements [connector.Destination]. It writes nothing: the first
// commit replaces the checkpoint that Look found, which fences every other writer.
func (s *sink) Acquire(ctx context.Context) (grant connector.Grant, err error) {
	grant = connector.Grant{
		Checkpoint: s.broker.found,
		MaxBatch:   s.maxBatch,
		Retention:  s.info.Config.MaxAge,
		State:      s.loader,
		Feed:       s.feed,
	}
	if grant.Checkpoint.Exists() {
		grant.Lost, err = s.eventsLost(ctx)
	} else {
		grant.Lost, err = s.hasHeldMessages(ctx)
	}
	if err == nil && !grant.Lost {
		grant.Lost, err = s.mayBeForged(ctx, grant.Checkpoint)
	}
	if grant.Lost {
		s.broker.lastEvent = time.Time{}
		s.broker.lossIsTold = true
	}
	return grant, err
}

// Commit implements [connector.Destination]. In a bucket that allows no atomic
// batches, it fences the messages one by one.
func (s *sink) Commit(ctx context.Context, messages []connector.Message, next checkpoint.Checkpoint) error {
	if err := s.vetMessages(messages); err != nil {
		return err
	}
	if time.Since(s.infoAt) > auditInterval {
		if err := s.audit(ctx); err != nil {
			return err
		}
	}
	lastEvent := s.broker.lastEvent
	if len(messages) > 0 && isEvent(&messages[0]) {
		lastEvent = s.serverTime()
	}

	ack, err := s.send(ctx, s.fencedBatch(messages, next.Encode(), lastEvent))
	if large, ok := errors.AsType[*connector.TooLargeError](err); ok && large.Index == len(messages) {
		return connector.Refuse("the checkpoint does not fit in %d bytes: raise %s", large.Limit, large.Setting)
	}
	if hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence) {
		return s.deposedOr(ctx, fmt.Errorf("the checkpoint in %s was replaced or removed: %w", s.names.title, err))
	}
	if err != nil {
		return err
	}
	s.broker.fence = ack.Sequence
	s.broker.lastEvent = lastEvent
	s.broker.holder = next.Lease.Holder
	s.broker.lossIsTold = false
	return nil
}

// audit fails if the stream no longer holds what this writer has committed.
func (s *sink) audit(ctx context.Context) error {
	created := s.info.Created
	lost, err := s.eventsLost(ctx)
	if err != nil {
		return err
	}
	// The fence misses this: in a new stream, a successor's checkpoint can have the same sequence.
	madeAnew := !s.info.Created.Equal(created)
	newlyLost := lost && !s.broker.lossIsTold
	if newlyLost || madeAnew {
		return s.deposedOr(ctx, s.lossError())
	}
	return nil
}

// fencedBatch holds the messages and then the next checkpoint. The server takes
// it only while the present checkpoint is the one that this writer knows.
func (s *sink) fencedBatch(messages []connector.Message, next []byte, lastEvent time.Time) *batch {
	stream := &s.info.Config
	fence := strconv.FormatUint(s.broker.fence, 10)
	headers := s.checkpointHeaders(next, lastEvent)
	b := newBatch(messages, func(i int, to *outgoing) {
		if i == len(messages) {
			s.encodeCheckpoint(to, stream, next)
			for name, value := range headers {
				to.set(name, value)
			}
			to.set(jetstream.ExpectedLastSubjSeqHeader, fence)
			return
		}
		to.reset(messages[i].Body)
		s.layout.encode(&messages[i], to, brokerMode)
		if !stream.AllowAtomicPublish {
			to.set(jetstream.ExpectedLastSubjSeqHeader, fence)
			to.set(jetstream.ExpectedLastSubjSeqSubjHeader, s.names.checkpoint)
		}
	})
	b.extend(len(next))
	if stream.AllowAtomicPublish {
		b.makeAtomic()
	}
	return b
}

func (s *sink) checkpointHeaders(body []byte, lastEvent time.Time) map[string]string {
	headers := map[string]string{}
	if !lastEvent.IsZero() {
		headers[lastEventHeader] = lastEvent.UTC().Format(time.RFC3339Nano)
	}
	if keys := s.cfg.Keys; keys != nil {
		headers[seal.Header] = keys.SignCheckpoint(s.checkpointPlace(headers[lastEventHeader]), body)
	}
	return headers
}

// checkpointPlace is what a checkpoint's signature covers besides its body.
func (s *sink) checkpointPlace(lastEvent string) string {
	return "nats " + s.names.stream + " " + lastEvent
}

// deposedOr returns [connector.ErrFenced] if another has taken this writer's lease.
// It has to look, because the server refuses a write in the same way after a purge,
// or after a race for a free lease.
func (s *sink) deposedOr(ctx context.Context, otherwise error) error {
	now, _ := s.readBrokerState(ctx, s.client) // the next Look reports a failure
	successor := now.found.Lease.Holder
	heldLease := s.broker.holder != ""
	if heldLease && successor != "" && successor != s.broker.holder {
		return fmt.Errorf("%w: %s has taken %s over", connector.ErrFenced, successor, s.names.title)
	}
	return otherwise
}

func (s *sink) encodeCheckpoint(to *outgoing, stream *jetstream.StreamConfig, body []byte) {
	to.reset(body)
	to.msg.Subject = s.names.viaDomain + s.names.checkpoint
	if canRollUp(stream) && stream.MaxMsgsPerSubject != 1 {
		to.set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
	}
	if stream.AllowMsgTTL {
		to.set(jetstream.MsgTTLHeader, "never")
	}
}

func (s *sink) readBrokerState(ctx context.Context, via *client) (brokerState, error) {
	m, err := s.get(ctx, via, lookup{LastOn: s.names.checkpoint})
	if m == nil {
		return brokerState{}, err
	}
	state := brokerState{fence: m.Seq}
	if isMarker(m.Header) {
		return state, nil
	}
	lastEvent := m.Header.Get(lastEventHeader)
	state.lastEvent, _ = time.Parse(time.RFC3339Nano, lastEvent)
	state.found, err = seal.Open(s.cfg.Keys, s.checkpointPlace(lastEvent), m.Data, m.Header.Get(seal.Header))
	if err != nil {
		return state, fmt.Errorf("subject %s of %s: %w", s.names.checkpoint, s.names.title, err)
	}
	return state, nil
}

// ReadCheckpoint returns the checkpoint in the broker, or the zero one. It has
// a connection of its own, and creates nothing.
func (s *sink) ReadCheckpoint(ctx context.Context) (checkpoint.Checkpoint, error) {
	via := s.client.another()
	defer via.disconnect()
	// A cluster answers no other request about a missing stream.
	if info, err := s.describeIfAny(ctx, via); info == nil {
		return checkpoint.Checkpoint{}, err
	}
	state, err := s.readBrokerState(ctx, via)
	return state.found, err
}

// RemoveCheckpoint removes the checkpoint in the broker, a damaged one too, and
// does not ask who holds it. It has a connection of its own, and creates nothing.
// It writes a deletion marker in the checkpoint's place, which takes no further permission.
func (s *sink) RemoveCheckpoint(ctx context.Context) error {
	via := s.client.another()
	defer via.disconnect()
	info, err := s.describeIfAny(ctx, via)
	if info == nil {
		return err
	}
	m, err := s.get(ctx, via, lookup{LastOn: s.names.checkpoint})
	if m == nil || isMarker(m.Header) {
		return err
	}
	var marker outgoing
	s.encodeCheckpoint(&marker, &info.Config, nil)
	marker.set(kvOperationHeader, "DEL")
	marker.set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(m.Seq, 10))
	err = via.call(ctx, func(ctx context.Context, c *connection) error {
		_, err := c.js.PublishMsg(ctx, &marker.msg)
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot remove the checkpoint from %s: %w", s.names.title, err)
	}
	return nil
}
