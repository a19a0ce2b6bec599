package e2e

import (
	"slices"
	"testing"

	"iggybridge/connector"
	"iggybridge/internal/test/testbed"
)

func TestASignedEventJustOverTheLimitIsHeldAndOneJustUnderItIsSent(t *testing.T) {
	inBothModes(t, func(t *testing.T, b broker, r *rig) {
		r.sign()
		running := r.begin()
		stream := r.sim.CreateStream("large")
		r.sim.PadStream(stream, small)
		r.verify("initial")
		running.stop()
		largest := slices.MaxFunc(r.feed.Values(), func(a, b []byte) int { return len(a) - len(b) })

		b.limitMessages(len(largest)) // which leaves no room for headers
		r.sim.PadStream(stream, small)
		running = r.start(nil)
		testbed.MustHold(t, running.awaitTrouble(connector.CauseTooLarge, 1).Problem, "stream_updated", "raise")
		b.limitMessages(len(largest) + 512)
		r.verify("initial")
		wantSigned(t, r.feed.Values(), ourKey)
	})
}
