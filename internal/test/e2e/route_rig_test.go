package e2e

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/connector"
	"iggybridge/internal/test/promise"
	"iggybridge/internal/test/testbed"
)

// withRoute adds a route, whose settings are given without their prefix.
func (s *site) withRoute(b broker, name string, settings testbed.Env) {
	env := testbed.Env{"BRIDGE_ROUTES": strings.TrimPrefix(s.env["BRIDGE_ROUTES"]+","+name, ",")}
	if k, ok := b.(*kafkaBroker); ok {
		settings = settings.With(testbed.Env{"KAFKA_TOPIC": k.ofRoute(name).topic})
	}
	for variable, value := range settings {
		env["BRIDGE_ROUTE_"+strings.ToUpper(name)+"_"+variable] = value
	}
	s.env = s.env.With(env)
}

// ofRoute returns the broker with a route's topic in place of the feed's.
func (k *kafkaBroker) ofRoute(name string) *kafkaBroker {
	return &kafkaBroker{k.t, k.KafkaServer, k.topic + ".route." + name}
}

// withBrokerRoute adds a route to the feed's own broker, and returns what a consumer of it has read.
func (s *site) withBrokerRoute(b broker, name string, settings testbed.Env) func() [][]byte {
	to, _ := b.sinks()
	s.withRoute(b, name, settings.With(testbed.Env{"TO": to}))
	if k, ok := b.(*kafkaBroker); ok {
		return k.ofRoute(name).readEvents().Values
	}
	return b.(*natsBroker).Read("IGGY_ROUTE_"+strings.ToUpper(name), "iggy.route."+name+".>").Values
}

// An inbox holds the events that a webhook has stored.
type inbox struct {
	mu     sync.Mutex
	events [][]byte
}

func (in *inbox) add(event []byte) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.events = append(in.events, event)
}

func (in *inbox) received() [][]byte {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clip(in.events)
}

// A webhook keeps the requests that it acknowledges.
type webhook struct {
	inbox
	// refusal, unless it is zero, is the status with which it answers.
	refusal atomic.Int64
}

func (h *webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if status := h.refusal.Load(); status != 0 {
		w.WriteHeader(int(status))
		return
	}
	if err == nil {
		h.add(body)
	}
}

func (s *site) withWebhookRoute(b broker, name string, settings testbed.Env) *webhook {
	hook := new(webhook)
	s.withRouteTo(hook, b, name, settings)
	return hook
}

// withRouteTo adds a route that posts to a receiver, at a path that no output may show.
func (s *site) withRouteTo(receiver http.Handler, b broker, name string, settings testbed.Env) {
	server := httptest.NewServer(receiver)
	s.t.Cleanup(server.Close)
	s.withRoute(b, name, settings.With(testbed.Env{"TO": server.URL + "/services/hunter2"}))
}

// awaitPromise waits until a route has caught up with a simulator at rest, and fails as soon as it has broken its promise.
// It returns the number of events that it judged.
func (s *site) awaitPromise(route promise.Route, events func() [][]byte) int {
	s.t.Helper()
	var err error
	defer func() {
		if s.t.Failed() {
			s.t.Log("the route was last judged thus:", err)
		}
	}()
	polled, judged := -1, -1
	testbed.Eventually(s.t, "a route to catch up", func() bool {
		sent := events()
		resting := len(sent) == polled
		polled = len(sent)
		if !resting || polled == judged {
			return false // judging is too slow for every poll
		}
		judged = polled
		if err = route.Check(sent, s.sim); !errors.Is(err, promise.ErrBehind) {
			must(s.t, err)
		}
		return err == nil
	})
	return judged
}

// awaitRoute returns the status of a route once it meets cond.
func (b bridge) awaitRoute(name, what string, cond func(connector.Status) bool) connector.Status {
	b.t.Helper()
	return b.await("'s route "+name+" "+what, func(s connector.Status) bool { return s.Name == name && cond(s) })
}

// routeGaps lists the reason of each gap, with a "!" if it calls for a resync.
func routeGaps(t *testing.T, events [][]byte) (reasons []string) {
	for _, gap := range readTales(t, events).ofType("gap") {
		reason := gap.Data.Reason
		if gap.Data.Resync {
			reason += "!"
		}
		reasons = append(reasons, reason)
	}
	return slices.Compact(reasons) // a webhook may be sent one twice
}

func wantRouteGaps(t *testing.T, events func() [][]byte, want ...string) {
	t.Helper()
	if got := routeGaps(t, events()); !slices.Equal(got, want) {
		t.Errorf("the gaps are %q, want %q", got, want)
	}
}

func keepForEver(c *jetstream.StreamConfig) { c.MaxAge = 0 }

// createWorkQueue makes a stream that no sink or route can use.
func (n *natsBroker) createWorkQueue(name string) {
	_, err := n.JetStream().CreateStream(n.t.Context(), jetstream.StreamConfig{Name: name, Retention: jetstream.WorkQueuePolicy})
	must(n.t, err)
}
