// Iggybridge follows Apache Iggy's metadata change log into NATS and Kafka.
// Run it with --help for its commands and settings.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"iggybridge/internal/settings"
)

const usage = `iggybridge follows Apache Iggy's metadata change log into NATS and Kafka.

Usage:
  iggybridge                run the bridge
  iggybridge check          try every connection, permission and destination, without writing
  iggybridge status         print what the running bridge is doing; exit with 1 unless it is ready
  iggybridge health         exit with 0 if the running bridge answers
  iggybridge verify [sink]  compare the sinks with the server; exit with 1 if they differ
  iggybridge tail [sink]    print a sink's feed as readable lines
  iggybridge version        print the version

Settings are environment variables. An empty value counts as unset.
`

// grace is how long a command may take to stop once it has been told to.
const grace = 4500 * time.Millisecond

// version can be set with -ldflags "-X main.version=...".
var version string

// A usageError is a mistake in the arguments or the settings. It exits with 2.
type usageError struct{ error }

// errReported exits with 1, for a reason that has been printed or logged.
var errReported = errors.New("failed")

func main() {
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	os.Exit(report(dispatch(ctx, os.Args[1:])))
}

// report prints the error, and returns its exit code.
func report(err error) int {
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			fmt.Fprintln(os.Stderr, "iggybridge:", line)
		}
	}
	if _, misused := errors.AsType[usageError](err); misused {
		return 2
	}
	return 1
}

func dispatch(ctx context.Context, args []string) error {
	var command, sink string
	switch {
	case len(args) == 0:
		command = "run"
	case slices.ContainsFunc(args, isHelpFlag):
		command = "help"
	case len(args) == 1:
		command = args[0]
	case len(args) == 2 && (args[0] == "verify" || args[0] == "tail"):
		command, sink = args[0], args[1]
	}
	context.AfterFunc(ctx, func() {
		if command == "run" || command == "tail" { // for which a signal is the normal end
			exitAfterGrace(0)
		} else {
			exitAfterGrace(1)
		}
	})
	switch command {
	case "run":
		return run(ctx)
	case "check":
		return check(ctx)
	case "status":
		return status(ctx)
	case "health":
		return health(ctx)
	case "verify":
		return verify(ctx, sink)
	case "tail":
		return tail(ctx, sink)
	case "version", "--version", "-version":
		_, err := fmt.Printf("iggybridge %s (%s, %s/%s)\n", buildVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		return err
	case "help":
		_, err := fmt.Print(usage, settings.Help())
		return err
	}
	// The arguments are not repeated: one may be an address with a password.
	return usageError{errors.New("unknown command or argument: settings are environment variables, and --help lists them with the commands")}
}

func isHelpFlag(arg string) bool { return arg == "--help" || arg == "-help" || arg == "-h" }

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return strings.Trim(info.Main.Version, "()")
	}
	return version
}

// load reads the settings, and makes the default logger follow them.
func load(scope settings.Scope) (*settings.Settings, error) {
	s, warnings, err := settings.Load(scope)
	if err != nil {
		for _, warning := range warnings {
			err = fmt.Errorf("%w\nwarning: %s", err, warning)
		}
		return nil, usageError{err}
	}
	options := &slog.HandlerOptions{Level: s.LogLevel}
	if s.LogFormat == "text" || s.LogFormat == "" && isTerminal(os.Stderr) {
		slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, options)))
	} else {
		slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, options)))
	}
	for _, warning := range warnings {
		slog.Warn(warning)
	}
	return s, nil
}

func isTerminal(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// exitAfterGrace bounds a stop: a write to a pipe that nobody reads cannot be cancelled.
func exitAfterGrace(code int) {
	time.AfterFunc(grace, func() { os.Exit(code) })
}
