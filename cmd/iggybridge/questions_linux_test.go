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

	follower := testbed.StartBridge(t, feed, "log", "--follow")
	testbed.Eventually(t, "the last change", func() bool { return strings.Contains(follower.Stdout(), `"the last"`) })
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", follower.PID()))
	if err != nil {
		t.Fatal(err)
	}
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	if _, err := fmt.Sscan(peak, &kibibytes); err != nil || kibibytes > 100<<10 {
		t.Errorf("log took %d MiB (%v)", kibibytes>>10, err)
	}
}
