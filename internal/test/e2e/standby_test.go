package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

// forever is a lease that outlasts any test, so that a takeover cannot be its expiry.
const forever = "1h"

// standby starts a second bridge, which nobody could depose by waiting.
func (r *rig) standby() bridge {
	r.t.Helper()
	b := r.start(testbed.Env{"BRIDGE_INSTANCE": "second", "BRIDGE_LEASE": forever})
	b.await("to find a holder", func(s connector.Status) bool { return s.Holder != "" })
	return b
}

func TestStandbyTakesOverWithNoGapOrRepeat(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		lease string
		leave func(bridge)
	}{
		"after a kill":       {"2s", bridge.Kill},
		"after a pause":      {"2s", bridge.Pause},
		"after a clean stop": {forever, bridge.stop},
	} {
		t.Run(name, func(t *testing.T) {
			on(t, bothBrokers, func(t *testing.T, broker broker) {
				r := newRig(t, broker, iggytest.Options{})
				r.env["BRIDGE_LEASE"] = c.lease
				first, stopLoad := r.begin(), r.load()
				second := r.standby()
				testbed.Eventually(t, "the standby to be ready", second.Ready)

				left := time.Now()
				c.leave(first)
				second.awaitActive()
				r.progress()
				t.Logf("with a lease of %s, the feed went on after %s", c.lease, time.Since(left).Round(time.Millisecond))
				stopLoad()
				r.verify("initial")
			})
		})
	}
}

func TestRestartedInstanceDoesNotWaitForItsOwnLease(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, broker broker) {
		r := newRig(t, broker, iggytest.Options{})
		r.env["BRIDGE_LEASE"] = forever
		first := r.begin()
		second := r.standby()
		first.Kill()
		r.sim.Churn(20)
		restarted := r.start(nil).awaitActive()
		r.verify("initial")

		second.await("to see the new holder", func(s connector.Status) bool { return s.Holder == restarted.Holder })
		code, answer := second.Post("/rebuild", adminToken)
		if code != http.StatusConflict {
			t.Errorf("a standby answered a rebuild request with %d", code)
		}
		testbed.MustHold(t, answer, restarted.Holder)
	})
}

func TestDeposedBridgeIsRefusedAndNeverFencesItsSuccessor(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, broker broker) {
		r, keys := newRig(t, broker, iggytest.Options{}), state{broker.readState()}
		events, stateSink := broker.sinks()
		r.env["BRIDGE_SINKS"], r.env["BRIDGE_LEASE"] = events+","+stateSink, "2s"
		first, stopLoad := r.begin(), r.load()
		first.awaitHolding(stateSink)
		r.progress()
		first.Pause()
		second := r.standby()
		holders := map[string]string{}
		for _, sink := range []string{events, stateSink} {
			holders[sink] = second.await("to take over "+sink, func(s connector.Status) bool { return s.Name == sink && s.Commits > 0 }).Holder
		}

		first.Resume()
		for sink, holder := range holders {
			woken := first.await("to stand by for "+sink, func(s connector.Status) bool {
				return s.Name == sink && s.Role == connector.Standby && s.Holder == holder
			})
			if woken.Errors[connector.CauseFenced] == 0 {
				t.Errorf("%s never refused the woken bridge", sink)
			}
		}
		// A fenced bridge keeps out for one lease, so only what it does after that shows anything.
		for watched := time.Now(); time.Since(watched) < 3*time.Second; {
			r.progress()
		}
		stopLoad()
		r.verify("initial")
		keys.verify(t, r.sim)
		for _, s := range second.sinks() {
			if s.Role != connector.Active || s.Errors[connector.CauseFenced]+s.Errors[connector.CauseSink] > 0 {
				t.Errorf("the successor was disturbed: %+v", s)
			}
		}
	})
}

func TestHolderWithoutIggyLetsGo(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, broker broker) {
		r := newRig(t, broker, iggytest.Options{Nodes: 2})
		r.env["BRIDGE_IGGY_URL"] = r.sim.Node(0).URL()
		first := r.begin()
		r.env["BRIDGE_IGGY_URL"] = r.sim.Node(1).URL()
		second := r.standby()

		r.sim.Node(0).SetDown(true)
		r.sim.Churn(50)
		holder := second.awaitActive().Holder
		r.verify("initial")
		first.await("to stand by, not ready", func(s connector.Status) bool { return s.Holder == holder && !s.Ready })
	})
}

func TestBridgeOfAnotherClusterNeverTakesOver(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, broker broker) {
		r := newRig(t, broker, iggytest.Options{})
		r.env["BRIDGE_LEASE"] = "10s" // so that a starved holder does not pass for a dead one
		production := r.begin()
		stopLoad := r.load() // an idle holder shows that it lives only every few seconds
		elsewhere := testbed.Env{"BRIDGE_IGGY_URL": newSite(t, iggytest.Options{Seed: 1}).sim.URLs()[0], "BRIDGE_INSTANCE": "staging"}
		staging := r.start(elsewhere)
		status := staging.await("to be ready, or to object", func(s connector.Status) bool {
			return s.Ready || strings.Contains(s.Problem, "another Iggy cluster")
		})
		stopLoad()
		testbed.MustHold(t, status.Problem, "another Iggy cluster", "BRIDGE_CLUSTER")
		if check := testbed.StartBridge(t, r.env.With(elsewhere), "check"); check.Wait() == 0 {
			t.Errorf("check passed:\n%s", check.Stdout())
		}

		production.stop()
		r.sim.Churn(20)
		// Nothing marks the moment at which it would have taken over, so it is watched for ten of its looks.
		for watched := time.Now(); time.Since(watched) < 2*time.Second; time.Sleep(50 * time.Millisecond) {
			if s := staging.firstSink(); s.Role == connector.Active || s.Ready {
				t.Fatalf("the other cluster's bridge reports %+v", s)
			}
		}
		r.start(nil)
		r.verify("initial")
	})
}
