package kafka_test

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
	"iggybridge/connector/pipeline"
	"iggybridge/internal/test/feedtest"
	"iggybridge/internal/test/testbed"
)

// resume goes on as a pipeline does: after the checkpoint, or after the feed's last event if the two do not match.
func (b *bridge) resume(all ...string) {
	b.t.Helper()
	b.activate()
	_, end, err := b.grant.Feed.Offsets(b.t.Context())
	must(b.t, err)
	_, stored := readFeed(b.t, b.grant.Feed, 0, end)
	b.t.Logf("the feed holds %q, the checkpoint has seq %d, and lost is %v", stored, b.next.Feed.Seq, b.grant.Lost)
	if matches := len(stored) == int(b.next.Feed.Seq); matches == b.grant.Lost {
		b.t.Fatal("the grant misjudges whether the checkpoint matches the feed")
	}
	b.next.Feed.Seq = uint64(len(stored))
	b.send(all[len(stored):]...)
}

func TestLostAcknowledgementStoresNothingTwice(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.OwnKafka(t))
	b := s.start()
	b.send("1")
	lost := s.Proxy(0).LoseReplyTo(testbed.KafkaEndTxn)
	if err := b.commit(events("2", "3")...); err == nil || errors.Is(err, connector.ErrFenced) {
		t.Fatalf("the commit returned %v", err)
	}
	<-lost
	if b.activate(); b.grant.Lost || b.grant.Checkpoint.Feed.Seq != 3 {
		t.Fatalf("granted %+v, want seq 3", b.grant)
	}
	b.send("4")

	s.Kill(0) // perhaps before it has marked that commit in the topics
	if b.commit(events("never")...) == nil {
		t.Fatal("committed to a dead broker")
	}
	s.Start(0)
	b.resume("1", "2", "3", "4", "5")
	s.holds("1", "2", "3", "4", "5")
}

// The broker sends itself the marks that end a transaction. Here they pass a
// proxy, so that it is sure to die between acknowledging a commit and marking it.
func TestCommitThatWasAcknowledgedButNeverMarkedIsStoredOnce(t *testing.T) {
	t.Parallel()
	inner := testbed.FreeAddr(t)
	marks := testbed.NewProxy(t, inner)
	s := newSite(t, testbed.RealKafka(t, testbed.KafkaOptions{
		Properties: map[string]string{"inter.broker.listener.name": "INNER", "transaction.partition.verification.enable": "false"},
		Listeners:  []testbed.KafkaListener{{Name: "INNER", Protocol: "PLAINTEXT", Addr: inner, Advertised: marks.Addr()}},
	}))
	b := s.start()
	b.send("1")
	b.activate()
	must(t, b.commit())
	testbed.Eventually(t, "the marks so far", func() bool {
		found, err := s.events().ReadCheckpoint(t.Context())
		return err == nil && found.Lease.Revision == b.next.Lease.Revision
	})

	marks.SetDown(true)
	b.send("2", "3", "4")
	s.Kill(0)
	marks.SetDown(false)
	s.Start(0)
	s.bridge(s.events()).resume("1", "2", "3", "4", "5")
	s.holds("1", "2", "3", "4", "5")
}

// forgottenCommits name the topics, by their suffix, in which a commit is marked before the broker dies.
var forgottenCommits = map[string][]string{"nothing stands": nil, "only the events stand": {""}, "only the checkpoint stands": {".checkpoint"}}

// forgetCommit acknowledges the next commit of messages but marks it only in
// some topics. Then the gateway is down until it is told otherwise.
func (s *site) forgetCommit(g *gateway, marked []string) (forgotten *atomic.Bool) {
	if len(marked) > 0 && !s.Real() {
		s.t.Skip("kfake takes no marks from outside")
	}
	var hasMessages atomic.Bool
	forgotten, marker := new(atomic.Bool), s.Client()
	g.intercept(func(request kmsg.Request) (kmsg.Response, verdict) {
		if forgotten.Load() {
			return nil, hangUp
		} else if begin, ok := request.(*kmsg.AddPartitionsToTxnRequest); ok {
			hasMessages.Store(len(begin.Topics) > 1)
		}
		end, ok := request.(*kmsg.EndTxnRequest)
		if !ok || !hasMessages.Load() {
			return nil, pass
		}
		for _, suffix := range marked {
			if _, err := marker.Request(s.t.Context(), &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
				ProducerID: end.ProducerID, ProducerEpoch: end.ProducerEpoch, Committed: true,
				Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: s.cfg.Topic + suffix, Partitions: []int32{0}}},
			}}}); err != nil {
				s.t.Error(err)
			}
		}
		forgotten.Store(true)
		return end.ResponseKind(), answer
	})
	return forgotten
}

func TestForgottenCommitIsALossOnlyIfHalfOfItStands(t *testing.T) {
	t.Parallel()
	together(t, forgottenCommits, func(t *testing.T, marked []string) {
		s := newSite(t, testbed.Kafka(t))
		g := s.gateway()
		b := s.start()
		b.send("1")
		s.forgetCommit(g, marked)
		b.send("2", "3")
		if b.commit() == nil {
			t.Fatal("committed to a dead broker")
		}
		g.intercept(nil)
		if b.resume("1", "2", "3", "4"); b.grant.Lost != (len(marked) > 0) {
			t.Errorf("granted %+v", b.grant)
		}
		s.holds("1", "2", "3", "4")
	})
}

func TestPipelineMissesNoChangeAfterAForgottenCommit(t *testing.T) {
	t.Parallel()
	together(t, forgottenCommits, func(t *testing.T, marked []string) {
		s := newSite(t, testbed.Kafka(t))
		g, source, feed := s.gateway(), feedtest.New(t, iggytest.Options{}), s.Read(s.cfg.Topic)
		p, err := pipeline.New(source.Source(), s.events(), pipeline.Config{Logger: s.cfg.Logger})
		must(t, err)
		var running sync.WaitGroup
		t.Cleanup(running.Wait)
		running.Go(func() { _ = p.Run(t.Context()) }) // an early end shows in the feed
		catchUp := func() {
			testbed.Eventually(t, "the feed to catch up", func() bool { return judge.CaughtUp(feed.Values(), source.Iggy, nil) })
		}
		catchUp()

		forgotten := s.forgetCommit(g, marked)
		source.Iggy.Churn(3)
		testbed.Eventually(t, "a commit to be forgotten", forgotten.Load)
		source.Iggy.Churn(50)
		testbed.Eventually(t, "the outage to be noticed", func() bool { return p.Status().Errors[connector.CauseSink] > 0 })
		g.intercept(nil)
		catchUp()
		_, err = judge.Feed(feed.Values(), source.Iggy, judge.Options{})
		if must(t, err); !slices.Contains(marked, ".checkpoint") && bytes.Contains(bytes.Join(feed.Values(), nil), []byte("destination_lost")) {
			t.Error("it rebuilt, although the feed could be continued")
		}
	})
}

func TestOwnEventsBeyondTheCheckpointAreALossWhoeverWroteThem(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Kafka(t))
	s.start().send("1")
	for _, source := range []string{"/elsewhere", "/iggy"} {
		e := event.Event{ID: "1", Source: source, Type: "iggy.metadata.heartbeat", Epoch: "e", Data: []byte("{}")}
		s.produce(s.cfg.Topic, "k", string(e.Encode()))
		if lost := s.start().grant.Lost; lost != (source == "/iggy") {
			t.Errorf("after an event from %s, lost is %v", source, lost)
		}
	}
}
