package nats_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/internal/test/testbed"
)

func TestOnlyALongReadMakesAConsumerAndThenLetsItExpire(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, srv *testbed.NATSServer, m mode) {
		cfg := config(t, srv)
		w := newWriter(t, events, m, cfg)
		feed := w.begin().Feed
		for range 3 {
			ok(t, w.commit(make([]int, 500)...))
		}
		conn := srv.JetStream().Conn()
		requests := must(conn.SubscribeSync("$JS.API.CONSUMER.CREATE.>"))
		ok(t, conn.Flush())

		readFeed(t, feed, 1, 1000)
		ok(t, conn.Flush())
		if made, _, _ := requests.Pending(); made != 0 {
			t.Fatalf("a short read asked for %d consumers", made)
		}

		if _, seqs := readFeed(t, feed, 1, 2000); len(seqs) != 1500 {
			t.Fatalf("read %d events of 1500", len(seqs))
		}
		creation := must(requests.NextMsg(time.Minute))
		release := must(requests.NextMsg(time.Minute))
		var asked struct{ Config jetstream.ConsumerConfig }
		ok(t, json.Unmarshal(release.Data, &asked))
		if release.Subject != creation.Subject || asked.Config.InactiveThreshold > time.Second {
			t.Errorf("%s was followed by %s: %s", creation.Subject, release.Subject, release.Data)
		}
		stream := streamOf(t, srv, cfg.Stream)
		testbed.Eventually(t, "the consumer to expire", func() bool { return must(stream.Info(t.Context())).State.Consumers == 0 })
	})
}
