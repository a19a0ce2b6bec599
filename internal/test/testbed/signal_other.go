//go:build !unix

package testbed

// Terminate skips the test: this system has no SIGTERM.
func (p *Process) Terminate() { p.t.Skip("needs Unix signals") }

// HangUp skips the test: this system has no SIGHUP.
func (p *Process) HangUp() { p.t.Skip("needs Unix signals") }

// Pause skips the test: this system has no SIGSTOP.
func (p *Process) Pause() { p.t.Skip("needs Unix signals") }

// Resume skips the test: this system has no SIGCONT.
func (p *Process) Resume() { p.t.Skip("needs Unix signals") }
