package testbed

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// packageDir is read before any test can change the working directory.
var packageDir, _ = os.Getwd()

// Binary returns the path of iggybridge, built once for all tests, or TESTBED_BINARY if that is set.
func Binary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("TESTBED_BINARY"); path != "" {
		return path
	}
	path, err := buildOnce()
	must(t, "build iggybridge", err)
	return path
}

var buildOnce = sync.OnceValues(func() (string, error) {
	dir, err := os.MkdirTemp("", "iggybridge-binary-")
	if err != nil {
		return "", err
	}
	afterAllTests(func() { os.RemoveAll(dir) })
	path := filepath.Join(dir, "iggybridge")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	goMod, err := goTool("env", "GOMOD")
	if err != nil {
		return "", err
	}
	if _, err := goTool("build", "-buildvcs=false", "-o", path, "iggybridge/cmd/iggybridge"); err != nil {
		return "", err
	}
	return path, dependOnSources(filepath.Dir(goMod))
})

func goTool(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir = packageDir
	c, err := startChild(cmd)
	if err != nil {
		return "", err
	}
	<-c.done
	if !cmd.ProcessState.Success() {
		return "", fmt.Errorf("go %s: %s", args[0], c.stderr.String())
	}
	return strings.TrimSpace(c.stdout.String()), nil
}

// dependOnSources opens the module's folders. The go command caches a test's result by what the test
// itself opened, and would otherwise report a pass for a binary that has changed since.
func dependOnSources(root string) error {
	return filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
}
