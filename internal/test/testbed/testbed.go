// Package testbed runs the brokers and the built bridge for tests, all on loopback.
//
// Whatever a function starts is stopped when its test ends. Most functions and methods fail the
// test rather than return an error, so call them from the test's own goroutine.
//
// These environment variables are optional:
//
//	KAFKA_LIBS          the folder printed by "kafka.sh fetch": use Apache Kafka in place of kfake
//	NATS_SERVER         a nats-server binary of 2.12.1 or newer, to run as a process
//	NATS_SERVER_2_12_0  one of exactly that version
//	OLD_NATS_SERVER     a nats-server binary older than 2.12
//	RELEASED_BINARY     the iggybridge binaries of earlier releases, oldest first and separated as in PATH
//	TESTBED_BINARY      an iggybridge binary to run in place of a fresh build
package testbed

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	// waitLimit is long because it is only ever spent on a failing test or a starved machine.
	waitLimit = 90 * time.Second
	// attemptTimeout gives up on a request to a broker that died, so that another can be asked.
	attemptTimeout = 5 * time.Second
	pollInterval   = 10 * time.Millisecond
	retryInterval  = 50 * time.Millisecond
)

// shared holds what outlives single tests.
var shared struct {
	sync.Mutex
	cleanups []func()
}

// Main runs the tests, stops the shared broker, removes the built binary and exits.
// A package that calls [Kafka], [Binary] or [StartBridge] calls it from TestMain.
func Main(m *testing.M) {
	code := m.Run()
	for _, cleanup := range shared.cleanups {
		cleanup()
	}
	os.Exit(code)
}

func afterAllTests(cleanup func()) {
	shared.Lock()
	defer shared.Unlock()
	shared.cleanups = append(shared.cleanups, cleanup)
}

// Eventually waits until cond holds, and fails the test if that takes more than 90 seconds.
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	began := time.Now()
	for !cond() {
		waited := time.Since(began)
		if waited > waitLimit {
			t.Fatalf("waited %s for: %s", waitLimit, what)
		}
		// A long wait polls less often, so that a starved machine is not starved further.
		time.Sleep(min(pollInterval+waited/20, 20*pollInterval))
	}
}

// retry repeats attempt until it succeeds or time runs out, and returns its last error.
func retry(attempt func(context.Context) error) error {
	deadline := time.Now().Add(waitLimit)
	for {
		ctx, cancel := context.WithTimeout(context.Background(), attemptTimeout)
		err := attempt(ctx)
		cancel()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(retryInterval)
	}
}

func must(t testing.TB, what string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
}

var (
	names      atomic.Int64
	notInNames = regexp.MustCompile(`[^A-Za-z0-9]+`)
)

// Name returns a new name on every call, valid for a topic, stream, bucket or subject token.
func Name(t testing.TB) string {
	return fmt.Sprintf("%.40s-%d", notInNames.ReplaceAllString(t.Name(), "-"), names.Add(1))
}

func envOrSkip(t testing.TB, variable, meaning string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" {
		t.Skipf("set %s to %s", variable, meaning)
	}
	return value
}
