//go:build linux

package bench

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"iggybridge/internal/test/testbed"
)

// The contenders.
const (
	bridge = "bridge"
	bento  = "bento"
	limit  = "limit"
)

var (
	measures   = choose("measure", "", "drain", "catch-up", "signed-drain", "follow", "snapshot", "history", "console", "route-drain", "route-follow", "route-resume", "route-many", "four-sinks", "buffer", "outage")
	brokers    = choose("broker", "all", "nats", "kafka")
	contenders = choose("contender", "all", bridge, bento, limit)

	rounds       = flag.Int("rounds", 5, "rounds of each measure: snapshots and history get half as many, and the outage one")
	records      = flag.Int("records", 200_000, "records in the backlog")
	items        = flag.Int("items", 100_000, "items in the small snapshot: the large one has ten times as many")
	changeRate   = flag.Float64("rate", 200, "changes a second while following")
	window       = flag.Duration("window", 3500*time.Millisecond, "length of one idle or busy spell while following")
	outageLength = flag.Duration("outage", 20*time.Second, "how long the broker is down")
	transaction  = flag.Int("transaction", 2000, "events in one of the limit's Kafka transactions, about as many as in the bridge's")
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestBenchmark(t *testing.T) {
	switch {
	case len(measures.chosen) == 0:
		t.Skip("pass -measure all to run the benchmark")
	case min(*rounds, *records, *items, *snapshots, *snapshotItems, *transaction) < 1 || *changeRate <= 0 || min(*window, *outageLength) <= 0:
		t.Fatal("rounds, sizes, rates and durations must be positive")
	case brokers.has("kafka") && os.Getenv("KAFKA_LIBS") == "":
		t.Fatal(`set KAFKA_LIBS to the folder printed by "kafka.sh fetch", or pass -broker nats`)
	}
	fmt.Printf("%s, %d cores, %s. Figures are medians (least to most).\n", procField(t, "cpuinfo", "model name"), runtime.NumCPU(), runtime.Version())
	var base rig
	if contenders.has(bridge) {
		testbed.Binary(t)
	}
	if contenders.has(bento) && (measures.has("drain") || measures.has("follow") || measures.has("route-drain")) {
		base.bentoBinary = build(t, "bento", ".")
	}
	for _, name := range brokers.chosen {
		t.Run(name, func(t *testing.T) {
			r := base
			r.name, r.broker = name, map[string]func(*testing.T) broker{"nats": startNATS, "kafka": startKafka}[name](t)
			// The outages are last, because they leave a cold JVM.
			r.measure(t, "drain", r.drain)
			r.measure(t, "catch-up", r.catchUp)
			r.measure(t, "signed-drain", r.signedDrain)
			r.measure(t, "follow", r.follow)
			r.measure(t, "snapshot", r.snapshot)
			r.measure(t, "history", r.history)
			r.measure(t, "console", r.console)
			r.measure(t, "route-drain", r.routeDrain)
			r.measure(t, "route-follow", r.routeFollow)
			r.measure(t, "route-resume", r.routeResume)
			r.measure(t, "route-many", r.manyRoutes)
			r.measure(t, "four-sinks", r.fourSinks)
			r.measure(t, "buffer", r.buffer)
			r.measure(t, "outage", r.outage)
		})
	}
}

// A rig is one running broker, and the means to run contenders against it.
type rig struct {
	broker
	name        string
	bentoBinary string
	// keyFile, if set, has the bridge sign.
	keyFile string
}

func (r rig) measure(t *testing.T, name string, run func(*testing.T, *table)) {
	if !measures.has(name) {
		return
	}
	var results table
	began := time.Now()
	if t.Run(name, func(t *testing.T) { run(t, &results) }) {
		fmt.Printf("\n%s, %s (took %s)\n%s", name, r.name, time.Since(began).Round(time.Second), &results)
	}
}

// step stops what run started as soon as it returns, and ends the measure if it failed.
func step(t *testing.T, name string, run func(*testing.T)) {
	if !t.Run(name, run) {
		t.FailNow()
	}
}

// inTurn lets another entrant go first in each round.
func inTurn[T any](entrants []T, round int) []T {
	first := round % max(len(entrants), 1)
	return slices.Concat(entrants[first:], entrants[:first])
}

// A choice is a flag that takes a comma list of known words, or "all".
type choice struct{ known, chosen []string }

func choose(name, preset string, known ...string) *choice {
	c := &choice{known: known}
	if preset == "all" {
		c.chosen = known
	}
	flag.Var(c, name, "all, or a comma list of "+strings.Join(known, ", "))
	return c
}

func (c *choice) Set(list string) error {
	c.chosen = strings.Split(list, ",")
	if list == "all" {
		c.chosen = c.known
	}
	for _, word := range c.chosen {
		if !slices.Contains(c.known, word) {
			return fmt.Errorf("%q is none of %s", word, strings.Join(c.known, ", "))
		}
	}
	return nil
}

func (c *choice) String() string { return strings.Join(c.chosen, ",") }

func (c *choice) has(word string) bool { return slices.Contains(c.chosen, word) }

func (c *choice) without(word string) []string {
	return slices.DeleteFunc(slices.Clone(c.chosen), func(w string) bool { return w == word })
}

func must(t *testing.T, what string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
}
