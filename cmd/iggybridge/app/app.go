// Package app is the whole iggybridge program: its settings, its commands and
// its admin server. A main of your own can add kinds of sink to it:
//
//	func main() {
//		app.Program{Kinds: []app.Kind{app.NewKind("audit", newAuditSink)}}.Main()
//	}
//
// Each command reads the variables that package config declares, and makes an
// output of each sink and route that they name. The built-in kinds are the table
// in builtin.go, and the commands are the list in commands.go.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A Program is one build of iggybridge. The zero value is the standard one.
type Program struct {
	// Version defaults to the release of this source.
	Version string
	// Kinds are added to those that are built in.
	Kinds []Kind
}

// grace is how long a command may take to stop once it has been told to.
const grace = 4500 * time.Millisecond

// A usageError is a mistake in the arguments or the settings. It exits with 2.
type usageError struct{ error }

// errReported exits with 1, for a reason that has been printed or logged.
var errReported = errors.New("failed")

// Main runs the command that the process was started with, and exits.
func (p Program) Main() {
	p.Version = cmp.Or(p.Version, release)
	p.Kinds = slices.Concat(builtIn, p.Kinds)
	if err := vetKinds(p.Kinds); err != nil {
		exit(err)
	}
	ctx, _ := signal.NotifyContext(context.Background(), stopSignals()...)
	exit(p.execute(ctx, os.Args[1:]))
}

// stopSignals leaves out a SIGHUP that the process was told to ignore, as nohup does.
func stopSignals() []os.Signal {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	return signals
}

// exit prints the error, if there is one, and ends the process with its code.
func exit(err error) {
	if err == nil {
		os.Exit(0)
	}
	if !errors.Is(err, errReported) {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			fmt.Fprintln(os.Stderr, "iggybridge:", line)
		}
	}
	if _, misused := errors.AsType[usageError](err); misused {
		os.Exit(2)
	}
	os.Exit(1)
}

// exitAfterGrace bounds a stop: a write to a pipe that nobody reads cannot be cancelled.
func exitAfterGrace(code int) {
	time.AfterFunc(grace, func() { os.Exit(code) })
}
