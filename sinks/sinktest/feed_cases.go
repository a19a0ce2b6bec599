package sinktest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"iggybridge/connector"
)

// A readBack writes events, and holds a [connector.FeedReader] to them.
type readBack struct {
	rig     *rig
	writer  *writer
	feed    connector.FeedReader
	written []connector.Message
}

func readsBackItsFeed(r *rig) {
	w, grant := r.takeOver("writer")
	if grant.Feed == nil {
		r.t.Skip("it is not a FeedReader")
	}
	b := &readBack{rig: r, writer: w, feed: grant.Feed}
	for range 12 {
		b.commitOne()
	}
	r.expect(b.written)

	offsets := b.awaitOffsets()
	for _, span := range []struct{ first, end int }{{0, 0}, {0, 1}, {1, 11}, {5, 6}, {10, 11}} {
		from, to := offsets[span.first], offsets[span.end]
		got := b.readRange(from, to, b.written[span.first:])
		if want := offsets[span.first:span.end]; !slices.Equal(got, want) {
			r.t.Fatalf("the FeedReader gave the offsets %v from %d up to %d: want %v", got, from, to, want)
		}
	}
	b.followToANewEvent(offsets[len(offsets)-1])
}

func (b *readBack) commitOne() {
	m := b.rig.message(uint64(len(b.written)+1), "")
	b.written = append(b.written, m)
	b.rig.must("commit", b.writer.commit([]connector.Message{m}))
}

// awaitOffsets returns the offset of each event that was written.
func (b *readBack) awaitOffsets() (offsets []int64) {
	b.rig.await("the FeedReader's offsets to cover what was acknowledged", func() error {
		first, end, err := b.feed.Offsets(b.rig.t.Context())
		if err != nil {
			return err
		}
		offsets = b.readRange(first, end, b.written)
		if len(offsets) < len(b.written) {
			return fmt.Errorf("from %d to %d there are %d events of %d", first, end, len(offsets), len(b.written))
		}
		return nil
	})
	return offsets
}

// readRange returns the offsets in a range, whose events must be the first of want.
func (b *readBack) readRange(from, to int64, want []connector.Message) (offsets []int64) {
	b.rig.t.Helper()
	err := b.feed.ReadFeed(b.rig.t.Context(), from, to, func(offset int64, event []byte) error {
		n := len(offsets)
		inRange := from <= offset && offset < to
		ascends := n == 0 || offset > offsets[n-1]
		if !inRange || !ascends {
			return fmt.Errorf("from %d up to %d, it gave the offset %d after %v", from, to, offset, offsets)
		}
		if n >= len(want) || !bytes.Equal(event, want[n].Body) {
			return fmt.Errorf("at offset %d it gave %.300s", offset, event)
		}
		offsets = append(offsets, offset)
		return nil
	})
	b.rig.must("the FeedReader disagrees with what was stored", err)
	return offsets
}

// followToANewEvent follows from the last event, and commits another while that is being visited.
func (b *readBack) followToANewEvent(lastOffset int64) {
	ctx, cancel := context.WithTimeout(b.rig.t.Context(), waitLimit)
	defer cancel()
	errEnough := errors.New("enough")
	hasCommitted := false
	err := b.feed.ReadFeed(ctx, lastOffset, connector.Follow, func(_ int64, event []byte) error {
		if latest := b.written[len(b.written)-1]; !bytes.Equal(event, latest.Body) {
			return fmt.Errorf("it followed with %.300s", event)
		}
		if hasCommitted {
			return errEnough
		}
		b.commitOne()
		hasCommitted = true
		return nil
	})
	if !errors.Is(err, errEnough) {
		b.rig.t.Fatalf("the FeedReader did not follow to a new event and return the visitor's error: %v", err)
	}
}
