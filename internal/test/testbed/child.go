package testbed

import (
	"bytes"
	"fmt"
	"net"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"time"
)

// forking is held while a child starts.
var forking sync.Mutex

// child is a running program whose output is kept. On Linux it dies with the test binary.
type child struct {
	cmd            *exec.Cmd
	stdout, stderr output
	done           chan struct{}
}

func startChild(cmd *exec.Cmd) (*child, error) {
	c := &child{cmd: cmd, done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &c.stdout, &c.stderr
	cmd.SysProcAttr = dieWithParent()
	started := make(chan error)
	go func() {
		// Linux ties the child to the thread that started it, so keep that thread alive.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(c.done)
		forking.Lock()
		err := cmd.Start()
		forking.Unlock()
		started <- err
		if err == nil {
			_ = cmd.Wait() // The outcome is in cmd.ProcessState.
		}
	}()
	return c, <-started
}

func (c *child) kill() {
	_ = c.cmd.Process.Kill() // It may have exited already.
	<-c.done
}

func (c *child) exited() bool { return isClosed(c.done) }

type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

// tail returns as much of the end as is worth showing for a failed test.
func (o *output) tail() string {
	const shown = 100
	lines := strings.SplitAfter(o.String(), "\n")
	return strings.Join(lines[max(0, len(lines)-shown):], "")
}

// awaitListening returns once the child accepts connections on addr, or with its log if it never does.
func (c *child) awaitListening(addr string) error {
	deadline := time.Now().Add(2 * waitLimit)
	for !c.exited() && time.Now().Before(deadline) {
		if conn, err := net.Dial("tcp", addr); err == nil {
			return conn.Close()
		}
		time.Sleep(retryInterval)
	}
	return fmt.Errorf("it never listened on %s:\n%s%s", addr, c.stdout.tail(), c.stderr.tail())
}
