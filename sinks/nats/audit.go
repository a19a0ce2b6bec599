package nats

import (
	"context"
	"fmt"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/connector/event"
)

// expirySlack allows for the clocks of a cluster's nodes to differ.
const expirySlack = time.Second

// lossError fails a commit, so that the writer acquires the stream again and is told to rebuild.
func (s *sink) lossError() error {
	return fmt.Errorf("%s no longer matches the checkpoint", s.names.title)
}

// hasHeldMessages reports whether a stream with no checkpoint has been published to.
func (s *sink) hasHeldMessages(ctx context.Context) (bool, error) {
	everStored := s.info.State.LastSeq + 1 - max(s.info.Config.FirstSeq, 1)
	if s.info.State.Msgs < everStored {
		return true, nil // once a message is gone, there is no telling whose it was
	}
	last, err := s.lastMessage(ctx)
	return last != nil, err
}

// lastMessage returns nil if the stream holds none under the prefix.
func (s *sink) lastMessage(ctx context.Context) (*stored, error) {
	if s.names.prefix == "" {
		return nil, nil
	}
	return s.get(ctx, s.client, lookup{LastOn: s.names.wildcard()})
}

// eventsLost reports whether the events do not end where the checkpoint in the stream says.
func (s *sink) eventsLost(ctx context.Context) (bool, error) {
	last, err := s.lastMessage(ctx)
	if err != nil {
		return false, err
	}
	if err := s.refresh(ctx); err != nil {
		return false, err
	}
	if last != nil {
		// A bridge with a checkpoint file leaves such an event. So does a
		// successor, but then the next commit is refused anyway.
		pastCheckpoint := last.Seq > s.broker.fence
		return pastCheckpoint && last.Header.Get(contentTypeHeader) == event.ContentType, nil
	}
	if s.broker.lastEvent.IsZero() || s.mayHaveAgedOut(s.broker.lastEvent) {
		s.broker.lastEvent = time.Time{}
		return false, nil
	}
	return true, nil
}

// mayBeForged reports whether a signing sink's checkpoint is unproven, or is not that of the feed's
// last event. An old one that somebody has stored again comes after the events, and its signature holds.
func (s *sink) mayBeForged(ctx context.Context, found checkpoint.Checkpoint) (bool, error) {
	signsFeed := s.cfg.Keys != nil && s.feed != nil && found.Exists() && !found.Route.Exists()
	if found.Unproven || !signsFeed {
		return found.Unproven, nil
	}
	last, err := s.lastMessage(ctx)
	if last == nil {
		return false, err
	}
	e, _ := event.Decode(last.Data) // what is no event matches no checkpoint
	var end event.Sequence
	end.Observe(&e)
	return e.Epoch != found.Feed.Epoch || end.Seq() != found.Feed.Seq, nil
}

// receiptLost reports whether the message of the receipt is gone or is another one.
func (s *sink) receiptLost(ctx context.Context) (bool, error) {
	if s.receipt.End == 0 {
		return false, s.refresh(ctx)
	}
	seq := uint64(s.receipt.End - 1)
	m, err := s.get(ctx, s.client, lookup{Seq: seq})
	if err != nil {
		return false, err
	}
	if err := s.refresh(ctx); err != nil {
		return false, err
	}
	if m != nil {
		return receiptFor(seq, m.Header, m.Data) != s.receipt, nil
	}
	return !s.mayRightlyLack(seq), nil
}

// mayRightlyLack reports whether the stream's own rules explain why the message with that sequence is gone.
func (s *sink) mayRightlyLack(seq uint64) bool {
	state := &s.info.State
	isBucket := replacesMessages(&s.info.Config)
	if state.LastSeq < seq {
		return false
	}
	if state.LastSeq == seq {
		mayBeExpiredMarker := isBucket && state.Msgs > 0 // a deleted key's has a TTL of its own
		return mayBeExpiredMarker || s.mayHaveAgedOut(state.LastTime)
	}
	// In a bucket, a later message may have replaced it.
	return isBucket || s.mayHaveAgedOut(s.info.Created)
}

// usedWithoutFile reports whether a bridge with its checkpoint in the stream has written after the receipt.
func (s *sink) usedWithoutFile(ctx context.Context) (bool, error) {
	m, err := s.get(ctx, s.client, lookup{LastOn: s.names.checkpoint})
	if m == nil {
		return false, err
	}
	return s.receipt.End > 0 && m.Seq >= uint64(s.receipt.End), nil
}

// mayHaveAgedOut reports whether the stream's limits explain the lack of a message stored at or after since.
func (s *sink) mayHaveAgedOut(since time.Time) bool {
	limits := &s.info.Config
	state := &s.info.State
	tooOld := limits.MaxAge > 0 && s.serverTime().Sub(since) > limits.MaxAge-expirySlack
	nearMaxMsgs := limits.MaxMsgs > 0 && int64(state.Msgs) >= limits.MaxMsgs/2
	nearMaxBytes := limits.MaxBytes > 0 && int64(state.Bytes) >= limits.MaxBytes/2
	return tooOld || nearMaxMsgs || nearMaxBytes
}

// serverTime is when the stream was last described. A server before 2.10 does not say.
func (s *sink) serverTime() time.Time {
	if s.info.TimeStamp.IsZero() {
		return s.infoAt
	}
	return s.info.TimeStamp
}
