package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

func TestFileCheckpointLosesNothingThroughKills(t *testing.T) {
	on(t, fileBrokers, func(t *testing.T, broker broker) {
		r := newRig(t, broker, iggytest.Options{})
		r.useFile()
		t.Logf("%+v", r.killRepeatedly(15, 200))
	})
}

func TestOldNATSIsToldToUseAFile(t *testing.T) {
	t.Parallel()
	newRig(t, oldNATS(t), iggytest.Options{}).start(nil).wantRefusal("BRIDGE_CHECKPOINT=file")
}

// fileRig returns a rig on NATS, and the path of its checkpoint.
func fileRig(t *testing.T) (*rig, string) {
	r := newRig(t, oneNATS(t), iggytest.Options{})
	r.useFile()
	return r, filepath.Join(r.env["BRIDGE_STATE_DIR"], "nats.json")
}

func TestSecondProcessOnTheSameFolderIsRefused(t *testing.T) {
	t.Parallel()
	r, _ := fileRig(t)
	r.begin()
	r.start(nil).wantRefusal("BRIDGE_STATE_DIR")
	r.progress()
	r.verify("initial")
}

func TestDamagedCheckpointFileNeverMeansAFreshStart(t *testing.T) {
	t.Parallel()
	r, path := fileRig(t)
	r.begin().stop()
	intact, err := os.ReadFile(path)
	must(t, err)
	r.sim.Churn(20)

	for _, damaged := range [][]byte{nil, intact[:len(intact)/2], []byte("{}"), []byte(`{"version":999}`)} {
		must(t, os.WriteFile(path, damaged, 0o600))
		r.start(nil).wantRefusal("nats.json")
		if left, err := os.ReadFile(path); err != nil || string(left) != string(damaged) {
			t.Errorf("the file %q became %q (%v)", damaged, left, err)
		}
	}
	must(t, os.WriteFile(path, intact, 0o600))
	r.start(nil)
	r.verify("initial")
}

func TestCheckpointThatCannotBeSavedIsNamedAndRetried(t *testing.T) {
	t.Parallel()
	r, path := fileRig(t)
	r.begin().stop()
	// Unlike a read-only folder, this stops root too.
	must(t, os.Mkdir(path+".next", 0o700))
	r.sim.Churn(20)
	testbed.MustHold(t, r.start(nil).awaitTrouble(connector.CauseSink, 2).Problem, "nats.json", "writable")
	must(t, os.Remove(path+".next"))
	r.verify("initial")
}

func TestReadOnlyCheckpointFolderIsRefused(t *testing.T) {
	t.Parallel()
	if os.Geteuid() <= 0 {
		t.Skip("permissions stop neither root nor Windows")
	}
	r, path := fileRig(t)
	must(t, os.Chmod(filepath.Dir(path), 0o500))
	r.start(nil).wantRefusal("BRIDGE_STATE_DIR", "writable")
}
