package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"iggybridge/internal/test/testbed"
)

func TestLogOnASmallStateFitsInASmallPod(t *testing.T) {
	t.Parallel()
	const mostMiB = 96
	s := newCostSite(t)
	s.sim.Populate(5000)
	s.open(nil)
	for range 20 { // to fold them makes far more garbage than may be held
		s.snapshot()
	}
	s.createStream("orders")

	p := testbed.StartBridge(t, s.env, "log")
	peak := 0
	testbed.Eventually(t, "log to end", func() bool {
		peak = max(peak, peakMiB(p.PID()))
		return p.Exited()
	})
	testbed.MustHold(t, p.Finish(0), "orders")
	t.Logf("log took %d MiB", peak)
	if peak > mostMiB {
		t.Errorf("want at most %d MiB", mostMiB)
	}
}

// peakMiB is zero once the process has ended. The figure that the kernel gives then includes the parent's memory.
func peakMiB(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	_, _ = fmt.Sscan(rest, &kib)
	return kib / 1024
}
