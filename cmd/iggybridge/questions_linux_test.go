package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

func TestLogTakesOnlyTheMemoryThatItNeeds(t *testing.T) {
	if testing.Short() {
		t.Skip("it reads a long feed")
	}
	t.Parallel()
	feed := env{"BRIDGE_NATS_URL": testbed.NATS(t).URL()}
	sim, settings := testbed.Iggy(t, iggytest.Options{})
	sim.Populate(5000)
	startReady(t, settings.With(feed).With(env{"BRIDGE_SINKS": "nats"}))
	awaitAnswer(t, feed, `user "iggy"`, "show")
	sim.ChurnResources(15_000)
	sim.CreateStream("the last")
	awaitAnswer(t, feed, `stream "the last"`, "show")

	log, peak := testbed.StartBridge(t, feed, "log", "--json"), 0
	testbed.Eventually(t, "log to end", func() bool {
		peak = max(peak, peakMebibytes(log.PID()))
		return log.Exited()
	})
	mustHold(t, log.Finish(0), `"the last"`)
	t.Logf("log took %d MiB", peak)
	if peak > 100 {
		t.Error("that is too much")
	}
}

// peakMebibytes returns zero for a process that has ended.
func peakMebibytes(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	_, _ = fmt.Sscan(rest, &kibibytes)
	return kibibytes >> 10
}
