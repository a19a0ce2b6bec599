package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"iggybridge/connector"
	"iggybridge/internal/test/testbed"
)

// A verdict says how a receiver answers a request. The status zero acknowledges.
type verdict func(body []byte) (status int, answer string)

func always(status int, answer string) verdict {
	return func([]byte) (int, string) { return status, answer }
}

// A receiver keeps the bodies that its verdict, which can be changed, acknowledges.
type receiver struct {
	inbox
	verdict atomic.Pointer[verdict]
}

func (r *receiver) judgeBy(v verdict) { r.verdict.Store(&v) }

func (r *receiver) acceptAll() { r.verdict.Store(nil) }

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return
	}
	if judge := r.verdict.Load(); judge != nil {
		if status, answer := (*judge)(body); status != 0 {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, answer)
			return
		}
	}
	r.add(body)
}

// text is every string of the bodies, one a line.
func (r *receiver) text() string {
	var all strings.Builder
	for _, body := range r.received() {
		decoder := json.NewDecoder(strings.NewReader(string(body)))
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			if text, ok := token.(string); ok {
				fmt.Fprintln(&all, text)
			}
		}
	}
	return all.String()
}

func (r *receiver) await(t *testing.T, texts ...string) {
	t.Helper()
	for _, text := range texts {
		testbed.Eventually(t, "the receiver to get "+text, func() bool { return strings.Contains(r.text(), text) })
	}
}

// hook adds a route to a new receiver.
func (s *scene) hook(name string, settings testbed.Env) *receiver {
	r := new(receiver)
	s.withRouteTo(r, s.broker, name, settings)
	return r
}

// openFor starts the bridge, and waits until these routes will send the next change.
func (s *scene) openFor(routes ...string) {
	s.t.Helper()
	s.running = s.start(nil)
	for _, name := range routes {
		s.running.awaitRoute(name, "to be ready", routeIsReady)
	}
}

// awaitHeld returns the problem of a route once it holds this text.
func (s *scene) awaitHeld(route, text string) string {
	s.t.Helper()
	held := func(status connector.Status) bool { return !status.Ready && strings.Contains(status.Problem, text) }
	return s.running.awaitRoute(route, "to be held by "+text, held).Problem
}

// wantNoSecret looks for the word that these tests put into every secret.
func (b bridge) wantNoSecret() {
	b.t.Helper()
	_, status := b.Get("/status")
	_, metrics := b.Get("/metrics")
	_, ready := b.Get("/readyz")
	for line := range strings.Lines(status + metrics + ready + b.Stderr() + b.Stdout()) {
		if strings.Contains(line, "hunter2") {
			b.t.Errorf("a secret was shown: %s", line)
		}
	}
}
