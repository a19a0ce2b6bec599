package e2e

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"testing"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/promise"
	"iggybridge/internal/test/testbed"
)

var fromCurrent = testbed.Env{"START": "current"}

func routeIsReady(s connector.Status) bool { return s.Ready && s.Role == connector.Active }

func TestRoutesKeepThePromiseThroughKillsAndAFailover(t *testing.T) {
	inBothModes(t, func(t *testing.T, b broker, r *rig) {
		all := r.withBrokerRoute(b, "all", nil)
		team := r.withBrokerRoute(b, "team", testbed.Env{"STREAMS": "*a*, *e*"})
		hook := r.withWebhookRoute(b, "hook", fromCurrent)
		for _, instance := range []string{"first", "first", "second"} {
			if r.opts.AtLeastOnce && instance == "second" {
				break // a file has no standby
			}
			running := r.start(testbed.Env{"BRIDGE_INSTANCE": instance})
			running.awaitRoute("hook", "to be ready", routeIsReady)
			running.awaitRoute("all", "to be ready", routeIsReady)
			running.requestRebuild()
			before, posted := len(all()), len(hook.received())
			r.sim.Churn(100)
			testbed.Eventually(t, "the routes to move on", func() bool { return len(all()) > before && len(hook.received()) > posted+10 })
			running.Kill()
		}
		r.start(nil)
		r.awaitPromise(promise.Route{Repeats: r.opts.AtLeastOnce}, all)
		r.awaitPromise(promise.Route{Repeats: r.opts.AtLeastOnce, Streams: []string{"*a*", "*e*"}}, team)
		r.awaitPromise(promise.Route{Repeats: true}, hook.received)
		wantRouteGaps(t, all)
	})
}

func TestARouteOutlastsIggysRingsButNotTheFeedsRetention(t *testing.T) {
	on(t, ownBrokers, func(t *testing.T, b broker) {
		r := newRig(t, b, iggytest.Options{})
		events := r.withBrokerRoute(b, "audit", nil)
		running := r.start(nil)
		r.awaitPromise(promise.Route{}, events)
		running.stop()
		withoutRoute := func(first func()) {
			running = r.start(testbed.Env{"BRIDGE_ROUTES": ""})
			running.awaitActive()
			first()
			r.sim.Churn(50)
			r.sim.ChurnActivity(1)
			r.sim.ChurnResources(1)
			r.awaitCommitted(running)
			running.stop()
			r.evict(1, 1)
			running = r.start(nil)
			r.awaitPromise(promise.Route{}, events)
		}
		withoutRoute(func() {})
		wantRouteGaps(t, events)
		running.stop()

		b.ageOut() // no snapshot is left, so the route has the bridge take one
		withoutRoute(func() {
			if n, ok := b.(*natsBroker); ok {
				n.update(keepForEver)
			}
		})
		wantRouteGaps(t, events, "feed_expired!")
	})
}

func TestARouteMendsWhatTheFeedLost(t *testing.T) {
	on(t, ownBrokers, func(t *testing.T, b broker) {
		r := newRig(t, b, iggytest.Options{})
		events := r.withBrokerRoute(b, "audit", nil)
		running := r.start(nil)
		r.awaitPromise(promise.Route{}, events)
		running.stop()
		r.expireAll()
		r.start(nil)
		r.awaitPromise(promise.Route{}, events)
		wantRouteGaps(t, events, "expired")

		b.deleteEvents()
		r.sim.Churn(20)
		testbed.Eventually(t, "another gap", func() bool { return len(routeGaps(t, events())) > 1 })
		r.awaitPromise(promise.Route{}, events)
	})
}

func TestARouteThatIsHeldOrStoppedHoldsNothingElseBack(t *testing.T) {
	t.Parallel()
	b := oneNATS(t)
	r := newRig(t, b, iggytest.Options{})
	held, gone := r.withWebhookRoute(b, "held", fromCurrent), r.withWebhookRoute(b, "gone", fromCurrent)
	r.withRoute(b, "unfit", testbed.Env{"TO": "nats", "NATS_STREAM": "WORK"})
	b.(*natsBroker).createWorkQueue("WORK")
	r.withRoute(b, "printed", testbed.Env{"TO": "stdout"})
	held.refusal.Store(http.StatusTeapot)
	gone.refusal.Store(http.StatusGone)
	running := r.start(testbed.Env{"BRIDGE_START": "latest"})

	problem := running.awaitRoute("held", "to be held", func(s connector.Status) bool { return !s.Ready && s.Errors[connector.CauseSink] > 0 }).Problem
	testbed.MustHold(t, problem, "418", "iggy.entity.streams.created")
	for _, name := range []string{"gone", "unfit"} {
		running.awaitRoute(name, "to stop", func(s connector.Status) bool { return s.Role == connector.Stopped })
	}
	r.sim.Churn(20)
	r.awaitPromise(promise.Route{}, func() [][]byte {
		lines := bytes.Split([]byte(running.Stdout()), []byte("\n"))
		return lines[:len(lines)-1]
	})
	held.refusal.Store(0)
	r.awaitPromise(promise.Route{}, held.received)

	_, status := running.Get("/status")
	_, metrics := running.Get("/metrics")
	testbed.MustHold(t, metrics, `iggybridge_ready{sink="gone",source="/iggy"} 0`, `iggybridge_events_total{kind="gap",sink="held",source="/iggy"} 0`,
		`iggybridge_errors_total{cause="where",sink="held",source="/iggy"} 0`, `iggybridge_lag_seconds{sink="printed"`)
	if strings.Contains(status+metrics+running.Stderr(), "hunter2") {
		t.Error("a webhook's path was shown")
	}
}

func TestTheCommandsKnowRoutes(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, b broker) {
		r := newRig(t, b, iggytest.Options{})
		team := r.withBrokerRoute(b, "team_a", testbed.Env{"STREAMS": "team-a*"})
		hook := r.withWebhookRoute(b, "hook", nil)
		command := func(code int, changes testbed.Env, args ...string) string {
			t.Helper()
			p := testbed.StartBridge(t, r.env.With(changes), args...)
			if got := p.Wait(); got != code {
				t.Fatalf("%s exited with %d, want %d:\n%s%s", args, got, code, p.Stdout(), p.Stderr())
			}
			return p.Stdout()
		}
		testbed.MustHold(t, command(0, nil, "check"), "team_a: read the feed", "hook: connect to 127.0.0.1", "hook: checkpoint")

		running := r.start(nil)
		running.awaitRoute("hook", "to be ready", routeIsReady)
		running.awaitRoute("team_a", "to be ready", routeIsReady)
		stream := r.sim.CreateStream("team-a\n")
		r.awaitPromise(promise.Route{Streams: []string{"team-a*"}}, team)
		testbed.MustHold(t, command(0, nil, "verify", "team_a"), "equal to the server", "1 entities")
		tail := testbed.StartBridge(t, r.env, "tail", "team_a")
		testbed.Eventually(t, "tail to print a summary", func() bool { return strings.Contains(tail.Stdout(), `Z "iggy" created stream "team-a\n"`+"\n") })
		testbed.Eventually(t, "the webhook to get the change", func() bool { return len(hook.received()) == 1 })
		running.stop()
		testbed.MustHold(t, command(0, nil, "checkpoint", "team_a"), "position  op ", "streams   team-a*", "after the snapshot at offset")

		r.sim.CreateTopic(stream, "unseen", 1)
		command(0, nil, "checkpoint", "reset", "team_a", "--yes")
		command(0, nil, "checkpoint", "reset", "hook", "--yes")
		r.start(nil)
		r.awaitPromise(promise.Route{Streams: []string{"team-a*"}}, team)
		wantRouteGaps(t, team, "checkpoint_reset!")
		testbed.Eventually(t, "the webhook to be told", func() bool { return slices.Contains(routeGaps(t, hook.received()), "checkpoint_reset!") })
	})
}
