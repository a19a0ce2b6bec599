package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

// A pickyWebhook answers 400 to the events that hold any of some words.
type pickyWebhook struct {
	inbox
	words   []string
	refused atomic.Pointer[[]byte]
}

func (h *pickyWebhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if slices.ContainsFunc(h.words, func(word string) bool { return bytes.Contains(body, []byte(word)) }) {
		h.refused.Store(&body)
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	if err == nil {
		h.add(body)
	}
}

// A routed is what these tests need of a route's event.
type routed struct {
	ID, Type, Seq string
	Data          struct {
		Reason    string
		SkippedID string `json:"skipped_id"`
		Lost      []string
		Resync    bool
		Names     struct{ Stream string }
	}
}

func decodeRouted(t *testing.T, body []byte) (e routed) {
	must(t, json.Unmarshal(body, &e))
	return e
}

// awaitStream returns the events, which must be numbered without a hole, once the last is about this stream.
func awaitStream(t *testing.T, name string, received func() [][]byte) (events []routed) {
	t.Helper()
	testbed.Eventually(t, "the route to get to "+name, func() bool {
		events = nil
		for _, body := range received() {
			events = append(events, decodeRouted(t, body))
		}
		return len(events) > 0 && events[len(events)-1].Data.Names.Stream == name
	})
	for i, e := range events {
		if e.Seq != strconv.Itoa(i+1) {
			t.Fatalf("event %d has the seq %s: %+v", i+1, e.Seq, events)
		}
	}
	return events
}

// skip runs the command against the bridge, demands an exit code, and returns the output.
func (b bridge) skip(route string, wantCode int) string {
	b.t.Helper()
	command := testbed.StartBridge(b.t, testbed.Env{"BRIDGE_HTTP_ADDR": b.Addr(), "BRIDGE_ADMIN_TOKEN": adminToken}, "skip", route)
	code := command.Wait()
	output := command.Stdout() + command.Stderr()
	if code != wantCode {
		b.t.Fatalf("skip exited with %d, want %d: %s", code, wantCode, output)
	}
	return output
}

func (b bridge) awaitHeldAt(text string) {
	b.t.Helper()
	b.awaitRoute("alerts", "to be held at "+text, func(s connector.Status) bool { return strings.Contains(s.Problem, text) })
}

func startPicky(t *testing.T, words ...string) (*rig, bridge, *pickyWebhook) {
	b := oneNATS(t)
	r := newEmptySite(t, iggytest.Options{}).feeding(b)
	r.env["BRIDGE_LEASE"] = "1m" // so that the held route keeps it
	hook := &pickyWebhook{words: words}
	r.withRouteTo(hook, b, "alerts", nil)
	running := r.start(nil)
	running.awaitRoute("alerts", "to be ready", func(s connector.Status) bool { return s.Ready })
	return r, running, hook
}

func TestSkipPassesOneEventAndSendsAGapInItsPlace(t *testing.T) {
	t.Parallel()
	r, running, hook := startPicky(t, "poison")
	testbed.MustHold(t, running.skip("alerts", 1), "not held")
	testbed.MustHold(t, running.skip("alarms", 1), "no route", "[alerts]")

	for _, name := range []string{"before", "poison", "after"} {
		r.sim.CreateStream(name)
	}
	running.awaitTrouble(connector.CauseSink, 3)
	refused := decodeRouted(t, *hook.refused.Load())
	if strings.Contains(running.Stderr(), "recovered") {
		t.Errorf("one lasting problem was logged as recovered:\n%s", running.Stderr())
	}

	if code, _ := running.Post("/skip?route=alerts", "not-the-admin-token"); code != http.StatusUnauthorized {
		t.Errorf("a wrong token got %d", code)
	}
	standby := r.start(testbed.Env{"BRIDGE_INSTANCE": "second"})
	standby.awaitRoute("alerts", "to stand by", func(s connector.Status) bool { return s.Role == connector.Standby })
	if code, body := standby.Post("/skip?route=alerts", adminToken); code != http.StatusConflict || !strings.Contains(body, "first") {
		t.Errorf("a standby answered %d %s", code, body)
	}

	testbed.MustHold(t, running.skip("alerts", 0), refused.ID)
	events := awaitStream(t, "after", hook.received)
	if len(events) != 3 {
		t.Fatalf("want a change, a gap and a change: %+v", events)
	}
	gap := events[1].Data
	if gap.Reason != "skipped" || gap.SkippedID != refused.ID || gap.Resync || !slices.Equal(gap.Lost, []string{"streams"}) {
		t.Errorf("the gap for %s is %+v", refused.ID, gap)
	}
	running.awaitRoute("alerts", "to be ready again", func(s connector.Status) bool { return s.Ready && s.Seq == 3 })
	testbed.MustHold(t, running.skip("alerts", 1), "not held")

	running.stop()
	r.sim.CreateStream("later")
	if events := awaitStream(t, "later", hook.received); len(events) != 4 {
		t.Errorf("a takeover did not go on after the skip: %+v", events)
	}
}

func TestSkipOfANoticeSendsNothingAndLeavesNoHole(t *testing.T) {
	t.Parallel()
	r, running, hook := startPicky(t, "poison", "iggy.entity.gap")
	for _, name := range []string{"poison", "after"} {
		r.sim.CreateStream(name)
	}
	running.awaitHeldAt("streams.created")
	running.skip("alerts", 0)
	running.awaitHeldAt("iggy.entity.gap")
	running.skip("alerts", 0)
	if events := awaitStream(t, "after", hook.received); len(events) != 1 {
		t.Errorf("want only the next change: %+v", events)
	}
}

func TestSkipPassesAnEventThatIsTooLargeForABroker(t *testing.T) {
	t.Parallel()
	b := &natsBroker{t, testbed.NATS(t), 1}
	r := newEmptySite(t, iggytest.Options{}).feeding(b)
	r.env["BRIDGE_LEASE"] = "1m"
	received := r.withBrokerRoute(b, "alerts", testbed.Env{"START": "latest"})
	running := r.start(nil)
	running.awaitRoute("alerts", "to be ready", func(s connector.Status) bool { return s.Ready })
	running.stop()

	stream, err := b.JetStream().Stream(t.Context(), "IGGY_ROUTE_ALERTS")
	must(t, err)
	limited := stream.CachedInfo().Config
	limited.MaxMsgSize = 50 << 10
	_, err = b.JetStream().UpdateStream(t.Context(), limited)
	must(t, err)
	r.sim.PadStream(r.sim.CreateStream("large"), 100<<10)
	r.sim.CreateStream("after")

	running = r.start(nil)
	running.awaitHeldAt("too large")
	running.skip("alerts", 0)
	events := awaitStream(t, "after", received)
	if len(events) != 3 || events[1].Data.Reason != "skipped" {
		t.Errorf("want a change, a gap and a change: %+v", events)
	}
}

func TestOfSeveralSkipsAtOnceOneSaysThatItPassedTheEvent(t *testing.T) {
	t.Parallel()
	r, running, _ := startPicky(t, "poison")
	r.sim.CreateStream("poison")
	running.awaitHeldAt("streams.created")

	var accepted atomic.Bool
	var operators sync.WaitGroup
	for range 2 {
		operators.Go(func() {
			for range 20 {
				if code, _ := running.Post("/skip?route=alerts", adminToken); code == http.StatusAccepted {
					accepted.Store(true)
				}
			}
		})
	}
	operators.Wait()
	if !accepted.Load() {
		t.Error("the event was skipped, and every answer denies it")
	}
}
