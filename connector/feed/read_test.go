package feed_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"iggybridge/connector"
	"iggybridge/connector/feed"
)

func TestReadingAheadKeepsTheOrderAndABound(t *testing.T) {
	const count = 2000
	for _, to := range []int64{count + 1, connector.Follow} {
		synctest.Test(t, func(t *testing.T) {
			s := newScript()
			s.changes(count)
			s.events = slices.Insert(s.events, 700, []byte("not an event"))
			reader := s.feed()
			batches, stop := feed.ReadAhead(t.Context(), reader, 0, to)
			for seq := uint64(0); seq < count; {
				if synctest.Wait(); reader.Visits()-int(seq) > 600 {
					t.Fatalf("it has read %d events, of which %d were taken", reader.Visits(), seq)
				}
				for _, e := range <-batches {
					if seq++; e.Seq != seq {
						t.Fatalf("got seq %d: want %d", e.Seq, seq)
					}
				}
			}
			synctest.Wait()
			if err := stop(); errors.Is(err, context.Canceled) != (to == connector.Follow) {
				t.Errorf("reading up to %d ended with %v", to, err)
			}
		})
	}
}

func TestWhatWasReadAheadComesBeforeAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, down := newScript(), errors.New("down")
		s.changes(3)
		reader := s.feed()
		batches, stop := feed.ReadAhead(t.Context(), reader, 0, connector.Follow)
		synctest.Wait()
		reader.Fail(down)
		read := 0
		for batch := range batches {
			read += len(batch)
		}
		if err := stop(); read != 3 || !errors.Is(err, down) {
			t.Errorf("got %d events and %v", read, err)
		}
	})
}
