//go:build unix

package testbed

import (
	"os"
	"os/signal"
	"syscall"
)

// Terminate sends SIGTERM and does not wait.
func (p *Process) Terminate() { p.t.Helper(); p.signal(syscall.SIGTERM) }

// Under nohup the bridges would inherit an ignored SIGHUP. A signal that this process catches has its default in them.
func init() {
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
}

// HangUp sends SIGHUP and does not wait.
func (p *Process) HangUp() { p.t.Helper(); p.signal(syscall.SIGHUP) }

// Pause freezes the process with SIGSTOP.
func (p *Process) Pause() { p.t.Helper(); p.signal(syscall.SIGSTOP) }

// Resume wakes a paused process.
func (p *Process) Resume() { p.t.Helper(); p.signal(syscall.SIGCONT) }

func (p *Process) signal(s syscall.Signal) {
	p.t.Helper()
	must(p.t, "signal the bridge", p.cmd.Process.Signal(s))
}
