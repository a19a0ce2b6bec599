//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
	"iggybridge/internal/test/testbed"
)

// A procedure runs the commands under one heading of a page, in their order. It must run them all.
type procedure struct {
	t        *testing.T
	commands []string
	sim      *iggytest.Server
	nats     *testbed.NATSServer
	settings env
}

func follow(t *testing.T, heading string) *procedure {
	return followPage(t, "runbook.md", heading, iggytest.Options{})
}

func followPage(t *testing.T, page, heading string, options iggytest.Options) *procedure {
	skipIfShort(t)
	t.Parallel()
	text, err := os.ReadFile("../../docs/" + page)
	_, section, found := strings.Cut(string(text), "\n## "+heading+"\n")
	if !found {
		t.Fatalf("%s has no such heading (%v)", page, err)
	}
	section, _, _ = strings.Cut(section, "\n## ")
	if _, err := exec.LookPath("curl"); err != nil && strings.Contains(section, "curl") {
		t.Skip("these steps need curl")
	}
	p := &procedure{t: t, nats: testbed.NATS(t)}
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1) {
		p.commands = append(p.commands, block[1])
	}
	t.Cleanup(func() {
		if len(p.commands) > 0 && !t.Failed() {
			t.Errorf("these steps were not tested: %q", p.commands)
		}
	})
	bin := t.TempDir()
	if err := os.Symlink(testbed.Binary(t), filepath.Join(bin, "iggybridge")); err != nil {
		t.Fatal(err)
	}
	p.sim, p.settings = startIggy(t, options)
	p.settings = p.settings.With(env{
		"BRIDGE_SINKS": "nats", "BRIDGE_NATS_URL": p.nats.URL(), "BRIDGE_HTTP_ADDR": testbed.FreeAddr(t),
		"BRIDGE_ADMIN_TOKEN": "a-long-admin-token", "BRIDGE_LEASE": "1s", "PATH": bin + ":" + os.Getenv("PATH"), "no_proxy": "*",
	})
	return p
}

// try runs the next command, and may be called again for it.
func (p *procedure) try() *testbed.Process {
	return testbed.Start(p.t, exec.Command("sh", "-c", p.commands[0]), p.settings, "")
}

func (p *procedure) step(wantCode int, wants ...string) string {
	p.t.Helper()
	output := p.try().Finish(wantCode)
	mustHold(p.t, output, wants...)
	p.commands = p.commands[1:]
	return output
}

func (p *procedure) natsFeed() func() [][]byte {
	return p.nats.Read("IGGY_METADATA", "iggy.metadata.>").Values
}

func stop(bridge *testbed.Process) {
	bridge.Terminate()
	bridge.Finish(0)
}

// changeIDs returns the id of each change in a feed.
func changeIDs(feed [][]byte) (ids []string) {
	for _, body := range feed {
		var e struct{ ID, Type string }
		if json.Unmarshal(body, &e) == nil && strings.HasPrefix(e.Type, "iggy.metadata.change.") {
			ids = append(ids, e.ID)
		}
	}
	return ids
}

// recordsAfter counts the simulator's records.
func recordsAfter(sim *iggytest.Server, op uint64) int {
	return len(slices.DeleteFunc(slices.Clone(sim.Histories()[0].Records), func(r iggytest.Record) bool { return r.Op <= op }))
}

func TestRunbookTellsWhoMakesTheFeedLate(t *testing.T) {
	p := follow(t, "First look")
	p.settings["BRIDGE_IGGY_TIMEOUT"] = "1m"
	bridge := startReady(t, p.settings)

	answer := make(chan struct{})
	p.sim.Node(0).Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		select {
		case <-answer:
		case <-r.Context().Done():
		}
		return false
	})
	testbed.Eventually(t, "the status to blame Iggy while its answer is awaited", func() bool {
		status := p.try()
		status.Wait()
		return regexp.MustCompile(`which is slow\n\n.*LAG.*\nnats .* [\d.]+s `).MatchString(status.Stdout())
	})
	close(answer)

	p.nats.Proxy(0).SetDown(true)
	awaitPage(t, bridge, "/readyz", http.StatusServiceUnavailable, "NATS")
	p.step(1, "NATS")
	p.step(1, "ok    iggy ", "FAIL  nats: connect")
}

func TestRunbookMendsADamagedCheckpointWithNoChangeMissing(t *testing.T) {
	p := follow(t, "A checkpoint is damaged")
	bridge, feed, began := startReady(t, p.settings), p.natsFeed(), p.sim.HeadOp()
	p.sim.Churn(20)
	awaitFeed(t, p.sim, feed)
	stop(bridge)
	if _, err := p.nats.JetStream().Publish(t.Context(), "_iggybridge.IGGY_METADATA.checkpoint", []byte(`{"vers`)); err != nil {
		t.Fatal(err)
	}
	p.sim.Churn(20)
	mustHold(t, finish(t, 1, p.settings), "unreadable checkpoint", "iggybridge checkpoint reset")

	p.step(1, "damaged")
	p.step(0, "removed")
	bridge = testbed.StartBridge(t, p.settings)
	awaitPage(t, bridge, "/status", http.StatusOK, `"destination_lost": 1`)
	p.step(0, "equal to the server")
	awaitFeed(t, p.sim, feed)
	if got, want := len(changeIDs(feed())), recordsAfter(p.sim, began); got != want {
		t.Errorf("%d changes arrived, want %d", got, want)
	}
}

func TestRunbookResetsAfterARestore(t *testing.T) {
	p := follow(t, "Iggy was restored")
	bridge, feed, backup := startReady(t, p.settings), p.natsFeed(), p.sim.HeadOp()
	p.sim.Churn(20)
	awaitFeed(t, p.sim, feed)
	p.sim.Restore(backup)
	awaitPage(t, bridge, "/readyz", http.StatusServiceUnavailable, "behind")

	p.step(1, "behind the cursor")
	p.step(0, "will rebuild")
	awaitPage(t, bridge, "/status", http.StatusOK, `"reset": 1`)
	p.step(0, "equal to the server")
	awaitFeed(t, p.sim, feed)
}

func TestRunbookSendsExactlyTheLastHour(t *testing.T) {
	var ago atomic.Int64
	ago.Store(int64(2 * time.Hour))
	p := followPage(t, "operating.md", "Replay to a new topic", iggytest.Options{Now: func() time.Time { return time.Now().Add(-time.Duration(ago.Load())) }})
	kafka, older := testbed.OwnKafka(t), p.sim.HeadOp()
	p.settings["BRIDGE_KAFKA_BROKERS"] = kafka.Brokers()[0]
	ago.Store(int64(30 * time.Minute))
	p.sim.Churn(20)

	p.try().Finish(0)
	replay, want := kafka.Read("replay-1"), recordsAfter(p.sim, older)
	testbed.Eventually(t, "the replay to be read", func() bool { return len(changeIDs(replay.Values())) >= want })
	if got := len(changeIDs(replay.Values())); got != want {
		t.Errorf("%d changes arrived, want %d", got, want)
	}
	p.step(0, "the checkpoint wins")
}

func TestRunbookMovesTheFeedInOneStepWithNoGap(t *testing.T) {
	p := followPage(t, "operating.md", "Continue a feed from its cursor", iggytest.Options{})
	bridge, old, began := startReady(t, p.settings), p.natsFeed(), p.sim.HeadOp()
	p.sim.Churn(20)
	awaitFeed(t, p.sim, old)
	stop(bridge)
	p.sim.Churn(20)

	kafka, topic := testbed.Kafka(t), testbed.Name(t)
	cursor := strings.TrimSpace(p.step(0, "mc1_"))
	p.settings = p.settings.With(env{"BRIDGE_SINKS": "kafka", "BRIDGE_START": cursor, "BRIDGE_KAFKA_BROKERS": kafka.Brokers()[0], "BRIDGE_KAFKA_TOPIC": topic})
	bridge = startReady(t, p.settings)
	_, answer := bridge.Post("/rebuild", p.settings["BRIDGE_ADMIN_TOKEN"])
	mustHold(t, answer, "will rebuild")
	awaitPage(t, bridge, "/status", http.StatusOK, `"requested": 1`)
	mustHold(t, finish(t, 0, p.settings, "verify", "kafka"), "equal to the server")

	moved := kafka.Read(topic).Values
	testbed.Eventually(t, "the two feeds to hold every change between them", func() bool {
		return judge.CaughtUp(moved(), p.sim, nil) && len(slices.Compact(slices.Sorted(slices.Values(changeIDs(append(old(), moved()...)))))) == recordsAfter(p.sim, began)
	})
}

func TestRunbookPassesTheEventThatHoldsARoute(t *testing.T) {
	p := follow(t, "A route is held")
	var toldOfSkip atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case bytes.Contains(body, []byte("poison")):
			w.WriteHeader(http.StatusBadRequest)
		case bytes.Contains(body, []byte(`"reason":"skipped"`)):
			toldOfSkip.Store(true)
		}
	}))
	defer receiver.Close()
	p.settings = p.settings.With(env{"BRIDGE_ROUTES": "alerts", "BRIDGE_ROUTE_ALERTS_TO": receiver.URL, "BRIDGE_LEASE": "1m"})
	bridge := startReady(t, p.settings)

	p.sim.CreateStream("poison")
	testbed.Eventually(t, "the route to be held", func() bool {
		_, unready := bridge.Get("/readyz")
		return strings.Contains(unready, "400")
	})
	p.step(1, "iggy.entity.streams.created", "400")
	p.step(0, "route alerts skips event ")
	bridge.AwaitReady()
	testbed.Eventually(t, "the gap to arrive", toldOfSkip.Load)
}

func TestRunbookRecoversFromAnUpgradeOfIggy(t *testing.T) {
	p := follow(t, "Iggy was upgraded")
	createUser := func() { p.sim.Grant(p.sim.CreateUser("bridge"), iggytest.Global("manage_servers")) }
	createUser()
	p.settings = p.settings.With(env{"BRIDGE_IGGY_TOKEN": "", "BRIDGE_IGGY_USERNAME": "bridge", "BRIDGE_IGGY_PASSWORD": iggytest.Password})
	bridge := startReady(t, p.settings)

	p.sim.Wipe()
	awaitPage(t, bridge, "/readyz", http.StatusServiceUnavailable, "An upgrade of Iggy")
	p.step(1, "wrong credentials", "An upgrade of Iggy")
	createUser()
	awaitPage(t, bridge, "/status", http.StatusOK, `"reset": 1`)
}

func TestRunbookGivesTheCommandsForARaisedRetentionAndARemovedRoute(t *testing.T) {
	p := follow(t, "Raise a retention, or remove a route")
	kafka := testbed.OwnKafka(t).Brokers()[0]
	p.settings = p.settings.With(env{"BRIDGE_SINKS": "nats,kafka", "BRIDGE_KAFKA_BROKERS": kafka})
	withRoutes := p.settings.With(env{"BRIDGE_ROUTES": "sales,hr", "BRIDGE_ROUTE_SALES_TO": "nats", "BRIDGE_ROUTE_HR_TO": "kafka"})
	startReady(t, withRoutes)
	if output := finish(t, 0, withRoutes, "check"); strings.Contains(output, "no route") {
		t.Errorf("a route that is listed counts as removed:\n%s", output)
	}

	p.settings["BRIDGE_RETENTION"] = "30d"
	p.step(0,
		"nats stream edit IGGY_METADATA --max-age=720h0m0s",
		"kafka-configs.sh --bootstrap-server "+kafka+" --alter --entity-type topics --entity-name iggy.metadata --add-config retention.ms=2592000000",
		"nats stream rm IGGY_ROUTE_SALES",
		"kafka-topics.sh --bootstrap-server "+kafka+` --delete --topic 'iggy\.route\.hr'`,
		`--delete --topic 'iggy\.route\.hr\.checkpoint'`)
}

func TestRunbookUpgradesWithNoGap(t *testing.T) {
	p := follow(t, "Upgrade or roll back")
	old := startReady(t, p.settings.With(env{"BRIDGE_INSTANCE": "old", "BRIDGE_HTTP_ADDR": ""}))
	p.step(0, "ok    nats: checkpoint")

	fresh := testbed.StartBridge(t, p.settings)
	awaitPage(t, fresh, "/readyz?routes=false", http.StatusOK, "ok")
	stop(old)
	p.sim.Churn(20)
	awaitFeed(t, p.sim, p.natsFeed())
	fresh.AwaitReady()
	p.step(0, "active")
}

func TestRunbookTriesAnAlert(t *testing.T) {
	p := follow(t, "Try an alert")
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	p.settings = p.settings.With(env{"BRIDGE_ROUTES": "alerts", "BRIDGE_ROUTE_ALERTS_TO": receiver.URL})
	delete(p.settings, "BRIDGE_NATS_URL") // it needs no broker
	delete(p.settings, "BRIDGE_SINKS")
	p.step(0, "took the test event", "HTTP 200")
}
