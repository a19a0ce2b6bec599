package follow

import (
	"context"
	"encoding/json"
	"slices"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/connector/iggy"
)

// A storedEvent is what places an event that was read back, in the feed and in the log.
type storedEvent struct {
	kind         event.Kind
	logID, epoch string
	// seq is, for a heartbeat, that of the event before it.
	seq uint64
	// op is zero for an item. The rest is set for a change.
	op              uint64
	ordinal         uint32
	checksum, group string
}

func (e storedEvent) record() iggy.Record {
	return iggy.Record{Op: e.op, Ordinal: e.ordinal, Checksum: e.checksum, Group: e.group}
}

func parseStored(e *event.Event) (_ storedEvent, ok bool) {
	stored := storedEvent{kind: e.Kind(), logID: e.LogID, epoch: e.Epoch, seq: e.Seq}
	switch stored.kind {
	case event.KindItem:
		return stored, true
	case event.KindChange:
		r, err := iggy.ParseRecord(e.Data)
		stored.op = r.Op
		stored.ordinal = r.Ordinal
		stored.checksum = r.Checksum
		stored.group = r.Group
		return stored, err == nil
	case event.KindStarted, event.KindCompleted, event.KindHeartbeat:
		var data event.Heartbeat // the markers have its op
		err := json.Unmarshal(e.Data, &data)
		stored.op = data.Op
		stored.seq = max(e.Seq, data.LastSeq)
		return stored, err == nil
	}
	return stored, false
}

// A feedTail is the last events of a feed, oldest first, without those that a reader would ignore.
type feedTail []storedEvent

// farthestSearch is how far back the checkpoint's event is looked for, behind old ones that were published again.
const farthestSearch = 4096

// farthestUnsigned is how far back a signed event is looked for. When signing
// is turned on there is none, and the whole feed could take longer to read than a lease lasts.
const farthestUnsigned = 16384

// readTail reads back until it has an event with an op, and has reached the checkpoint's
// event if the feed goes on past that. It gives up if the last patience offsets hold no event.
func readTail(ctx context.Context, feed connector.FeedReader, saved progress.Feed, patience int64) (feedTail, error) {
	first, end, err := feed.Offsets(ctx)
	if err != nil || first >= end {
		return nil, err
	}
	for distance := int64(16); ; distance *= 4 {
		from := max(first, end-distance)
		tail, err := readTailFrom(ctx, feed, from, end)
		givesUp := len(tail) == 0 && distance >= patience
		if err != nil || from == first || givesUp {
			return tail, err
		}
		if _, found := tail.lastWithOp(); !found {
			continue
		}
		inSavedEpoch := tail[0].epoch == saved.Epoch
		reachesSaved := inSavedEpoch && tail[0].seq <= saved.Seq+1
		searchedEnough := distance >= farthestSearch && (reachesSaved || !inSavedEpoch)
		if tail.holds(saved) || searchedEnough {
			return tail, nil
		}
	}
}

func readTailFrom(ctx context.Context, reader connector.FeedReader, from, end int64) (tail feedTail, err error) {
	var sequence event.Sequence
	err = feed.Read(ctx, reader, from, end, func(e feed.Stored) error {
		stored, ok := parseStored(&e.Event)
		if !ok {
			return nil
		}
		if verdict := sequence.Observe(&e.Event); !verdict.Ignored() {
			tail = append(tail, stored)
		}
		return nil
	})
	return tail, err
}

// holds reports whether the tail holds the checkpoint's event.
func (t feedTail) holds(saved progress.Feed) bool {
	return slices.ContainsFunc(t, func(e storedEvent) bool { return e.epoch == saved.Epoch && e.seq == saved.Seq })
}

// lastWithOp returns the last event that names an op.
func (t feedTail) lastWithOp() (_ storedEvent, found bool) {
	for _, e := range slices.Backward(t) {
		if e.op > 0 {
			return e, true
		}
	}
	return storedEvent{}, false
}

func (t feedTail) end() progress.Feed {
	last := t[len(t)-1]
	return progress.Feed{Epoch: last.epoch, Seq: last.seq}
}

func (t feedTail) endsAt(f progress.Feed) bool {
	return len(t) > 0 && t.end() == progress.Feed{Epoch: f.Epoch, Seq: f.Seq}
}

// after returns the events beyond the checkpoint's. It reports whether the
// feed ends with them, in the checkpoint's epoch and with none missing.
func (t feedTail) after(saved progress.Feed) (beyond feedTail, ok bool) {
	next := saved.Seq + 1
	for _, e := range t {
		if e.epoch == saved.Epoch && e.seq == next && e.kind != event.KindHeartbeat {
			beyond = append(beyond, e)
			next++
		}
	}
	return beyond, t.endsAt(progress.Feed{Epoch: saved.Epoch, Seq: next - 1})
}
