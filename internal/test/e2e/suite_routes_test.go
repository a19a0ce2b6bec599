package e2e

import (
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"

	"iggybridge/internal/test/promise"
	"iggybridge/internal/test/testbed"
)

// A suiteRoute is a route that every bridge of the suite runs, and what its consumer saw.
type suiteRoute struct {
	name     string
	promised promise.Route
	events   func() [][]byte
}

// addRoutes adds a route from each broker to the other, and a webhook. The faults of both brokers strike each.
func (s *suite) addRoutes(kafka *kafkaBroker, nats *natsBroker) {
	whole := s.withBrokerRoute(kafka, "whole", testbed.Env{"FROM": "nats"})

	scope := []string{"*s", "stream-*1"} // a few of the names that the load gives, so that renames cross its edge
	scoped := s.withBrokerRoute(nats, "scoped", testbed.Env{"FROM": "kafka", "STREAMS": strings.Join(scope, ",")})

	hook := &flakyWebhook{rng: rand.New(rand.NewPCG(s.rng.Uint64(), 0))}
	s.withRouteTo(hook, nats, "hook", testbed.Env{"FROM": "nats", "START": "current", "FORMAT": "batch", "TIMEOUT": "1s"})

	s.routes = []suiteRoute{
		{"whole", promise.Route{}, whole},
		{"scoped", promise.Route{Streams: scope}, scoped},
		{"hook", promise.Route{Repeats: true}, hook.received},
	}
}

// A flakyWebhook fails one request in ten: half of them before it has stored the events, and half after.
type flakyWebhook struct {
	inbox

	serving sync.Mutex // guards rng, and keeps a batch together
	rng     *rand.Rand
}

func (h *flakyWebhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var batch []json.RawMessage
	err := json.NewDecoder(r.Body).Decode(&batch)
	h.serving.Lock()
	defer h.serving.Unlock()
	luck := h.rng.IntN(20)
	if err != nil || luck == 0 {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	for _, event := range batch {
		h.add(event)
	}
	if luck == 1 {
		panic(http.ErrAbortHandler)
	}
}
