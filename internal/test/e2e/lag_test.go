package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

// awaitLagSince waits until the bridge, in this role, counts a sink's lag from t or earlier.
func (b bridge) awaitLagSince(name string, role connector.Role, t time.Time) {
	b.t.Helper()
	what := fmt.Sprintf("to be %s, and to count the lag of %s from %s", role, name, t.Format(time.StampMilli))
	b.await(what, func(s connector.Status) bool {
		return s.Name == name && s.Role == role && !s.CompleteAt.IsZero() && !s.CompleteAt.After(t)
	})
}

func (b bridge) awaitNoLag(name string) {
	b.t.Helper()
	now := time.Now()
	b.await("to show that "+name+" lacks nothing", func(s connector.Status) bool { return s.Name == name && s.CompleteAt.After(now) })
}

func TestLagOfAHeldRouteOutlastsTakeoversAndRestarts(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, b broker) {
		r := newRig(t, b, iggytest.Options{})
		hook := r.withWebhookRoute(b, "alerts", nil)
		first := r.begin()
		first.awaitRoute("alerts", "to be ready", func(s connector.Status) bool { return s.Ready })

		hook.refusal.Store(http.StatusNotFound)
		r.sim.CreateStream("unheard")
		happened := time.Now()
		first.awaitTrouble(connector.CauseSink, 1)

		second := r.start(testbed.Env{"BRIDGE_INSTANCE": "second"})
		second.awaitLagSince("alerts", connector.Standby, happened)
		_, metrics := second.Get("/metrics")
		testbed.MustHold(t, metrics, `iggybridge_lag_seconds{sink="alerts"`)
		second.awaitLagSince("alerts", connector.Active, happened)
		first.awaitLagSince("alerts", connector.Standby, happened)

		first.stop()
		second.stop()
		third := r.start(nil)
		third.awaitLagSince("alerts", connector.Active, happened)

		standby := r.start(testbed.Env{"BRIDGE_INSTANCE": "second"})
		hook.refusal.Store(0)
		third.awaitNoLag("alerts")
		standby.awaitNoLag("alerts")
	})
}

func TestLagOfAHeldFeedShowsOnAStandbyAndInItsRoutes(t *testing.T) {
	on(t, ownBrokers, func(t *testing.T, b broker) {
		r := newRig(t, b, iggytest.Options{})
		r.withWebhookRoute(b, "alerts", nil)
		feed, _ := b.sinks()
		first := r.begin()
		first.awaitRoute("alerts", "to be ready", func(s connector.Status) bool { return s.Ready })
		first.stop()

		b.limitMessages(50 << 10)
		r.sim.PadStream(r.sim.CreateStream("large"), 100<<10)
		happened := time.Now()
		r.env["BRIDGE_LEASE"] = "10s"
		first = r.start(nil)
		first.awaitTrouble(connector.CauseTooLarge, 2)
		first.awaitLagSince(feed, connector.Active, happened)
		first.awaitLagSince("alerts", connector.Active, happened)

		second := r.start(testbed.Env{"BRIDGE_INSTANCE": "second"})
		second.awaitLagSince(feed, connector.Standby, happened)
		second.awaitLagSince("alerts", connector.Standby, happened)

		b.limitMessages(1 << 20)
		second.awaitNoLag(feed)
		second.awaitNoLag("alerts")
		first.awaitNoLag("alerts")
	})
}

func TestRouteWithoutTheFeedsWriterCountsMissingHeartbeatsAsLag(t *testing.T) {
	t.Parallel()
	b := oneNATS(t)
	r := newRig(t, b, iggytest.Options{})
	r.env["BRIDGE_HEARTBEAT_INTERVAL"] = "200ms"
	writer := r.begin()
	r.withWebhookRoute(b, "alerts", testbed.Env{"FROM": "nats"})
	reader := r.start(testbed.Env{"BRIDGE_SINKS": "stdout", "BRIDGE_INSTANCE": "second", "BRIDGE_STATE_DIR": t.TempDir()})
	reader.awaitNoLag("alerts")

	writer.stop()
	reader.awaitRoute("alerts", "to lag", func(s connector.Status) bool { return time.Since(s.CompleteAt) > 3*time.Second })
	_, status := reader.Get("/status")
	if strings.Contains(status, `"problem"`) {
		t.Errorf("the lag should come from the silence alone: %s", status)
	}
}

func TestLagOfAFeedPassesToTheRouteWhenTheFeedCatchesUp(t *testing.T) {
	t.Parallel()
	b := &natsBroker{t, testbed.NATS(t), 1}
	r := newEmptySite(t, iggytest.Options{}).feeding(b)
	r.env["BRIDGE_HEARTBEAT_INTERVAL"] = "0"
	var asked atomic.Bool
	answer := make(chan struct{})
	slow := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		asked.Store(true)
		select {
		case <-answer:
		case <-t.Context().Done():
		}
	})
	r.withRouteTo(slow, b, "alerts", testbed.Env{"TIMEOUT": "10m"})
	large := r.sim.CreateStream("large")
	first := r.start(nil)
	first.awaitRoute("alerts", "to be ready", routeIsReady)
	first.stop()

	b.limitMessages(50 << 10)
	r.sim.PadStream(large, 100<<10)
	happened := time.Now()
	r.env["BRIDGE_LEASE"] = "1m"
	first = r.start(nil)
	first.awaitRoute("alerts", "to be ready", routeIsReady)
	first.awaitHolding("nats")
	second := r.start(testbed.Env{"BRIDGE_INSTANCE": "second"})
	second.awaitLagSince("alerts", connector.Standby, happened)
	first.awaitTrouble(connector.CauseTooLarge, 3)

	b.limitMessages(1 << 20)
	first.awaitNoLag("nats")
	second.awaitNoLag("nats")
	testbed.Eventually(t, "the route to send the change", asked.Load)
	for _, running := range []bridge{first, second} {
		s := running.awaitRoute("alerts", "to have a lag", func(s connector.Status) bool { return !s.CompleteAt.IsZero() })
		if s.CompleteAt.After(happened) {
			t.Errorf("the %s bridge counts from %s after a change that is missing", s.Role, s.CompleteAt.Sub(happened))
		}
	}

	close(answer)
	first.awaitNoLag("alerts")
	second.awaitNoLag("alerts")
}

func TestLagOfARouteGrowsWhileIggyWasNeverReached(t *testing.T) {
	t.Parallel()
	b := oneNATS(t)
	r := newRig(t, b, iggytest.Options{})
	r.env["BRIDGE_HEARTBEAT_INTERVAL"] = "0"
	r.withWebhookRoute(b, "alerts", nil)
	running := r.begin()
	running.awaitRoute("alerts", "to be ready", routeIsReady)
	running.stop()

	answerAgain := r.intercept(iggytest.Busy)
	running = r.start(nil)
	running.awaitRoute("alerts", "to lag", func(s connector.Status) bool {
		return !s.CompleteAt.IsZero() && time.Since(s.CompleteAt) > 3*time.Second
	})
	answerAgain()
	running.awaitNoLag("alerts")
}
