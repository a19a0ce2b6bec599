package nats

import (
	"context"
	"errors"
	"fmt"

	"iggybridge/checkpoint"
	"iggybridge/connector"
)

// maxUnsaved is how far past a receipt events are compared: further than one batch.
const maxUnsaved = 2000

// unsaved watches over the events that a stream holds past the receipt in a
// checkpoint file: they were stored, but their checkpoint was not.
//
// They are normally offered again, and passed over. If Iggy was restored meanwhile,
// others come under the same numbers, which consumers would drop as repeats. That counts as a loss.
type unsaved struct {
	sink *sink

	loaded bool
	events []storedEvent
	// contradicted is the offset of an event under whose number another was offered, or zero.
	contradicted int64
}

type storedEvent struct {
	offset    int64
	id, epoch string
	seq       uint64
}

func (u *unsaved) open(ctx context.Context, saved checkpoint.Checkpoint) (lost bool, err error) {
	lost, err = u.sink.Open(ctx, saved)
	if err != nil {
		return false, err
	}
	u.loaded = false
	u.events = nil
	if lost || saved.Receipt.End > u.contradicted {
		u.contradicted = 0
	}
	if !lost && u.contradicted == 0 {
		return false, nil
	}

	// The pipeline now answers for all that the stream holds.
	u.sink.receipt = checkpoint.Receipt{}
	if err := u.moveReceipt(ctx, u.sink.info.State.LastSeq); err != nil {
		return true, err
	}
	if u.sink.receipt.End == 0 {
		u.contradicted = 0 // it has aged out
	}
	return true, nil
}

func (u *unsaved) publish(ctx context.Context, messages []connector.Message) error {
	if len(messages) > 0 && !u.loaded {
		if err := u.load(ctx); err != nil {
			return err
		}
	}
	eventsBefore := u.events
	receiptBefore := u.sink.receipt

	skipped, lastOffset := u.skip(messages)
	if u.contradicted > 0 && u.contradicted >= u.sink.receipt.End {
		return fmt.Errorf("%s holds another event under the number of %s, as it does after Iggy was restored",
			u.sink.names.title, messages[skipped].ID)
	}
	if err := u.moveReceipt(ctx, uint64(lastOffset)); err != nil {
		return err
	}
	err := u.sink.Publish(ctx, messages[skipped:])
	if large, ok := errors.AsType[*connector.TooLargeError](err); ok {
		large.Index += skipped
		// All are offered again, with no Open between.
		u.events = eventsBefore
		u.sink.receipt = receiptBefore
	}
	return err
}

func (u *unsaved) load(ctx context.Context) error {
	u.events = nil
	state := u.sink.info.State
	from := max(u.sink.receipt.End, int64(state.FirstSeq), 1)
	if from <= int64(state.LastSeq) {
		err := u.sink.feed.ReadFeed(ctx, from, from+maxUnsaved, func(offset int64, data []byte) error {
			keys := u.sink.cfg.Keys
			if mayBeForged := keys != nil && keys.Check(data) != nil; mayBeForged {
				return nil
			}
			m := decodeEvent(data)
			u.events = append(u.events, storedEvent{offset: offset, id: m.ID, epoch: m.Epoch, seq: m.Seq})
			return nil
		})
		if err != nil {
			return err
		}
	}
	u.loaded = true
	return nil
}

// skip counts the first messages that are stored already, and returns the offset
// of the last of them. It drops the events that it has dealt with, and stops at a contradiction.
func (u *unsaved) skip(messages []connector.Message) (count int, lastOffset int64) {
	for count < len(messages) && len(u.events) > 0 {
		have, offered := &u.events[0], &messages[count]
		if have.is(offered) {
			count++
			lastOffset = have.offset
		} else if have.isContradictedBy(offered) {
			u.contradicted = have.offset
			break
		}
		u.events = u.events[1:]
	}
	return count, lastOffset
}

func (e *storedEvent) is(m *connector.Message) bool {
	return e.id == m.ID && e.epoch == m.Epoch && e.seq == m.Seq
}

// isContradictedBy is for a message that is not this event.
func (e *storedEvent) isContradictedBy(m *connector.Message) bool {
	const heartbeatSeq = 0
	if e.epoch != m.Epoch || e.seq == heartbeatSeq {
		return false
	}
	// A heartbeat says that there is nothing more.
	return m.Seq == e.seq || m.Seq == heartbeatSeq
}

// moveReceipt points the receipt at a stored message, if there is one with that sequence.
func (u *unsaved) moveReceipt(ctx context.Context, seq uint64) error {
	if seq == 0 {
		return nil
	}
	m, err := u.sink.get(ctx, u.sink.client, lookup{Seq: seq})
	if m != nil {
		u.sink.receipt = receiptFor(seq, m.Header, m.Data)
	}
	return err
}
