package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

// awaitCreated returns the streams whose creation a route has told, once it has told of this one.
func awaitCreated(t *testing.T, events func() [][]byte, last string) (names []string) {
	t.Helper()
	testbed.Eventually(t, "the route to tell of "+last, func() bool {
		names = nil
		for _, e := range readTales(t, events()).ofKind("stream_created") {
			names = append(names, e.Data.Names["stream"])
		}
		return slices.Contains(names, last)
	})
	return names
}

func TestRoutesMissNothingWhenTheyMoveToAFeedThatRanBesideTheOld(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, target broker) {
		// With Iggy's clock behind the bridge's, the time of a heartbeat says nothing of what was sent.
		behind := func() time.Time { return time.Now().Add(-time.Hour) }
		old := oneNATS(t)
		r := newEmptySite(t, iggytest.Options{Now: behind}).feeding(old)
		hook := r.withWebhookRoute(target, "hook", nil)
		team := r.withBrokerRoute(old, "team", nil)
		newSink := "kafka"
		if n, isNATS := target.(*natsBroker); isNATS {
			newSink = "new:nats"
			r.env["BRIDGE_SINK_NEW_URL"] = n.URL()
		} else {
			r.env = r.env.With(target.env())
		}

		running := r.start(testbed.Env{"BRIDGE_SINKS": "nats," + newSink, "BRIDGE_HEARTBEAT_INTERVAL": "20ms"})
		running.AwaitReady()
		r.sim.CreateStream("before")
		awaitCreated(t, hook.received, "before")
		awaitCreated(t, team, "before")
		testbed.Eventually(t, "the route to take up a heartbeat", func() bool {
			saved := testbed.StartBridge(t, r.env, "checkpoint", "hook").Finish(0)
			return strings.Contains(saved, time.Now().UTC().Format("2006-01-02T15:"))
		})
		running.stop()

		r.sim.CreateStream("between")
		movedOn := testbed.Env{"BRIDGE_SINKS": newSink}
		writer := r.start(movedOn.With(testbed.Env{"BRIDGE_ROUTES": ""}))
		r.awaitCommitted(writer)
		writer.stop()
		r.start(movedOn).AwaitReady()
		r.sim.CreateStream("after")

		for name, events := range map[string]func() [][]byte{"hook": hook.received, "team": team} {
			got := slices.Compact(awaitCreated(t, events, "after"))
			if want := []string{"before", "between", "after"}; !slices.Equal(got, want) {
				t.Errorf("%s told of %q, want %q", name, got, want)
			}
			wantRouteGaps(t, events, "feed_expired!")
		}
	})
}

func TestAWebhookIsSentAGapWhenItsFeedMovesInOneStep(t *testing.T) {
	t.Parallel()
	for _, oldBroker := range []string{"kept", "down", "forgotten"} {
		t.Run(oldBroker, func(t *testing.T) {
			t.Parallel()
			old := oneNATS(t)
			target := sharedKafka(t)
			r := newEmptySite(t, iggytest.Options{}).feeding(old)
			hook := r.withWebhookRoute(target, "hook", nil)
			running := r.start(nil)
			running.AwaitReady()
			r.sim.CreateStream("before")
			awaitCreated(t, hook.received, "before")
			cursor := running.await("to have a cursor", func(s connector.Status) bool { return s.Cursor != "" }).Cursor
			running.stop()
			wantRouteGaps(t, hook.received)

			r.sim.CreateStream("between")
			movedOn := target.env().With(testbed.Env{"BRIDGE_SINKS": "kafka"})
			switch oldBroker {
			case "down":
				setDown(old, true)
			case "forgotten":
				movedOn["BRIDGE_NATS_URL"] = ""
				movedOn["BRIDGE_START"] = string(cursor)
			}
			r.start(movedOn).AwaitReady()
			r.sim.CreateStream("after")
			awaitCreated(t, hook.received, "after")
			wantRouteGaps(t, hook.received, "feed_expired!")
		})
	}
}

func TestANewWebhookIsSentNoGapBecauseASecondSinkIsDown(t *testing.T) {
	t.Parallel()
	down := oneNATS(t)
	setDown(down, true)
	b := sharedKafka(t)
	r := newEmptySite(t, iggytest.Options{}).feeding(b)
	hook := r.withWebhookRoute(b, "hook", nil)
	r.start(down.env().With(testbed.Env{"BRIDGE_SINKS": "kafka,nats"})).awaitRoute("hook", "to be ready", routeIsReady)
	r.sim.CreateStream("first")
	awaitCreated(t, hook.received, "first")
	wantRouteGaps(t, hook.received)
}

func TestAWebhookIsSentAGapWhenItsCheckpointIsDeletedUnderTheBridge(t *testing.T) {
	on(t, ownBrokers, func(t *testing.T, b broker) {
		r := newEmptySite(t, iggytest.Options{}).feeding(b)
		hook := r.withWebhookRoute(b, "hook", nil)
		r.start(nil).AwaitReady()
		switch b := b.(type) {
		case *natsBroker:
			must(t, b.JetStream().DeleteStream(t.Context(), "IGGY_ROUTE_HOOK"))
		case *kafkaBroker:
			b.ofRoute("hook").deleteCheckpoint()
		}
		testbed.Eventually(t, "a gap", func() bool { return len(routeGaps(t, hook.received())) > 0 })
		wantRouteGaps(t, hook.received, "destination_lost!")
	})
}
