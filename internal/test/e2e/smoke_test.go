package e2e

import (
	"testing"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/promise"
)

// This is all that runs under -short.
func TestSmokeAFeedItsStateAndARouteOutliveAKill(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, b broker) {
		r := newRig(t, b, iggytest.Options{})
		events, keys := b.sinks()
		r.env["BRIDGE_SINKS"] = events + "," + keys
		route := r.withBrokerRoute(b, "all", nil)

		running := r.begin()
		r.awaitPromise(promise.Route{}, route)
		running.Kill()
		r.sim.Churn(20)
		r.sim.CreateStream("last") // so that every consumer has something to wait for
		r.start(nil)

		r.verify("initial")
		state{b.readState()}.verify(t, r.sim)
		r.awaitPromise(promise.Route{}, route)
	})
}
