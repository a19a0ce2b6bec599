package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

// A scene is a rig whose Iggy holds only what the test has scripted, so that each event can be foretold.
type scene struct {
	*rig
	broker  broker
	running bridge
	routes  []*sceneRoute
	// fences counts the streams that [scene.catchUp] has created.
	fences int
}

func newScene(t *testing.T, b broker) *scene {
	s := newEmptySite(t, iggytest.Options{})
	s.env["BRIDGE_LEASE"] = "2s"
	return &scene{rig: s.feeding(b), broker: b}
}

// natsScene is for a test that one broker suffices for.
func natsScene(t *testing.T) *scene {
	t.Parallel()
	return newScene(t, oneNATS(t))
}

// open starts the bridge, and waits until every route has sent the state at its start.
func (s *scene) open() {
	s.t.Helper()
	s.running = s.start(nil)
	s.awaitSynced(1)
}

// awaitSynced waits for a notice, which passes every filter.
func (s *scene) awaitSynced(times int) {
	s.t.Helper()
	for _, route := range s.routes {
		route.await(fmt.Sprintf("synced, %d times", times), func(sent tales) bool { return len(sent.ofType("synced")) >= times })
	}
}

// lose makes changes while the bridge is stopped, and has Iggy evict all but the rescued ones.
// It returns once every route has mended the loss.
func (s *scene) lose(lost, rescued func()) {
	s.t.Helper()
	s.running.stop()
	lost()
	before := s.resourceRecords()
	rescued()
	s.evict(s.resourceRecords()-before, 1)
	s.running = s.start(nil)
	s.awaitSynced(2)
}

func (s *scene) resourceRecords() (count int) {
	histories := s.sim.Histories()
	for _, r := range histories[len(histories)-1].Records {
		if !r.In([]string{"consumer_group_members", "sessions"}) {
			count++
		}
	}
	return count
}

// evictSessions opens sessions that no bridge will see, and leaves every resource record.
func (s *scene) evictSessions() {
	s.sim.OpenSession()
	s.sim.OpenSession()
	s.evict(roomy, 1)
}

// snapshot asks for one, and waits until the feed has it.
func (s *scene) snapshot() {
	s.t.Helper()
	before := len(s.feed.rebuilds())
	s.running.requestRebuild()
	s.awaitSnapshots(before + 1)
}

func (s *scene) awaitSnapshots(count int) {
	s.t.Helper()
	testbed.Eventually(s.t, fmt.Sprintf("the feed to hold %d snapshots", count), func() bool { return len(s.feed.rebuilds()) >= count })
}

// fencePrefix begins the names of the streams that [scene.catchUp] creates. It is within the sales team's scope.
const fencePrefix = "sales-fence-"

// catchUp creates a stream, and waits until these routes have sent it. What they have not sent by then, they never will.
func (s *scene) catchUp(routes ...*sceneRoute) {
	s.t.Helper()
	s.fences++
	name := fmt.Sprint(fencePrefix, s.fences)
	s.sim.CreateStream(name)
	for _, route := range routes {
		route.awaitStream(name)
	}
}

// ask runs a command that reads the feed, and returns its answer. A refusal fails the test, which goes on.
func (s *scene) ask(args ...string) string {
	s.t.Helper()
	p := testbed.StartBridge(s.t, s.env, args...)
	if code := p.Wait(); code != 0 {
		s.t.Errorf("%s exited with %d: %s", args, code, p.Stderr())
	}
	return p.Stdout()
}

// log returns what that command tells, with these flags.
func (s *scene) log(flags ...string) (logged tales) {
	s.t.Helper()
	for line := range strings.Lines(s.ask(append([]string{"log", "--json"}, flags...)...)) {
		logged = append(logged, readTale(s.t, []byte(line)))
	}
	return logged.news()
}

// A sceneRoute is a route to the feed's own broker, and a consumer of it.
type sceneRoute struct {
	t    *testing.T
	name string
	read func() [][]byte
}

func (s *scene) route(name string, settings testbed.Env) *sceneRoute {
	route := &sceneRoute{s.t, name, s.withBrokerRoute(s.broker, name, settings)}
	s.routes = append(s.routes, route)
	return route
}

func (r *sceneRoute) sent() tales { return readTales(r.t, r.read()) }

func (r *sceneRoute) news() tales { return r.sent().news() }

func (r *sceneRoute) await(what string, cond func(sent tales) bool) {
	r.t.Helper()
	testbed.Eventually(r.t, "the route "+r.name+" to send "+what, func() bool { return cond(r.sent()) })
}

// awaitStream waits for an event that gives a stream this name.
func (r *sceneRoute) awaitStream(name string) {
	r.t.Helper()
	r.await("the stream "+name, func(sent tales) bool {
		return slices.ContainsFunc(sent, func(e tale) bool { return e.Data.Names["stream"] == name })
	})
}

// tellers returns what a route and log, which has these flags, each tell of the same feed.
func (s *scene) tellers(route *sceneRoute, flags ...string) map[string]tales {
	s.t.Helper()
	return map[string]tales{"the route": route.news(), "log": s.log(flags...)}
}
