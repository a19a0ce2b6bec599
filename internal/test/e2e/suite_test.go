package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
	"iggybridge/internal/test/testbed"
	"iggybridge/internal/test/testkey"
)

// A suite is three bridges with all four broker sinks and three routes, between three Iggy nodes and both brokers.
type suite struct {
	*site
	rng     *rand.Rand
	faults  []fault
	sides   [2]*side
	routes  []suiteRoute
	bridges [3]bridge
	// floor is the op that every sink has passed, or after a restore must pass next.
	floor uint64

	// The round's faults strike the target, and the victim, which holds one of the target's sinks.
	target  *side
	victim  int
	repairs []func()
}

// A side is one broker, and what its consumers saw.
type side struct {
	broker
	feed  *feed
	state state
	// rebuilds are those that the faults have called for, other than by request.
	rebuilds []string
}

// forced returns the reasons of the feed's rebuilds, other than by request.
func (s *side) forced() []string {
	return slices.DeleteFunc(s.feed.rebuilds(), func(reason string) bool { return reason == "requested" })
}

func (s *side) wantForcedRebuilds(t *testing.T) {
	t.Helper()
	if got := s.forced(); !slices.Equal(got, s.rebuilds) {
		t.Fatalf("a feed was rebuilt for %v, but the faults called for %v", got, s.rebuilds)
	}
}

func TestNothingIsLostOrRepeatedUnderFaults(t *testing.T) {
	t.Parallel()
	count, seed := number(t, "FAULTS", uint64(len(faults))), number(t, "FAULT_SEED", rand.Uint64N(1e9))
	t.Logf("FAULTS=%d FAULT_SEED=%d", count, seed)
	var doing, explanation string
	t.Cleanup(func() { // the first to be registered, so that it follows the bridges' long logs
		if t.Failed() {
			t.Logf("%sit failed in %s\nto deal the same faults again: FAULTS=%d FAULT_SEED=%d", explanation, doing, count, seed)
		}
	})
	s := newSuite(t, seed)
	defer func() { explanation = s.explainFailure() }()

	began, stopLoad := time.Now(), s.load()
	s.awaitProgress()
	rounds, injected := plan(s.rng, s.faults, int(count)), map[string]int{}
	for i, round := range rounds {
		s.aim()
		var names []string
		for _, f := range round {
			names = append(names, f.name)
			injected[f.name]++
		}
		events, _ := s.target.sinks()
		doing = fmt.Sprintf("round %d at op %d, on %s and bridge %d: %s", i+1, s.sim.HeadOp(), events, s.bridges[s.victim].PID(), strings.Join(names, ", "))
		t.Log(time.Now().Format("15:04:05.000"), doing)
		s.play(round)
	}
	doing = "the final checks"
	s.awaitProgress()
	stopLoad()

	report := fmt.Sprintf("%d faults in %d rounds and %s, seed %d", count, len(rounds), time.Since(began).Round(time.Second), seed)
	for _, f := range s.faults {
		report += fmt.Sprintf("\n%6d %s", injected[f.name], f.name)
	}
	for _, side := range s.sides {
		events, keys := side.sinks()
		saw := side.feed.verifyAfter(t, s.sim, judge.Options{}, len(side.rebuilds)) // one that was requested may come at any time
		side.wantForcedRebuilds(t)
		side.state.verify(t, s.sim)
		if suiteSigns() {
			wantSigned(t, side.feed.Values(), ourKey)
			report += "\nevery event of " + events + " is signed"
		}
		report += fmt.Sprintf("\n%s, %d node(s): %d events judged: %+v\n%s: %d entities equal to the server's",
			events, len(side.proxies()), side.feed.Len(), saw, keys, len(s.sim.State()))
	}
	for _, route := range s.routes {
		doing = "the final check of route " + route.name
		judged := s.awaitPromise(route.promised, route.events)
		report += fmt.Sprintf("\nroute %s: %d events judged", route.name, judged)
	}
	t.Log(report)
}

func suiteSigns() bool { return os.Getenv("FAULTS_SIGNED") != "" }

func number(t *testing.T, variable string, otherwise uint64) uint64 {
	text := os.Getenv(variable)
	if text == "" {
		return otherwise
	}
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		t.Fatalf("%s must be a whole number, not %q", variable, text)
	}
	return n
}

func newSuite(t *testing.T, seed uint64) *suite {
	s := &suite{
		site: newSite(t, iggytest.Options{Seed: seed, Nodes: 3, MaxPage: 200, Drift: 3, BehindEvery: 5, ResourceCapacity: roomy, ActivityCapacity: roomy}),
		rng:  rand.New(rand.NewPCG(seed, 0)), faults: faults,
	}
	brokers := ownBrokers
	if os.Getenv("NATS_SERVER") != "" {
		brokers = crashingBrokers
	}
	if os.Getenv("KAFKA_LIBS") != "" {
		s.env["BRIDGE_LEASE"] = "2s" // which must outlast a takeover on a busy machine
		if os.Getenv("FAULTS") != "" {
			brokers, s.faults = clusters, slices.Concat(faults, clusterFaults)
		}
	}
	if suiteSigns() {
		s.sign()
		s.env["BRIDGE_TRUSTED_KEYS_FILE"] = testkey.File(t, ourKey.Public)
	}
	s.env["BRIDGE_SINKS"] = "kafka,kafka-state,nats,nats-kv"
	for i, name := range []string{"kafka", "nats"} {
		b := brokers[name](t)
		s.sides[i] = &side{b, &feed{Reader: b.readEvents()}, state{b.readState()}, []string{"initial"}}
		s.env = s.env.With(b.env())
	}
	s.addRoutes(s.sides[0].broker.(*kafkaBroker), s.sides[1].broker.(*natsBroker))
	for i := range s.bridges {
		s.startBridge(i)
	}
	return s
}

func (s *suite) startBridge(i int) {
	s.bridges[i] = s.start(testbed.Env{"BRIDGE_INSTANCE": "bridge-" + strconv.Itoa(i)})
}

// aim picks the round's target and victim while everything flows, so that no fault is wasted on a standby.
func (s *suite) aim() {
	s.target = s.sides[s.rng.IntN(len(s.sides))]
	sink, keys := s.target.sinks()
	if s.rng.IntN(4) == 0 {
		sink = keys
	}
	s.victim = s.holder(sink)
}

// play injects the faults, and demands that every sink moves on before those that last are mended.
func (s *suite) play(round []fault) {
	for _, f := range round {
		f.inject(s)
	}
	s.awaitProgress()
	for _, repair := range s.repairs {
		repair()
	}
	s.repairs = nil

	for _, b := range s.bridges {
		if b.Exited() {
			s.t.Fatalf("bridge %d has exited by itself, with %d", b.PID(), b.Wait())
		}
	}
	for _, side := range s.sides {
		side.wantForcedRebuilds(s.t)
	}
}

// mend puts a repair off until the end of the round.
func (s *suite) mend(repair func()) { s.repairs = append(s.repairs, repair) }

// awaitProgress returns once all four sinks have passed an op that is yet to be committed, and owe no rebuild.
func (s *suite) awaitProgress() {
	s.t.Helper()
	s.floor = max(s.floor, s.sim.HeadOp()) + 1
	for _, side := range s.sides {
		events, keys := side.sinks()
		testbed.Eventually(s.t, fmt.Sprintf("%s to pass op %d", events, s.floor), func() bool {
			return len(side.forced()) >= len(side.rebuilds) && side.feed.reached(s.sim.LogID(), s.floor)
		})
		testbed.Eventually(s.t, fmt.Sprintf("%s to pass op %d", keys, s.floor), func() bool { return side.state.reached(s.sim.LogID(), s.floor) })
	}
}

// explainFailure judges what there is, since a broken guarantee may be why a wait never ended.
func (s *suite) explainFailure() (text string) {
	if !s.t.Failed() {
		return ""
	}
	for _, b := range s.bridges {
		for _, status := range b.sinks() {
			if !status.Ready {
				text += fmt.Sprintf("%s of bridge %d is %s at op %d: %s\n", status.Name, b.PID(), status.Role, status.Op, status.Problem)
			}
		}
	}
	for _, side := range s.sides {
		events, _ := side.sinks()
		_, err := judge.Feed(side.feed.Values(), s.sim, judge.Options{Unfinished: true})
		text += fmt.Sprintf("the feed of %s is %.600v, and its rebuilds are %d of %d\n", events, cmp.Or(err, errSound), len(side.forced()), len(side.rebuilds))
	}
	for _, route := range s.routes {
		text += fmt.Sprintf("route %s: %.600v\n", route.name, cmp.Or(route.promised.Check(route.events(), s.sim), errSound))
	}
	return text
}

var errSound = errors.New("sound as far as it goes")
