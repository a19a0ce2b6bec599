package nats_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/internal/test/testbed"
)

// noticesLoss demands that an idle writer fails, and that its next term, and no later one, is told of a loss.
func (w *writer) noticesLoss() {
	w.t.Helper()
	testbed.Eventually(w.t, "an idle writer to notice", func() bool { return w.commit() != nil })
	if !w.begin().Lost {
		w.t.Fatal("the loss was not reported")
	}
	if w.begin().Lost {
		w.t.Fatal("the loss was reported twice")
	}
}

func (w *writer) continues() {
	w.t.Helper()
	want := w.last.Feed.Seq
	if grant := w.begin(); grant.Lost || grant.Checkpoint.Feed.Seq != want {
		w.t.Fatalf("got %+v: want to go on after seq %d", grant, want)
	}
}

func started(t *testing.T, srv *testbed.NATSServer, k kind, m mode) (*writer, jetstream.Stream) {
	cfg := config(t, srv)
	w := newWriter(t, k, m, cfg)
	w.begin()
	ok(t, w.commit(1, 1, 1))
	return w, streamOf(t, srv, k.stream(cfg))
}

func TestAPurgeIsALoss(t *testing.T) {
	t.Parallel()
	srv := testbed.NATS(t)
	each(t, func(t *testing.T, k kind, m mode) {
		w, stream := started(t, srv, k, m)
		ok(t, stream.Purge(t.Context()))
		w.noticesLoss()
	})
}

func TestAPurgeThatSparesTheCheckpointIsALoss(t *testing.T) {
	t.Parallel()
	w, stream := started(t, testbed.NATS(t), events, broker)
	ok(t, stream.Purge(t.Context(), jetstream.WithPurgeKeep(1)))
	w.noticesLoss()
}

func TestAStreamReplacedUnderACheckpointFileIsALoss(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *testbed.NATSServer{
		"current": func(t testing.TB) *testbed.NATSServer { return testbed.NATS(t) },
		"old":     testbed.OldNATS,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			srv := start(t)
			js := srv.JetStream()
			for _, refill := range []int{-1, 0, 2, 3, 9} { // the receipt is for message 3
				w, stream := started(t, srv, events, file)
				cfg := stream.CachedInfo().Config
				ok(t, js.DeleteStream(t.Context(), cfg.Name))
				if refill >= 0 {
					_, err := js.CreateStream(t.Context(), cfg)
					ok(t, err)
				}
				for range refill {
					_, err := js.Publish(t.Context(), "feed."+cfg.Name+".other", []byte("{}"))
					ok(t, err)
				}
				w.noticesLoss()
			}
		})
	}
}

func TestADeletedStreamComesBackWithNoCheckpoint(t *testing.T) {
	t.Parallel()
	srv := testbed.NATS(t)
	w, stream := started(t, srv, events, broker)
	ok(t, srv.JetStream().DeleteStream(t.Context(), stream.CachedInfo().Config.Name))
	if w.commit(1) == nil {
		t.Fatal("committed to a deleted stream")
	}
	if grant := w.begin(); grant.Checkpoint.Exists() || grant.Lost {
		t.Errorf("got %+v: want a fresh start", grant)
	}
}

func TestAWriterThatSleptThroughADeletionIsFenced(t *testing.T) {
	t.Parallel()
	srv := testbed.NATS(t)
	cfg := config(t, srv)
	sleeper := newWriter(t, events, broker, cfg)
	sleeper.begin()
	ok(t, srv.JetStream().DeleteStream(t.Context(), cfg.Stream))
	newWriter(t, events, broker, cfg).begin() // its checkpoint has the same sequence
	time.Sleep(1100 * time.Millisecond)       // longer than a writer trusts what it knows
	if sleeper.commit(1) == nil {
		t.Error("it wrote over its successor")
	}
}

func TestOnlyAWriterThatWasDeposedIsToldThatItIsFenced(t *testing.T) {
	slow(t)
	t.Parallel()
	srv := testbed.NATS(t)
	for _, k := range kinds {
		cfg := config(t, srv)
		holder := func(name string) *writer {
			w := newWriter(t, k, broker, cfg)
			w.begin()
			w.last.Lease.Holder = name
			ok(t, w.commit(1))
			return w
		}
		busy, sleepy := holder("busy"), holder("sleepy")
		if err := busy.commit(1); !errors.Is(err, connector.ErrFenced) {
			t.Errorf("got %v: want it fenced", err)
		}
		last := holder("last")
		time.Sleep(1100 * time.Millisecond) // longer than a writer trusts what it knows
		if err := sleepy.commit(); !errors.Is(err, connector.ErrFenced) || !strings.Contains(err.Error(), "last") {
			t.Errorf("got %v: want it fenced, and by whom", err)
		}
		ok(t, streamOf(t, srv, k.stream(cfg)).Purge(t.Context()))
		if err := last.commit(1); err == nil || errors.Is(err, connector.ErrFenced) {
			t.Errorf("got %v after a purge: want no other bridge blamed", err)
		}
	}
}

func TestMovingTheCheckpointIsALoss(t *testing.T) {
	t.Parallel()
	cfg := config(t, testbed.NATS(t))
	inBroker, inFile := newWriter(t, events, broker, cfg), newWriter(t, events, file, cfg)
	inBroker.begin()
	ok(t, inBroker.commit(1))
	for i, w := range []*writer{inFile, inBroker, inFile} {
		if !w.begin().Lost {
			t.Fatalf("move %d went unnoticed", i)
		}
		ok(t, w.commit(1))
	}
}

func TestRetentionIsNoLoss(t *testing.T) {
	slow(t)
	t.Parallel()
	srv := testbed.NATS(t)
	for m, left := range map[mode]uint64{broker: 1, file: 0} {
		cfg := config(t, srv)
		cfg.Retention = 1200 * time.Millisecond
		w := newWriter(t, events, m, cfg)
		w.begin()
		ok(t, w.commit(1, 1))
		testbed.Eventually(t, "all but the checkpoint to expire", func() bool {
			return streamOf(t, srv, cfg.Stream).CachedInfo().State.Msgs == left
		})
		w.continues()
	}
}

func TestOthersMessagesInTheStreamAreNoLoss(t *testing.T) {
	t.Parallel()
	srv := testbed.NATS(t)
	for _, m := range []mode{broker, file} {
		cfg := config(t, srv)
		premake(t, srv, cfg, func(c *jetstream.StreamConfig) {
			c.Subjects, c.MaxMsgs, c.FirstSeq = append(c.Subjects, cfg.Stream), 5, 100
		})
		intrude := func(n int) {
			for range n {
				_, err := srv.JetStream().Publish(t.Context(), cfg.Stream, nil)
				ok(t, err)
			}
		}
		intrude(1)
		w := newWriter(t, events, m, cfg)
		w.continues()
		ok(t, w.commit(1))
		for range 3 { // until the event is pushed out
			intrude(2)
			w.continues()
		}
		w.holds(0)
	}
}

func TestADamagedCheckpointStopsUntilItIsDeleted(t *testing.T) {
	t.Parallel()
	srv := testbed.NATS(t)
	cfg := config(t, srv)
	w := newWriter(t, state, broker, cfg)
	w.begin()
	bucket, err := srv.JetStream().KeyValue(t.Context(), cfg.Bucket)
	ok(t, err)
	_, err = bucket.PutString(t.Context(), "_checkpoint", "")
	ok(t, err)
	if _, err := w.tryBegin(); !errors.Is(err, checkpoint.ErrUnreadable) || !errors.Is(check(t, w.sink, broker), checkpoint.ErrUnreadable) {
		t.Fatalf("got %v: want an unreadable checkpoint, from Check too", err)
	}
	ok(t, bucket.Delete(t.Context(), "_checkpoint"))
	w.noticesLoss()
}

func TestALossIsNotFoundAgainHoweverLongTheTermTakesToBegin(t *testing.T) {
	slow(t)
	t.Parallel()
	w, stream := started(t, testbed.NATS(t), events, broker)
	ok(t, stream.Purge(t.Context(), jetstream.WithPurgeSubject("_iggybridge.>")))
	_, err := w.dest.Look(t.Context())
	ok(t, err)
	grant, err := w.dest.Acquire(t.Context())
	ok(t, err)
	if !grant.Lost {
		t.Fatal("the loss was not reported")
	}
	// A bridge now reads the feed back, and a writer audits the stream if a second has passed.
	auditIsDue := time.Now().Add(1100 * time.Millisecond)
	testbed.Eventually(t, "an audit to be due", func() bool { return time.Now().After(auditIsDue) })
	ok(t, w.commit())
	w.continues()
}
