package e2e

import (
	"encoding/json"
	"flag"
	"net/http"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
	"iggybridge/internal/test/testbed"
)

func TestMain(m *testing.M) {
	setFlag("test.parallel", parallelTests()) // before the command line is read, which overrides it
	flag.Parse()
	if testing.Short() && flag.Lookup("test.run").Value.String() == "" {
		setFlag("test.run", "^TestSmoke")
	}
	testbed.Main(m)
}

func setFlag(name, value string) {
	if err := flag.Set(name, value); err != nil {
		panic(err)
	}
}

// parallelTests is more than there are cores, since these tests mostly wait.
func parallelTests() string {
	build, ok := debug.ReadBuildInfo()
	detectsRaces := ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	if detectsRaces {
		return "2" // the simulator and the brokers in this process are then too slow to share a core
	}
	if os.Getenv("KAFKA_LIBS") != "" {
		return "3" // each may start a JVM
	}
	return "8"
}

const adminToken = "rebuild-it-please"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A site is a simulated Iggy, and the settings of the bridges that follow it.
type site struct {
	t   *testing.T
	sim *iggytest.Server
	env testbed.Env
}

// newSite has an Iggy with some random history.
func newSite(t *testing.T, opts iggytest.Options) *site {
	s := newEmptySite(t, opts)
	s.sim.Churn(100)
	return s
}

func newEmptySite(t *testing.T, opts iggytest.Options) *site {
	sim, env := testbed.Iggy(t, opts)
	return &site{t, sim, env.With(testbed.Env{"BRIDGE_ADMIN_TOKEN": adminToken, "BRIDGE_INSTANCE": "first", "BRIDGE_LEASE": "1s"})}
}

// start runs a bridge with the site's settings and these changes to them.
func (s *site) start(changes testbed.Env) bridge {
	s.t.Helper()
	return bridge{testbed.StartBridge(s.t, s.env.With(changes)), s.t}
}

// awaitCommitted returns once one of the bridge's sinks has committed Iggy's last op.
func (s *site) awaitCommitted(b bridge) {
	s.t.Helper()
	b.await("to commit everything", func(status connector.Status) bool { return status.Op == s.sim.HeadOp() })
}

// load keeps the simulator changing, by 150 ops a second, until stop has returned.
func (s *site) load() (stop func()) { return s.repeat(func() { s.sim.Churn(3) }) }

// repeat calls change 50 times a second, until stop has returned.
func (s *site) repeat(change func()) (stop func()) {
	done := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		tick := time.Tick(20 * time.Millisecond)
		for {
			select {
			case <-tick:
				change()
			case <-done:
				return
			}
		}
	})
	stop = sync.OnceFunc(func() {
		close(done)
		running.Wait()
	})
	s.t.Cleanup(stop)
	return stop
}

// unseen makes changes while no bridge can reach Iggy.
func (s *site) unseen(changes func()) {
	for i := range s.sim.URLs() {
		s.sim.Node(i).SetDown(true)
		defer s.sim.Node(i).SetDown(false)
	}
	changes()
}

// roomy is a ring that no test fills.
const roomy = 1 << 20

// evict makes every node forget all but so many records of each ring.
func (s *site) evict(resource, activity int) {
	s.eachNode(func(n *iggytest.Node) {
		n.SetCapacity(resource, activity)
		n.SetCapacity(roomy, roomy)
	})
}

func (s *site) eachNode(do func(*iggytest.Node)) {
	for i := range s.sim.URLs() {
		do(s.sim.Node(i))
	}
}

// smallRing is a ring that [site.wrapRings] fills in about two seconds.
const smallRing = 800

// wrapRings commits 400 ops of activity a second, and returns once they have filled a small ring twice.
// They go on until stop has returned.
func (s *site) wrapRings() (stop func()) {
	goal := s.sim.HeadOp() + 2*smallRing
	stop = s.repeat(func() { s.sim.ChurnActivity(8) })
	testbed.Eventually(s.t, "the rings to wrap", func() bool { return s.sim.HeadOp() > goal })
	return stop
}

// expireActivity drops activity records that no bridge has read. Resource records remain to be rescued.
func (s *site) expireActivity() {
	s.unseen(func() {
		s.sim.ChurnResources(10)
		s.sim.ChurnActivity(10)
		s.evict(roomy, 1)
	})
}

// expireAll drops unread records of both rings.
func (s *site) expireAll() {
	s.unseen(func() {
		s.sim.ChurnResources(10)
		s.sim.ChurnActivity(10)
		s.evict(3, 3)
	})
}

// A rig is a site with one events sink, and a consumer of it.
type rig struct {
	*site
	feed *feed
	opts judge.Options
}

func newRig(t *testing.T, b broker, opts iggytest.Options) *rig {
	return newSite(t, opts).feeding(b)
}

// feeding gives the site's bridges the broker's events sink.
func (s *site) feeding(b broker) *rig {
	events, _ := b.sinks()
	s.env = s.env.With(b.env()).With(testbed.Env{"BRIDGE_SINKS": events})
	return &rig{site: s, feed: &feed{Reader: b.readEvents()}}
}

// useFile keeps the checkpoint in a file, and so allows repeats.
func (r *rig) useFile() {
	r.env = r.env.With(testbed.Env{"BRIDGE_CHECKPOINT": "file", "BRIDGE_STATE_DIR": r.t.TempDir()})
	r.opts.AtLeastOnce = true
}

// inBothModes runs a test with the checkpoint in each broker, and with it in a file.
func inBothModes(t *testing.T, test func(*testing.T, broker, *rig)) {
	t.Parallel()
	t.Run("broker", func(t *testing.T) {
		on(t, bothBrokers, func(t *testing.T, b broker) { test(t, b, newRig(t, b, iggytest.Options{})) })
	})
	t.Run("file", func(t *testing.T) {
		on(t, fileBrokers, func(t *testing.T, b broker) {
			r := newRig(t, b, iggytest.Options{})
			r.useFile()
			test(t, b, r)
		})
	})
}

// begin starts the first bridge, and waits until the feed has its snapshot and some changes.
func (r *rig) begin() bridge {
	r.t.Helper()
	b := r.start(nil)
	r.verify("initial")
	r.sim.Churn(20)
	r.verify("initial")
	r.awaitCommitted(b)
	return b
}

// verify judges the whole feed once it has caught up, and demands exactly these rebuilds.
func (r *rig) verify(rebuilds ...string) judge.Summary {
	r.t.Helper()
	return r.feed.verify(r.t, r.sim, r.opts, rebuilds...)
}

// progress makes a change, and waits until the feed has passed it.
func (r *rig) progress() {
	r.t.Helper()
	goal := r.sim.HeadOp() + 1
	r.sim.ChurnResources(1)
	testbed.Eventually(r.t, "the feed to move on", func() bool { return r.feed.reached(r.sim.LogID(), goal) })
}

// settle waits until b has delivered everything and owes no rebuild, for a test that cannot know how many there will be.
func (r *rig) settle(b bridge) (rebuilds []string) {
	r.t.Helper()
	b.await("to owe nothing", func(s connector.Status) bool { return s.Rebuilding == "" && s.Op == r.sim.HeadOp() })
	r.progress()
	return r.feed.rebuilds()
}

// A bridge is one run of the binary.
type bridge struct {
	*testbed.Process
	t *testing.T
}

// sinks returns nothing while the bridge does not answer.
func (b bridge) sinks() []connector.Status {
	var status struct{ Sinks []connector.Status }
	if code, body := b.Get("/status"); code == http.StatusOK {
		must(b.t, json.Unmarshal([]byte(body), &status))
	}
	return status.Sinks
}

// await returns the status of the first sink that meets cond.
func (b bridge) await(what string, cond func(connector.Status) bool) (found connector.Status) {
	b.t.Helper()
	testbed.Eventually(b.t, "the bridge "+what, func() bool {
		if b.Exited() {
			b.t.Fatalf("the bridge exited with %d, and was expected %s", b.Wait(), what)
		}
		for _, found = range b.sinks() {
			if cond(found) {
				return true
			}
		}
		return false
	})
	return found
}

func (b bridge) firstSink() connector.Status {
	b.t.Helper()
	return b.await("to answer", func(connector.Status) bool { return true })
}

func (b bridge) awaitActive() connector.Status {
	b.t.Helper()
	return b.await("to be active", func(s connector.Status) bool { return s.Role == connector.Active })
}

// awaitHolding is for a bridge with several sinks, which each find their turn in their own time.
func (b bridge) awaitHolding(sink string) {
	b.t.Helper()
	b.await("to hold "+sink, func(s connector.Status) bool { return s.Name == sink && s.Role == connector.Active })
}

func (b bridge) awaitLog(words string) {
	b.t.Helper()
	b.await("to log "+words, func(connector.Status) bool { return strings.Contains(b.Stderr(), words) })
}

// awaitTrouble waits until the bridge is not ready, and has failed n times for this cause.
func (b bridge) awaitTrouble(cause connector.Cause, n uint64) connector.Status {
	b.t.Helper()
	return b.await("to fail because of "+string(cause), func(s connector.Status) bool { return !s.Ready && s.Errors[cause] >= n })
}

func (b bridge) requestRebuild() {
	b.t.Helper()
	testbed.Eventually(b.t, "a rebuild request to be accepted", func() bool {
		code, _ := b.Post("/rebuild", adminToken)
		return code == http.StatusAccepted
	})
}

// stop ends the bridge with SIGTERM, and demands a clean exit.
func (b bridge) stop() {
	b.t.Helper()
	b.Terminate()
	if code := b.Wait(); code != 0 {
		b.t.Fatalf("the bridge exited with %d after SIGTERM", code)
	}
}

// wantRefusal demands that the bridge exits with 1 and names its reason.
func (b bridge) wantRefusal(mentions ...string) {
	b.t.Helper()
	if code := b.Wait(); code != 1 {
		b.t.Fatalf("the bridge exited with %d, want 1", code)
	}
	testbed.MustHold(b.t, b.Stderr(), mentions...)
}
