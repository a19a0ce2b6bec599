package e2e

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

// A layer is what a fault strikes. Faults of different layers can overlap, and strike in this order.
type layer int

const (
	// A node's fault never overlaps a loss of history: a node that is down puts a rebuild off on purpose.
	iggyLayer layer = iota
	brokerLayer
	bridgeLayer
)

type fault struct {
	name  string
	layer layer
	// weight makes the faults that take seconds to get over rarer than the others.
	weight int
	inject func(*suite)
}

var faults = []fault{
	{"node down", iggyLayer, 4, (*suite).downNode},
	{"node stale", iggyLayer, 2, (*suite).staleNode},
	{"node lagging", iggyLayer, 4, (*suite).laggingNode},
	{"node answers nonsense", iggyLayer, 3, (*suite).garbleNode},
	{"nodes distant", iggyLayer, 3, (*suite).distantNodes},
	{"logins forgotten", iggyLayer, 3, (*suite).forgetLogins},
	{"activity history expired", iggyLayer, 5, func(s *suite) { s.rebuildFor("expired", s.expireActivity) }},
	{"all history expired", iggyLayer, 4, func(s *suite) { s.rebuildFor("expired", s.expireAll) }},
	{"server wiped", iggyLayer, 2, func(s *suite) { s.rebuildFor("reset", s.wipe) }},
	{"server restored", iggyLayer, 4, func(s *suite) { s.rebuildFor("reset", s.restore) }},
	{"rebuild requested", iggyLayer, 5, (*suite).request},
	{"rebuild that outlasts the rings", iggyLayer, 1, (*suite).longRebuild},
	{"rollout during an outage", iggyLayer, 1, (*suite).rollOutDuringOutage},
	{"checkpoint lost", iggyLayer, 3, (*suite).loseCheckpoint},
	{"acknowledgement lost", brokerLayer, 14, func(s *suite) { loseAcknowledgement(s.t, s.target.broker) }},
	{"connections cut", brokerLayer, 10, (*suite).cut},
	{"broker unreachable", brokerLayer, 5, (*suite).outage},
	{"broker link slow", brokerLayer, 4, (*suite).slowLink},
	{"broker distant", brokerLayer, 4, (*suite).distantBroker},
	{"broker leader killed", brokerLayer, 3, (*suite).killLeader},
	{"bridge killed and restarted", bridgeLayer, 14, (*suite).restartBridge},
	{"bridge killed and replaced", bridgeLayer, 5, (*suite).replaceBridge},
	{"bridge paused", bridgeLayer, 7, (*suite).pauseBridge},
	{"bridge stopped", bridgeLayer, 6, (*suite).stopBridge},
}

// clusterFaults need brokers of several nodes.
var clusterFaults = []fault{{"broker leader split from its cluster", brokerLayer, 3, (*suite).splitLeader}}

// plan deals n faults, every kind among them if n allows, into rounds of up to one for each layer.
func plan(rng *rand.Rand, faults []fault, n int) (rounds [][]fault) {
	var weighted []fault
	for _, f := range faults {
		weighted = append(weighted, slices.Repeat([]fault{f}, f.weight)...)
	}
	deck := slices.Clone(faults)
	for len(deck) < n {
		deck = append(deck, weighted[rng.IntN(len(weighted))])
	}
	rng.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })

	var round []fault
	for _, next := range deck[:n] {
		if slices.ContainsFunc(round, func(f fault) bool { return f.layer == next.layer }) {
			rounds, round = append(rounds, round), nil
		}
		round = append(round, next)
		slices.SortFunc(round, func(a, b fault) int { return cmp.Compare(a.layer, b.layer) })
	}
	return append(rounds, round)
}

// dwell lets a fault last for a random time.
func (s *suite) dwell(most time.Duration) { time.Sleep(time.Duration(s.rng.Int64N(int64(most)))) }

// busiestNode returns the node that the active pipelines ask the most.
func (s *suite) busiestNode() *iggytest.Node {
	const sample = 20
	asked := make([]int, len(s.sim.URLs()))
	before := slices.Clone(asked)
	for i := range before {
		before[i] = s.sim.Node(i).Requests()
	}
	testbed.Eventually(s.t, "requests to Iggy", func() bool {
		for i := range asked {
			asked[i] = s.sim.Node(i).Requests() - before[i]
		}
		return slices.Max(asked) >= sample
	})
	return s.sim.Node(slices.Index(asked, slices.Max(asked)))
}

func (s *suite) downNode() {
	node := s.busiestNode()
	node.SetDown(true)
	s.mend(func() { node.SetDown(false) })
}

func (s *suite) staleNode() {
	node := s.busiestNode()
	node.Freeze()
	s.mend(node.Thaw)
}

// laggingNode holds a spare node back, then fails the busy one, so that the pipelines meet a node behind their cursors.
func (s *suite) laggingNode() {
	busy := s.busiestNode()
	spare := s.sim.Node(0)
	if spare == busy {
		spare = s.sim.Node(1)
	}
	spare.Freeze()
	s.awaitProgress()
	busy.Intercept(iggytest.Busy)
	s.mend(func() {
		spare.Thaw()
		busy.Intercept(nil)
	})
}

func (s *suite) garbleNode() {
	node, answer := s.busiestNode(), nonsense[s.rng.IntN(len(nonsense))].answer
	node.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		answer(w)
		return true
	})
	s.mend(func() { node.Intercept(nil) })
}

func (s *suite) distantNodes() {
	s.eachNode(func(n *iggytest.Node) { n.SetDelay(100 * time.Millisecond) })
	s.mend(func() { s.eachNode(func(n *iggytest.Node) { n.SetDelay(0) }) })
}

func (s *suite) forgetLogins() {
	node := s.busiestNode()
	before := node.Logins()
	node.Restart()
	testbed.Eventually(s.t, "a new login", func() bool { return node.Logins() > before })
}

// rebuildFor causes a rebuild of both feeds, and returns inside the target's, for the round's other faults to strike there.
func (s *suite) rebuildFor(reason string, cause func()) {
	markers := len(s.target.feed.scan().started)
	for _, side := range s.sides {
		side.rebuilds = append(side.rebuilds, reason)
	}
	cause()
	s.target.feed.awaitMarker(s.t, markers)
}

func (s *suite) wipe() {
	s.sim.Wipe()
	s.sim.Populate(50)
	s.floor = 0
}

// restore goes back to before what every sink has passed. The nodes are behind until the load has made up for it.
func (s *suite) restore() {
	s.unseen(func() {
		backup := s.floor - min(s.floor, 10+s.rng.Uint64N(30))
		s.floor = s.sim.HeadOp() + 10 // the load goes on meanwhile
		s.sim.Restore(backup)
	})
}

func (s *suite) request() {
	markers := len(s.target.feed.scan().started)
	s.sim.Populate(s.rng.IntN(1200))
	s.askHolderToRebuild()
	s.target.feed.awaitMarker(s.t, markers)
}

// longRebuild is over before the round's other faults strike: a bridge that is killed rightly loses what only it still had.
func (s *suite) longRebuild() {
	completed := len(s.target.feed.rebuilds())
	s.sim.Populate(200)
	s.eachNode(func(n *iggytest.Node) { n.SetCapacity(roomy, smallRing) })
	begun, release := s.slowListings()
	s.askHolderToRebuild()
	testbed.Eventually(s.t, "the listing to begin", begun)
	s.wrapRings()()
	release()
	testbed.Eventually(s.t, "the rebuild", func() bool { return len(s.target.feed.rebuilds()) > completed })
	s.eachNode(func(n *iggytest.Node) { n.SetCapacity(roomy, roomy) })
	s.awaitProgress()
}

// loseCheckpoint also kills every bridge, so that none remembers it.
func (s *suite) loseCheckpoint() {
	for _, b := range s.bridges {
		b.Kill()
	}
	s.target.deleteCheckpoint()
	s.target.rebuilds = append(s.target.rebuilds, "destination_lost")
	s.sim.Churn(20)
	for i := range s.bridges {
		s.startBridge(i)
	}
	events, _ := s.target.sinks()
	s.victim = s.holder(events)
}

// askHolderToRebuild asks the target's holder, which rebuilds the other feed too if it holds that as well.
func (s *suite) askHolderToRebuild() {
	events, _ := s.target.sinks()
	testbed.Eventually(s.t, "the holder to accept a rebuild request", func() bool {
		_, answer := s.bridges[s.holder(events)].Post("/rebuild", adminToken)
		return slices.Contains(strings.Split(answer, "\n"), "sink "+events+" will rebuild")
	})
}

func (s *suite) cut() {
	for _, proxy := range s.target.proxies() {
		proxy.Cut()
	}
}

func (s *suite) outage() {
	setDown(s.target, true)
	s.dwell(700 * time.Millisecond)
	setDown(s.target, false)
}

// slowLink ends by itself, since the load alone needs more than the link carries.
func (s *suite) slowLink() {
	target := s.target
	setLink(target, oneMegabit/2, 0)
	lift := sync.OnceFunc(func() { setLink(target, 0, 0) })
	time.AfterFunc(time.Second+time.Duration(s.rng.Int64N(int64(time.Second))), lift)
	s.mend(lift)
}

func (s *suite) distantBroker() {
	setLink(s.target, 0, 40*time.Millisecond)
	s.mend(func() { setLink(s.target, 0, 0) })
}

// killLeader restarts a lone broker at once. A cluster must first carry on without the node.
func (s *suite) killLeader() {
	if restart := s.target.killLeader(); len(s.target.proxies()) == 1 {
		restart()
		s.mend(s.acceptLostCommit)
	} else {
		s.mend(restart)
	}
}

// splitLeader cuts the events' leader off from the other nodes, but not from the bridges, which must find its successor.
// It goes by their word, since the suite's own consumers may be reading from the node that was cut off.
func (s *suite) splitLeader() {
	events, _ := s.target.sinks()
	defer s.target.Split(s.target.leader())()
	underWayUntil := time.Now().Add(time.Second)
	testbed.Eventually(s.t, events+" to commit on the larger side of the split", func() bool {
		return slices.ContainsFunc(s.bridges[:], func(b bridge) bool {
			return slices.ContainsFunc(b.sinks(), func(status connector.Status) bool {
				return status.Name == events && status.Ready && status.CompleteAt.After(underWayUntil)
			})
		})
	})
}

// acceptLostCommit allows for a lone broker that died as it committed. The judge still demands every change.
func (s *suite) acceptLostCommit() {
	events, _ := s.target.sinks()
	s.awaitProgress()
	testbed.Eventually(s.t, events+" to owe no rebuild", func() bool {
		return slices.ContainsFunc(s.bridges[s.holder(events)].sinks(), func(status connector.Status) bool {
			return status.Name == events && status.Role == connector.Active && status.Rebuilding == ""
		})
	})
	s.awaitProgress()
	// It comes after the round's own rebuild, or in its place, as the graver reason.
	want, got := s.target.rebuilds, s.target.forced()
	if last := len(got) - 1; got[last] == "destination_lost" && (slices.Equal(got[:last], want) || slices.Equal(got[:last], want[:len(want)-1])) {
		s.target.rebuilds = got
	}
}

func (s *suite) restartBridge() {
	s.bridges[s.victim].Kill()
	s.startBridge(s.victim)
}

func (s *suite) replaceBridge() {
	s.bridges[s.victim].Kill()
	s.mend(func() { s.startBridge(s.victim) })
}

func (s *suite) pauseBridge() {
	s.bridges[s.victim].Pause()
	s.mend(s.bridges[s.victim].Resume)
}

func (s *suite) stopBridge() {
	s.bridges[s.victim].stop()
	s.startBridge(s.victim)
}

// holder returns the bridge that last committed to a sink. One that has just woken may still think that it is active.
func (s *suite) holder(sink string) (holder int) {
	var latest time.Time
	testbed.Eventually(s.t, "a holder of "+sink, func() bool {
		for i, b := range s.bridges {
			for _, status := range b.sinks() {
				if status.Role == connector.Stopped {
					s.t.Fatalf("sink %s of bridge %d has stopped: %s", status.Name, b.PID(), status.Problem)
				}
				if status.Name == sink && status.Role == connector.Active && status.LastCommit.After(latest) {
					holder, latest = i, status.LastCommit
				}
			}
		}
		return !latest.IsZero()
	})
	return holder
}
