//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"iggybridge/internal/test/testbed"
)

func TestAFullPipeIsLoggedAndASignalLeavesNoHalfLineInIt(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	log, err := os.CreateTemp(t.TempDir(), "log")
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd, reader, writer := onPipe(t, func(*os.File) *os.File { return log })
	testbed.Eventually(t, "the blocked pipe to be logged", func() bool {
		logged, _ := os.ReadFile(log.Name())
		return strings.Contains(string(logged), "the program that reads stdout is taking no more")
	})
	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if code := exitCode(t, cmd); code != 0 {
		t.Errorf("the exit code is %d, want 0", code)
	}
	writer.Close()
	left, _ := io.ReadAll(reader)
	_, left, _ = bytes.Cut(left, []byte("\n")) // the test has read half of the first
	for line := range bytes.Lines(left) {
		if !json.Valid(line) || !bytes.HasSuffix(line, []byte("\n")) {
			t.Fatalf("the pipe holds %q", line)
		}
	}
	if len(left) == 0 {
		t.Error("the pipe is empty")
	}
}
