package nats_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/internal/test/testbed"
	"iggybridge/sinks/nats"
)

func TestALostAcknowledgementStoresNothingTwice(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, k kind, m mode) {
		srv := testbed.NATS(t)
		w := newWriter(t, k, m, config(t, srv))
		w.begin()
		ok(t, w.commit(1))
		lost := srv.Proxy(0).LoseReplyTo(testbed.NATSBatchCommit)
		if w.commit(1, 1) == nil {
			t.Fatal("a commit succeeded with no acknowledgement")
		}
		<-lost
		grant, want := w.begin(), map[mode]uint64{broker: 3, file: 1}[m]
		if grant.Lost || grant.Checkpoint.Feed.Seq != want {
			t.Fatalf("got %+v: want to go on after seq %d", grant, want)
		}
		ok(t, w.commit(make([]int, 5-want)...))
		w.holds(5)
	})
}

func TestALeaderKilledUnderLoadLosesAndRepeatsNothing(t *testing.T) {
	slow(t)
	t.Parallel()
	for _, m := range []mode{broker, file} {
		t.Run(string(m), func(t *testing.T) {
			t.Parallel()
			cluster := testbed.NATSCluster(t)
			cfg := config(t, cluster)
			w := newWriter(t, events, m, cfg)
			resume := func() {
				testbed.Eventually(t, "a new term", func() bool {
					grant, err := w.tryBegin()
					if grant.Lost || errors.Is(err, connector.ErrRefused) {
						t.Fatalf("a change of leader gave %+v and %v", grant, err)
					}
					return err == nil
				})
			}
			resume()
			leader := cluster.Leader(cfg.Stream)
			if got := streamOf(t, cluster, cfg.Stream).CachedInfo().Config.Replicas; got != 3 {
				t.Fatalf("the stream has %d replicas: want 3", got)
			}
			var killed atomic.Bool
			for commits, after := 0, 0; after < 3; commits++ {
				if commits == 3 {
					go func() { cluster.Kill(leader); killed.Store(true) }()
				}
				if w.commit(make([]int, 100)...) != nil {
					resume()
				} else if killed.Load() {
					after++
				}
			}
			testbed.Eventually(t, "the stream to be readable", func() bool { _, err := scan(t.Context(), w.sink); return err == nil })
			w.holds(int(w.last.Feed.Seq))
		})
	}
}

func TestAnOversizeMessageHoldsUntilTheLimitIsRaised(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, k kind, m mode) {
		// The testbed's servers cannot reload their settings.
		options := &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoLog: true, NoSigs: true, MaxPayload: 4000}
		srv := must(server.NewServer(options.Clone()))
		srv.Start()
		t.Cleanup(func() { srv.Shutdown(); srv.WaitForShutdown() })
		testbed.Eventually(t, "the server", func() bool { return srv.ReadyForConnections(time.Second) })
		admin := must(jetstream.New(must(natsgo.Connect(srv.ClientURL()))))
		t.Cleanup(admin.Conn().Close)

		cfg := nats.Config{URL: srv.ClientURL(), Stream: "S", Bucket: "b"}
		w := newWriter(t, k, m, cfg)
		w.begin()
		tooLarge := func(limit int, setting string) {
			t.Helper()
			err := w.commit(1, 5000, 1)
			if large, is := errors.AsType[*connector.TooLargeError](err); !is || large.Index != 1 || large.Limit != limit || !strings.Contains(large.Setting, setting) {
				t.Fatalf("got %v: want message 1 over the %s of %d", err, setting, limit)
			}
			ok(t, w.commit())
			w.holds(0)
		}
		tooLarge(4000, "max_payload")

		limitMessages(t, admin, k.stream(cfg), 4500)
		options.MaxPayload = 8000
		ok(t, srv.ReloadOptions(options))
		tooLarge(4500, "max_msg_size")

		limitMessages(t, admin, k.stream(cfg), -1)
		ok(t, w.commit(1, 5000, 1))
		w.holds(3)
	})
}

func TestHeadersCountTowardsTheLimit(t *testing.T) {
	t.Parallel()
	srv := testbed.NATS(t)
	each(t, func(t *testing.T, k kind, m mode) {
		cfg := config(t, srv)
		w := newWriter(t, k, m, cfg)
		w.begin()
		limitMessages(t, srv.JetStream(), k.stream(cfg), 1000)
		w.begin()
		for size := 600; ; size += 9 {
			if err := w.commit(size, 1); err != nil {
				if _, large := errors.AsType[*connector.TooLargeError](err); !large || size == 600 {
					t.Fatalf("with %d bytes of padding: %v", size, err)
				}
				return
			}
		}
	})
}

func TestBatchesShrinkToTheServersLimit(t *testing.T) {
	t.Parallel()
	srv := testbed.NATS(t, func(o *server.Options) { o.JetStreamLimits.MaxBatchSize = 300 })
	each(t, func(t *testing.T, k kind, m mode) {
		w := newWriter(t, k, m, config(t, srv))
		for range 3 {
			if size := w.begin().MaxBatch; w.commit(make([]int, size)...) == nil {
				w.holds(size)
				return
			}
		}
		t.Fatal("no batch was accepted")
	})
}

func TestEventsHaveTheirSubjectAndHeaders(t *testing.T) {
	t.Parallel()
	srv := testbed.NATS(t)
	for m, id := range map[mode]string{broker: "", file: "e-1-id"} {
		cfg := config(t, srv)
		w := newWriter(t, events, m, cfg)
		w.begin()
		ok(t, w.commit(1))
		heartbeat := connector.Message{Type: event.TypePrefix + "heartbeat", ID: "h", Epoch: "e", Body: []byte("{}")}
		ok(t, w.dest.Commit(t.Context(), []connector.Message{heartbeat, heartbeat}, w.last))

		reader := srv.Read(cfg.Stream, cfg.SubjectPrefix+".>")
		testbed.Eventually(t, "an event and two heartbeats", func() bool { return reader.Len() == 3 })
		for i, want := range []struct{ tail, id string }{{".item.streams", id}, {".heartbeat", ""}} {
			got := reader.Messages()[i]
			if got.Subject != cfg.SubjectPrefix+want.tail || got.Headers["content-type"] != event.ContentType || got.Headers["Nats-Msg-Id"] != want.id {
				t.Errorf("%s: got %s with %v: want %+v", m, got.Subject, got.Headers, want)
			}
		}
	}
}

func TestAStandardClientReadsTheBucket(t *testing.T) {
	t.Parallel()
	srv := testbed.NATS(t)
	cfg := config(t, srv)
	cfg.Retention = time.Second
	w := newWriter(t, state, broker, cfg)
	w.begin()
	ok(t, w.dest.Commit(t.Context(), []connector.Message{
		{Subject: "streams/1", Body: []byte("1")}, {Subject: "streams/1/topics/0", Body: []byte("2")},
		{Subject: "streams/1", Body: []byte("3")}, {Subject: "streams/1/topics/0"},
	}, w.last))

	bucket, err := srv.JetStream().KeyValue(t.Context(), cfg.Bucket)
	ok(t, err)
	holdsTheStreamAlone := func() {
		keys, err := bucket.Keys(t.Context())
		ok(t, err)
		entry, err := bucket.Get(t.Context(), "streams.1")
		ok(t, err)
		if !slices.Equal(keys, []string{"_checkpoint", "streams.1"}) || string(entry.Value()) != "3" {
			t.Fatalf("got the keys %q and the value %q", keys, entry.Value())
		}
	}
	holdsTheStreamAlone()
	testbed.Eventually(t, "the delete marker to expire", func() bool { return streamOf(t, srv, state.stream(cfg)).CachedInfo().State.Msgs == 2 })
	holdsTheStreamAlone()

	if _, loads := events.open(t, cfg).(connector.Loader); loads {
		t.Error("the events would be taken for state")
	}
}

func TestScanFollowsAcrossARestartAndCreatesNothing(t *testing.T) {
	t.Parallel()
	srv := testbed.NATS(t)
	cfg := config(t, srv)
	w := newWriter(t, events, broker, cfg)
	for range 2 {
		if _, err := scan(t.Context(), w.sink); err == nil || !strings.Contains(err.Error(), "does not exist") {
			t.Fatalf("got %v from a missing stream", err)
		}
	}
	w.begin()
	ok(t, w.commit(1))

	seen, ended, enough := make(chan uint64, 10), make(chan error), errors.New("enough")
	go func() {
		ended <- w.sink.Scan(t.Context(), true, func(m connector.Message) error {
			if seen <- m.Seq; m.Seq == 3 {
				return enough
			}
			return nil
		})
	}()
	first := <-seen
	srv.Kill(0)
	srv.Start(0)
	testbed.Eventually(t, "a new term", func() bool { _, err := w.tryBegin(); return err == nil })
	ok(t, w.commit(1, 1, 1))
	if err := <-ended; !errors.Is(err, enough) {
		t.Fatalf("got %v: want the visitor's error", err)
	}
	if got := fmt.Sprint(first, <-seen, <-seen, len(seen)); got != "1 2 3 0" {
		t.Errorf("got %s: want 1 2 3, and then none", got)
	}

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ok(t, w.sink.Scan(ctx, true, func(connector.Message) error { stop(); return nil }))
}

func limitMessages(t *testing.T, js jetstream.JetStream, stream string, size int32) {
	t.Helper()
	cfg := must(js.Stream(t.Context(), stream)).CachedInfo().Config
	cfg.MaxMsgSize = size
	_, err := js.UpdateStream(t.Context(), cfg)
	ok(t, err)
}
