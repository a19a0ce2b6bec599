//go:build linux

package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

const mebibyte = 1 << 20

// A process is a running contender, by its id.
type process int

// launch starts the bridge or Bento. With no settings the bridge has its defaults.
func (r rig) launch(t *testing.T, contender, iggyURL, destination string, settings testbed.Env) process {
	env := r.env(destination).With(settings).With(testbed.Env{"BRIDGE_IGGY_URL": iggyURL, "BRIDGE_IGGY_TOKEN": iggytest.Token})
	if r.keyFile != "" {
		env["BRIDGE_SIGNING_KEY_FILE"] = r.keyFile
	}
	if contender == bridge {
		return process(testbed.StartBridge(t, env).PID())
	}
	return r.launchBento(t, "pipeline.yaml", env)
}

func (r rig) launchBento(t *testing.T, pipeline string, env testbed.Env, resources ...string) process {
	folder, err := filepath.Abs("bento")
	must(t, "find Bento's configuration", err)
	cmd := exec.Command(r.bentoBinary, "-c", filepath.Join(folder, pipeline))
	for _, file := range append(resources, r.name+".yaml") {
		cmd.Args = append(cmd.Args, "-r", filepath.Join(folder, file))
	}
	// Bento's mapping makes much garbage, so it is allowed memory in exchange for speed.
	cmd.Dir, cmd.Env = t.TempDir(), append(cmd.Environ(), "GOGC=400")
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	start(t, cmd)
	return process(cmd.Process.Pid)
}

func build(t *testing.T, folder, pkg string) (binary string) {
	binary = filepath.Join(t.TempDir(), "program")
	if out, err := exec.Command("go", "build", "-C", folder, "-buildvcs=false", "-o", binary, pkg).CombinedOutput(); err != nil {
		t.Fatalf("build %s in %s: %v\n%s", pkg, folder, err, out)
	}
	return binary
}

// start runs cmd until kill is called or the test ends.
func start(t *testing.T, cmd *exec.Cmd) (kill func()) {
	var log bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &log, &log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(t, "start "+cmd.String(), cmd.Start())
	kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill() // it may have exited already
		_ = cmd.Wait()
	})
	t.Cleanup(func() {
		kill()
		if t.Failed() {
			t.Logf("end of the log of %s:\n%s", cmd, log.Bytes()[max(0, log.Len()-1000):])
		}
	})
	return kill
}

// resident returns the memory in use now, in MiB.
func (p process) resident(t *testing.T) float64 { return p.memory(t, "VmRSS") }

// peak returns the most resident memory since the start, in MiB.
func (p process) peak(t *testing.T) float64 { return p.memory(t, "VmHWM") }

func (p process) memory(t *testing.T, field string) float64 {
	kib, err := strconv.ParseFloat(strings.TrimSuffix(procField(t, fmt.Sprint(p, "/status"), field), " kB"), 64)
	must(t, "read "+field+" of a process that should be running", err)
	return kib / 1024
}

// cpu reads the process's own clock, because the 10 ms ticks in /proc are too coarse for an idle one.
func (p process) cpu(t *testing.T) time.Duration {
	var used unix.Timespec
	must(t, "read the CPU clock", unix.ClockGettime(^int32(p)<<3|2, &used)) // the id that clock_getcpuclockid gives
	return time.Duration(used.Nano())
}

func procField(t *testing.T, file, field string) string {
	text, err := os.ReadFile("/proc/" + file)
	must(t, "read "+field, err)
	for line := range strings.Lines(string(text)) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == field {
			return strings.TrimSpace(value)
		}
	}
	return "unknown " + field
}
