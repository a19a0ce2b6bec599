package testbed

import (
	"io"
	"maps"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Env is a set of environment variables, by their full names.
type Env map[string]string

// With returns a copy of e with changes applied.
func (e Env) With(changes Env) Env {
	merged := Env{}
	maps.Copy(merged, e)
	maps.Copy(merged, changes)
	return merged
}

// Process is a running iggybridge.
type Process struct {
	*child
	t    testing.TB
	addr string
}

// StartBridge runs the binary in an empty folder and does not wait for it to be ready.
// It inherits no BRIDGE_ variable, and BRIDGE_HTTP_ADDR is a free address unless env sets it.
// The end of its log is shown if the test fails.
func StartBridge(t testing.TB, env Env, args ...string) *Process {
	t.Helper()
	return StartBinary(t, Binary(t), env, args...)
}

// ReleasedBinaries returns the paths of earlier releases, oldest first, and skips the test without RELEASED_BINARY.
func ReleasedBinaries(t testing.TB) []string {
	t.Helper()
	list := envOrSkip(t, "RELEASED_BINARY", "the iggybridge binaries of earlier releases, oldest first and separated as in PATH")
	return filepath.SplitList(list)
}

// StartBinary is like [StartBridge], for another build of the bridge.
func StartBinary(t testing.TB, path string, env Env, args ...string) *Process {
	t.Helper()
	const httpAddr = "BRIDGE_HTTP_ADDR"
	cmd := exec.Command(path, args...)
	cmd.Dir = t.TempDir()
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(v string) bool { return strings.HasPrefix(v, "BRIDGE_") })
	if env[httpAddr] == "" {
		env = env.With(Env{httpAddr: FreeAddr(t)})
	}
	return Start(t, cmd, env, env[httpAddr])
}

// Kill ends the process without warning and waits until it is gone.
func (p *Process) Kill() { p.kill() }

// Wait returns the exit code, or -1 after death by a signal. It fails the test if the process goes on running.
func (p *Process) Wait() int {
	p.t.Helper()
	Eventually(p.t, "the bridge to exit", p.exited)
	return p.cmd.ProcessState.ExitCode()
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool { return p.exited() }

// Stdout returns the standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns the log so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Ready reports whether /readyz answers 200.
func (p *Process) Ready() bool {
	status, _ := p.Get("/readyz")
	return status == http.StatusOK
}

// Get requests a path from the bridge. Without an answer, the status is 0 and the body says why.
func (p *Process) Get(path string) (status int, body string) {
	return p.request(probeClient, http.MethodGet, path, "")
}

// GetAs is like Get, and sends a bearer token. It waits for as long as a question may take.
func (p *Process) GetAs(path, bearer string) (status int, body string) {
	return p.request(patientClient, http.MethodGet, path, bearer)
}

// Post is like Get, and sends the bearer token unless it is empty.
func (p *Process) Post(path, bearer string) (status int, body string) {
	return p.request(probeClient, http.MethodPost, path, bearer)
}

var (
	probeClient   = &http.Client{Timeout: 2 * attemptTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	patientClient = &http.Client{Timeout: waitLimit, Transport: probeClient.Transport}
)

func (p *Process) request(client *http.Client, method, path, bearer string) (int, string) {
	if p.addr == "off" {
		return 0, "BRIDGE_HTTP_ADDR is off"
	}
	request, err := http.NewRequest(method, "http://"+p.addr+path, nil)
	if err != nil {
		return 0, err.Error()
	}
	if bearer != "" {
		request.Header.Set("Authorization", "Bearer "+bearer)
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(body)
}
