//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"sync"
	"testing"

	"iggybridge/internal/test/testbed"
)

// A summaryHook is a webhook that keeps the summary of each event.
type summaryHook struct{ summaries sync.Map }

func (h *summaryHook) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	var e struct{ Data struct{ Summary string } }
	if json.NewDecoder(r.Body).Decode(&e) == nil {
		h.summaries.Store(e.Data.Summary, true)
	}
}

func (h *summaryHook) await(t *testing.T, summary string) {
	t.Helper()
	testbed.Eventually(t, "the webhook to be told that "+summary, func() bool {
		_, told := h.summaries.Load(summary)
		return told
	})
}

func TestRunbookMovesTheFeedWithNoAlertMissing(t *testing.T) {
	p := follow(t, "Move the feed to another broker")
	hook := new(summaryHook)
	receiver := httptest.NewServer(hook)
	t.Cleanup(receiver.Close)
	p.settings = p.settings.With(env{"BRIDGE_ROUTES": "alerts", "BRIDGE_ROUTE_ALERTS_TO": receiver.URL})
	changes := 0
	change := func() {
		p.sim.CreateStream(fmt.Sprint("moving-", changes))
		changes++
	}
	restart := func(bridge *testbed.Process, settings env) *testbed.Process {
		change()
		stop(bridge)
		change()
		p.settings = p.settings.With(settings)
		return startReady(t, p.settings)
	}
	bridge := startReady(t, p.settings)

	topic := testbed.Name(t)
	bridge = restart(bridge, env{
		"BRIDGE_SINKS":                    "nats,kafka",
		"BRIDGE_KAFKA_BROKERS":            testbed.Kafka(t).Brokers()[0],
		"BRIDGE_KAFKA_TOPIC":              topic,
		"BRIDGE_ROUTE_ALERTS_KAFKA_TOPIC": topic + ".alerts",
	})
	p.step(0, "equal to the server")
	caughtUp := regexp.MustCompile(fmt.Sprintf(`(?m)^alerts .* %d `, p.sim.HeadOp()))
	testbed.Eventually(t, "the route to reach the new feed's op", func() bool {
		status := p.try()
		status.Wait()
		return caughtUp.MatchString(status.Stdout())
	})
	p.step(0, "kafka")

	bridge = restart(bridge, env{"BRIDGE_SINKS": "kafka"})
	p.step(0, "alerts")
	restart(bridge, env{"BRIDGE_NATS_URL": ""})
	for i := range changes {
		hook.await(t, fmt.Sprintf(`"iggy" created stream "moving-%d"`, i))
	}
	hook.await(t, "changes may be missing, because the feed no longer holds this route's place")
}
