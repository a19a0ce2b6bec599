//go:build unix

package testbed

import "syscall"

// Terminate sends SIGTERM and does not wait.
func (p *Process) Terminate() { p.t.Helper(); p.signal(syscall.SIGTERM) }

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
