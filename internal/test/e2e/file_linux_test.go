package e2e

import (
	"testing"

	"golang.org/x/sys/unix"

	"iggybridge/connector"
	"iggybridge/internal/test/testbed"
)

func TestFullDiskLeavesTheLastCheckpointWhole(t *testing.T) {
	t.Parallel()
	r, _ := fileRig(t)
	b := r.begin()
	// A limit on the size of files cuts a write short as a full disk does.
	must(t, unix.Prlimit(b.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 20, Max: 20}, nil))
	r.sim.Churn(20)
	testbed.MustHold(t, b.awaitTrouble(connector.CauseSink, 2).Problem, "nats.json", "space")
	b.Kill()
	r.start(nil)
	r.progress()
	r.verify("initial")
}
