//go:build unix

package main

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

// onPipe starts a bridge whose snapshot is more than a pipe holds, and returns once it has begun to write.
func onPipe(t *testing.T, stderr func(pipe *os.File) *os.File) (cmd *exec.Cmd, reader, writer *os.File) {
	t.Helper()
	sim, settings := startIggy(t, iggytest.Options{})
	sim.Populate(2000)
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd = exec.CommandContext(t.Context(), testbed.Binary(t))
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.TempDir(), writer, stderr(writer)
	for name, value := range settings.With(env{"BRIDGE_HTTP_ADDR": "off"}) {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	t.Cleanup(func() { reader.Close(); writer.Close() })
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	for seen, chunk := "", make([]byte, 256); !strings.Contains(seen, "iggy.metadata.item"); {
		n, err := reader.Read(chunk)
		if err != nil {
			t.Fatal(err)
		}
		seen += string(chunk[:n])
	}
	return cmd, reader, writer
}

func exitCode(t *testing.T, cmd *exec.Cmd) int {
	t.Helper()
	exited := make(chan int, 1)
	go func() {
		_ = cmd.Wait() // the code says the same
		exited <- cmd.ProcessState.ExitCode()
	}()
	testbed.Eventually(t, "the bridge to exit", func() bool { return len(exited) > 0 })
	return <-exited
}

func TestASignalEndsABridgeWhoseOutputAndLogAreBlocked(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	cmd, _, writer := onPipe(t, func(pipe *os.File) *os.File { return pipe })
	go func() { _, _ = writer.Write(make([]byte, 1<<20)) }() // leaves no room for even a line of the log
	if err := cmd.Process.Signal(syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	if code := exitCode(t, cmd); code != 0 {
		t.Errorf("the exit code is %d, want 0", code)
	}
}

func TestAClosedStdoutIsAnError(t *testing.T) {
	t.Parallel()
	log, err := os.CreateTemp(t.TempDir(), "log")
	if err != nil {
		t.Fatal(err)
	}
	cmd, reader, _ := onPipe(t, func(*os.File) *os.File { return log })
	if err := errors.Join(reader.Close(), log.Close()); err != nil {
		t.Fatal(err)
	}
	if code := exitCode(t, cmd); code != 1 {
		t.Errorf("the exit code is %d, want 1", code)
	}
	logged, _ := os.ReadFile(log.Name())
	mustHold(t, string(logged), "the program that read stdout has closed it")
}
