package e2e

import (
	"strings"
	"testing"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/promise"
)

// The node that is cut off is the first that the bridge asks. It still answers, and may go on calling itself the leader.
func TestAFeedAndARouteMoveToTheLargerSideOfASplitCluster(t *testing.T) {
	on(t, clusters, func(t *testing.T, b broker) {
		r := newRig(t, b, iggytest.Options{})
		r.env["BRIDGE_LEASE"] = "10s"
		r.begin().stop()

		leader := b.leader()
		for _, variable := range []string{"BRIDGE_NATS_URL", "BRIDGE_KAFKA_BROKERS"} {
			if nodes := strings.Split(r.env[variable], ","); len(nodes) > 1 {
				nodes[0], nodes[leader] = nodes[leader], nodes[0]
				r.env[variable] = strings.Join(nodes, ",")
			}
		}
		hook := r.withWebhookRoute(b, "hook", fromCurrent)
		running := r.start(nil)
		running.AwaitReady() // the route can catch up before the feed's writer has connected
		r.awaitPromise(promise.Route{Repeats: true}, hook.received)

		heal := b.Split(leader)
		r.sim.Churn(20)
		feed := running.await("to deliver during the split", func(s connector.Status) bool { return !s.Route && s.Op == r.sim.HeadOp() })
		if feed.Errors[connector.CauseSink] == 0 {
			t.Error("the split went unnoticed, so it cannot have cut the leader off")
		}
		r.awaitPromise(promise.Route{Repeats: true}, hook.received)
		heal()
		r.verify("initial")
	})
}
