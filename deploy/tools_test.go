package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"iggybridge/internal/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

type env = testbed.Env

// tool skips the test without DEPLOY_TOOLS, and under -short.
func tool(t *testing.T, name string, args ...string) *exec.Cmd {
	t.Helper()
	if testing.Short() {
		t.Skip("the real tools are slow")
	}
	folder := os.Getenv("DEPLOY_TOOLS")
	if folder == "" {
		t.Skip("set DEPLOY_TOOLS to a folder with prometheus, helm, etcd, kube-apiserver and kube-controller-manager")
	}
	return exec.Command(filepath.Join(folder, name), args...)
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
