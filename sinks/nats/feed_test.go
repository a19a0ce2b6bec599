package nats_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/internal/test/testbed"
	"iggybridge/sinks/nats"
)

// readFeed returns the offsets of the events in a range, and their seqs.
func readFeed(t *testing.T, feed connector.FeedReader, from, to int64) (offsets []int64, seqs []uint64) {
	t.Helper()
	ok(t, feed.ReadFeed(t.Context(), from, to, func(offset int64, data []byte) error {
		offsets, seqs = append(offsets, offset), append(seqs, must(event.Decode(data)).Seq)
		return nil
	}))
	return offsets, seqs
}

func TestEveryRangeOfTheFeedReadsBack(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, srv *testbed.NATSServer, m mode) {
		cfg := config(t, srv)
		w := newWriter(t, events, m, cfg)
		feed := w.sink.(*nats.Events)
		if first, end, err := feed.Offsets(t.Context()); first != 0 || end != 0 || err != nil {
			t.Fatalf("got %d, %d and %v for a missing stream", first, end, err)
		}
		if grant := w.begin(); grant.Feed == nil || grant.State != nil || grant.Retention != cfg.Retention || must(feed.Retention(t.Context())) != cfg.Retention {
			t.Fatalf("got %+v: want a feed that is kept for %s", grant, cfg.Retention)
		}
		for range 3 {
			ok(t, w.commit(make([]int, 5)...))
		}
		first, end, err := feed.Offsets(t.Context())
		ok(t, err)
		all, seqs := readFeed(t, feed, first, end)
		if len(seqs) != 15 || !slices.IsSorted(seqs) {
			t.Fatalf("got the seqs %v: want 1 to 15", seqs)
		}
		for from := int64(0); from <= end+1; from += 2 {
			for to := from; to <= end+2; to++ {
				want := slices.DeleteFunc(slices.Clone(all), func(offset int64) bool { return offset < from || offset >= to })
				if got, _ := readFeed(t, feed, from, to); !slices.Equal(got, want) {
					t.Fatalf("from %d to %d: got %v, want %v", from, to, got, want)
				}
			}
		}
	})
}

func TestALongRangeHoldsTheEventsAlone(t *testing.T) {
	slow(t)
	t.Parallel()
	const commits, perCommit = 25, 900
	for _, shared := range []string{"still", "once"} {
		srv := testbed.NATS(t)
		cfg := config(t, srv)
		w := newWriter(t, events, broker, cfg)
		feed := w.begin().Feed
		ok(t, w.commit(make([]int, perCommit)...))
		own := streamOf(t, srv, cfg.Stream).CachedInfo().Config
		wider := own
		wider.Subjects = append(slices.Clone(own.Subjects), "other")
		must(srv.JetStream().UpdateStream(t.Context(), wider))
		must(srv.JetStream().Publish(t.Context(), "other", []byte("no event")))
		if shared == "once" {
			must(srv.JetStream().UpdateStream(t.Context(), own))
		}
		for range commits - 1 {
			ok(t, w.commit(make([]int, perCommit)...))
		}
		first, end, err := feed.Offsets(t.Context())
		ok(t, err)
		if _, seqs := readFeed(t, feed, first, end); len(seqs) != commits*perCommit || !slices.IsSorted(seqs) {
			t.Errorf("%s shared with another subject: got %d events: want %d in order", shared, len(seqs), commits*perCommit)
		}
	}
}

func TestASlowReaderGetsMessagesOfEverySize(t *testing.T) {
	t.Parallel()
	w := newWriter(t, events, broker, config(t, testbed.NATS(t, func(o *server.Options) { o.MaxPayload = 4 << 20 })))
	feed := w.begin().Feed
	ok(t, w.commit(make([]int, 300)...))
	ok(t, w.commit(600<<10, 600<<10, 3<<20, 1))
	for _, end := range []int64{12, 13, 50, 1000, 1 << 20} {
		read := uint64(0)
		ok(t, feed.ReadFeed(t.Context(), 2, end, func(_ int64, data []byte) error {
			read++
			if read == 65 {
				time.Sleep(100 * time.Millisecond) // lets all that was asked for pile up
			}
			if seq := must(event.Decode(data)).Seq; seq != read {
				t.Fatalf("got seq %d: want %d", seq, read)
			}
			return nil
		}))
		if want := uint64(min(end-2, 304)); read != want {
			t.Errorf("read %d events: want %d", read, want)
		}
	}
}

// eachVersion runs test on the current server, and with a checkpoint file on an old one.
func eachVersion(t *testing.T, test func(*testing.T, *testbed.NATSServer, mode)) {
	t.Run("current", func(t *testing.T) { t.Parallel(); test(t, testbed.NATS(t), broker) })
	t.Run("old", func(t *testing.T) { t.Parallel(); test(t, testbed.OldNATS(t), file) })
}

func TestAFollowerGetsNewEventsUntilItIsStopped(t *testing.T) {
	slow(t)
	t.Parallel()
	eachVersion(t, followsUntilStopped)
}

func followsUntilStopped(t *testing.T, srv *testbed.NATSServer, m mode) {
	w := newWriter(t, events, m, config(t, srv))
	feed := w.begin().Feed
	ok(t, w.commit(1))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	err := feed.ReadFeed(ctx, 0, connector.Follow, func(_ int64, data []byte) error {
		if seq := must(event.Decode(data)).Seq; seq != w.last.Feed.Seq {
			t.Fatalf("got seq %d: want %d", seq, w.last.Feed.Seq)
		} else if seq == 20 {
			stop()
			return nil
		} else if seq == 15 {
			time.Sleep(2500 * time.Millisecond) // in which its requests expire
		}
		return w.commit(1)
	})
	if !errors.Is(err, context.Canceled) || w.last.Feed.Seq != 20 {
		t.Fatalf("got %v after %d events", err, w.last.Feed.Seq)
	}
}

func TestAReadOutlastsItsConsumerButNotItsStream(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, replaced := range map[string]bool{"the same stream": false, "a new stream": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			srv := testbed.NATS(t)
			cfg := config(t, srv)
			w := newWriter(t, events, broker, cfg)
			feed := w.begin().Feed
			ok(t, w.commit(make([]int, 20)...))
			stream, last, enough := streamOf(t, srv, cfg.Stream), uint64(0), errors.New("enough")
			err := feed.ReadFeed(t.Context(), 0, connector.Follow, func(_ int64, data []byte) error {
				if last++; last > 20 {
					return enough
				} else if seq := must(event.Decode(data)).Seq; seq != last {
					t.Fatalf("got seq %d: want %d", seq, last)
				} else if seq != 15 {
					return nil
				}
				// A route whose webhook is down stays in a visit until its consumer expires.
				for consumer := range stream.ListConsumers(t.Context()).Info() {
					consumer.Config.InactiveThreshold = 100 * time.Millisecond
					must(stream.UpdateConsumer(t.Context(), consumer.Config))
				}
				testbed.Eventually(t, "the consumer to expire", func() bool { return must(stream.Info(t.Context())).State.Consumers == 0 })
				if replaced {
					ok(t, srv.JetStream().DeleteStream(t.Context(), cfg.Stream))
					w.begin()
				}
				return w.commit(make([]int, 30)...)
			})
			if err == nil || errors.Is(err, enough) == replaced {
				t.Fatalf("got %v after %d events", err, last)
			}
		})
	}
}

func TestAReadFromAReplicaThatIsCutOffNeitherEndsEarlyNorWaitsInSilence(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, to := range map[string]int64{"a range": 1 << 20, "following": connector.Follow} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := testbed.NATSCluster(t)
			cfg := config(t, cluster)
			w := newWriter(t, events, broker, cfg)
			testbed.Eventually(t, "a term", func() bool { _, err := w.tryBegin(); return err == nil })
			ok(t, w.commit(make([]int, 100)...))

			nodes, leader := strings.Split(cfg.URL, ","), cluster.Leader(cfg.Stream)
			follower := (leader + 1) % len(nodes)
			cfg.URL = nodes[leader]
			w.dest = events.open(t, cfg)
			testbed.Eventually(t, "a term on the leader", func() bool { _, err := w.tryBegin(); return err == nil })
			cfg.URL = nodes[follower]

			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			elsewhere := errors.New("the server has put the consumer on another node")
			err := elsewhere
			for errors.Is(err, elsewhere) {
				feed := events.open(t, cfg).(*nats.Events) // one that has just had a consumer would do without
				err = feed.ReadFeed(ctx, 0, to, func(_ int64, data []byte) error {
					if must(event.Decode(data)).Seq != 100 {
						return nil
					} else if cluster.NewestConsumersNode(cfg.Stream) != follower {
						return elsewhere
					}
					t.Cleanup(cluster.Split(follower))
					ok(t, w.commit(1))
					return nil
				})
			}
			if err == nil || ctx.Err() != nil {
				t.Fatalf("got %v, and not the event that the other nodes hold", err)
			}
		})
	}
}

type keeper interface {
	connector.Destination
	ReadCheckpoint(context.Context) (checkpoint.Checkpoint, error)
	RemoveCheckpoint(context.Context) error
	Check(ctx context.Context, brokerCheckpoint bool, report func(string, error))
	Close()
}

func TestACheckpointIsReadAndRemovedFromOutside(t *testing.T) {
	t.Parallel()
	srv := testbed.NATS(t)
	for name, open := range map[string]func(nats.Config) (keeper, string){
		"events": func(c nats.Config) (keeper, string) {
			return must(nats.NewEvents(c)), "_iggybridge." + c.Stream + ".checkpoint"
		},
		"state": func(c nats.Config) (keeper, string) {
			return must(nats.NewState(c)), "$KV." + c.Bucket + "._checkpoint"
		},
		"checkpoints": func(c nats.Config) (keeper, string) {
			return must(nats.NewCheckpoints(c)), "_iggybridge." + c.Stream + ".checkpoint"
		},
	} {
		t.Run(name, func(t *testing.T) {
			k, subject := open(config(t, srv))
			defer k.Close()
			ctx, w := t.Context(), &writer{t: t, dest: k}
			k.Check(ctx, true, func(_ string, err error) { ok(t, err) })
			ok(t, k.RemoveCheckpoint(ctx))
			_, err := srv.JetStream().StreamNameBySubject(ctx, subject)
			if must(k.ReadCheckpoint(ctx)).Exists() || !errors.Is(err, jetstream.ErrStreamNotFound) {
				t.Fatalf("something was created: %v", err)
			}
			w.continues()
			w.continues()
			if got := must(k.ReadCheckpoint(ctx)); got.Lease.Revision != 2 {
				t.Fatalf("got %+v: want revision 2", got)
			}
			must(srv.JetStream().Publish(ctx, subject, []byte("{")))
			if _, err := k.ReadCheckpoint(ctx); !errors.Is(err, checkpoint.ErrUnreadable) {
				t.Fatalf("got %v for a damaged checkpoint", err)
			}
			ok(t, k.RemoveCheckpoint(ctx))
			if must(k.ReadCheckpoint(ctx)).Exists() {
				t.Fatal("the checkpoint is still there")
			}
			w.noticesLoss()
		})
	}
}

func TestARoutesEventsGoUnderItsPrefixAndNotIntoABucket(t *testing.T) {
	t.Parallel()
	srv := testbed.NATS(t)
	cfg := config(t, srv)
	deleted := []connector.Message{{Type: "iggy.entity.topics.deleted", Subject: "streams/1/topics/0", Body: []byte("{}")}}
	w := newWriter(t, events, broker, cfg)
	w.begin()
	ok(t, w.dest.Commit(t.Context(), deleted, w.last))
	must(streamOf(t, srv, cfg.Stream).GetLastMsgForSubject(t.Context(), cfg.SubjectPrefix+".topics.deleted"))

	for _, m := range []mode{broker, file} {
		w = newWriter(t, state, m, cfg)
		if grant := w.begin(); grant.State == nil || grant.Feed != nil || grant.Retention != time.Duration(0) {
			t.Errorf("got %+v: want state that is kept for ever", grant)
		}
		if w.dest.Commit(t.Context(), deleted, w.last) == nil {
			t.Error("a bucket took an event")
		}
		w.holds(0)
	}
}
