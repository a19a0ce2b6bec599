package main

import (
	"encoding/json"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
	"iggybridge/internal/test/testbed"
)

// .ci/image also runs this test against the image.
func TestEverySinkIsFedUntilACleanStop(t *testing.T) {
	t.Parallel()
	sim, settings := startIggy(t, iggytest.Options{})
	nats, kafka, topic := testbed.NATS(t), testbed.Kafka(t), testbed.Name(t)
	settings = settings.With(env{
		"BRIDGE_SINKS": "nats,kafka,nats-kv,kafka-state,stdout", "BRIDGE_HTTP_ADDR": testbed.FreeAddr(t),
		"BRIDGE_NATS_URL": nats.URL(), "BRIDGE_KAFKA_BROKERS": strings.Join(kafka.Brokers(), ","),
		"BRIDGE_KAFKA_TOPIC": topic, "BRIDGE_KAFKA_STATE_TOPIC": topic + "-state",
	})
	bridge := startReady(t, settings)
	sim.Churn(100)
	awaitFeed(t, sim, printed(bridge))
	awaitFeed(t, sim, nats.Read("IGGY_METADATA", "iggy.metadata.>").Values)
	awaitFeed(t, sim, kafka.Read(topic).Values)
	awaitState(t, sim, nats.Read("KV_iggy_metadata", ""))
	awaitState(t, sim, kafka.Read(topic+"-state"))

	mustHold(t, finish(t, 0, settings, "health"), "ok")
	mustHold(t, finish(t, 0, settings, "status"), "kafka-state  active")
	bridge.Terminate()
	if code := bridge.Wait(); code != 0 {
		t.Errorf("the exit code is %d, want 0", code)
	}
	for line := range strings.Lines(bridge.Stderr()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("a line of the log is not JSON: %s", line)
		}
	}
	mustHold(t, finish(t, 1, settings, "health"), "no bridge answers")
}

func awaitState(t *testing.T, sim *iggytest.Server, reader *testbed.Reader) {
	t.Helper()
	testbed.Eventually(t, "the state to equal the server's", func() bool {
		state := map[string][]byte{}
		for _, m := range reader.Messages() {
			key := m.Key + strings.ReplaceAll(strings.TrimPrefix(m.Subject, "$KV.iggy_metadata."), ".", "/")
			state[key] = m.Value
			if m.Value == nil || strings.HasPrefix(key, "_") {
				delete(state, key)
			}
		}
		return judge.State(state, sim, nil) == nil
	})
}

func TestWhatOnlyAnOperatorCanCureExitsWith1(t *testing.T) {
	t.Parallel()
	cases := map[string]func(*testing.T, *iggytest.Server) env{
		"BRIDGE_IGGY_PASSWORD": func(*testing.T, *iggytest.Server) env { return env{"BRIDGE_IGGY_PASSWORD": "wrong"} },
		"manage_servers":       func(_ *testing.T, sim *iggytest.Server) env { sim.SetPermitted(false); return nil },
		"Iggy 0.10":            func(_ *testing.T, sim *iggytest.Server) env { sim.Node(0).Intercept(iggytest.TooOld); return nil },
		"must be writable": func(t *testing.T, _ *iggytest.Server) env {
			return env{"BRIDGE_STATE_DIR": writeFile(t, t.TempDir(), "a-file", "")}
		},
		"BRIDGE_HTTP_ADDR": func(t *testing.T, _ *iggytest.Server) env {
			taken, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { taken.Close() })
			return env{"BRIDGE_HTTP_ADDR": taken.Addr().String()}
		},
		"compact": func(t *testing.T, _ *iggytest.Server) env { // and the healthy stdout sink ends with it
			kafka, topic := testbed.Kafka(t), testbed.Name(t)
			kafka.CreateTopic(topic, map[string]string{"cleanup.policy": "compact"})
			return env{"BRIDGE_SINKS": "stdout,kafka", "BRIDGE_KAFKA_BROKERS": kafka.Brokers()[0], "BRIDGE_KAFKA_TOPIC": topic}
		},
	}
	for cure, breakIt := range cases {
		t.Run(cure, func(t *testing.T) {
			t.Parallel()
			sim, settings := startIggy(t, iggytest.Options{})
			bridge := testbed.StartBridge(t, settings.With(breakIt(t, sim)))
			if code := bridge.Wait(); code != 1 {
				t.Errorf("the exit code is %d, want 1", code)
			}
			_, last, _ := strings.Cut(bridge.Stderr(), `"exiting"`)
			mustHold(t, last, cure)
		})
	}
}

func TestASecondProcessOnOneFolderIsRefused(t *testing.T) {
	t.Parallel()
	_, settings := startIggy(t, iggytest.Options{})
	settings["BRIDGE_STATE_DIR"] = t.TempDir()
	startReady(t, settings)
	mustHold(t, finish(t, 1, settings), "locked by another process")
}

func TestASinkThatStopsLeavesTheOthersRunning(t *testing.T) {
	t.Parallel()
	sim, settings := startIggy(t, iggytest.Options{})
	nats, folder := testbed.NATS(t), t.TempDir()
	writeFile(t, folder, "stdout.json", "{")
	settings = settings.With(env{"BRIDGE_STATE_DIR": folder, "BRIDGE_NATS_URL": nats.URL(), "BRIDGE_HTTP_ADDR": testbed.FreeAddr(t)})
	mustHold(t, finish(t, 1, settings), "stdout.json")

	bridge := testbed.StartBridge(t, settings.With(env{"BRIDGE_SINKS": "stdout,nats"}))
	awaitPage(t, bridge, "/readyz", http.StatusServiceUnavailable, "stdout is stopped")
	sim.Churn(20)
	awaitFeed(t, sim, nats.Read("IGGY_METADATA", "iggy.metadata.>").Values)
	mustHold(t, finish(t, 1, settings, "status"), "stdout.json")
	finish(t, 0, settings, "health")
}

func TestUntilEndsTheProcessWith0(t *testing.T) {
	t.Parallel()
	sim, settings := startIggy(t, iggytest.Options{})
	bridge := testbed.StartBridge(t, settings.With(env{
		"BRIDGE_START": "earliest", "BRIDGE_UNTIL": time.Now().Format(time.RFC3339Nano), "BRIDGE_HTTP_ADDR": "off",
		"BRIDGE_SINKS": "stdout,nats", "BRIDGE_NATS_URL": testbed.NATS(t).URL(),
	}))
	if code := bridge.Wait(); code != 0 {
		t.Errorf("the exit code is %d, want 0", code)
	}
	if _, err := judge.Feed(printed(bridge)(), sim, judge.Options{Start: judge.AfterOp(0)}); err != nil {
		t.Error(err)
	}
}

func TestOnlyTheHolderTakesARebuildRequest(t *testing.T) {
	t.Parallel()
	sim, settings := startIggy(t, iggytest.Options{})
	nats := testbed.NATS(t)
	settings = settings.With(env{"BRIDGE_SINKS": "nats", "BRIDGE_NATS_URL": nats.URL(), "BRIDGE_ADMIN_TOKEN": "open-sesame-please", "BRIDGE_LEASE": "5m"})
	holder := startReady(t, settings.With(env{"BRIDGE_INSTANCE": "first"}))
	standby := startReady(t, settings.With(env{"BRIDGE_INSTANCE": "second"}))

	if code, body := standby.Post("/rebuild", "open-sesame-please"); code != http.StatusConflict || !strings.Contains(body, "first") {
		t.Errorf("the standby answered %d %s", code, body)
	}
	if code, body := holder.Post("/rebuild", "open-sesame-please"); code != http.StatusAccepted {
		t.Errorf("the holder answered %d %s", code, body)
	}
	awaitPage(t, holder, "/metrics", http.StatusOK, `iggybridge_rebuilds_total{reason="requested",sink="nats",source="/iggy"} 1`)
	mustKeepSecret(t, holder, "open-sesame-please", iggytest.Password)

	holder.Terminate() // which must release the lease, as it outlasts the test
	awaitPage(t, standby, "/status", http.StatusOK, `"role": "active"`)
	sim.ChurnResources(10)
	if summary := awaitFeed(t, sim, nats.Read("IGGY_METADATA", "iggy.metadata.>").Values); summary.Rebuilds["requested"] != 1 {
		t.Errorf("the rebuilds are %v", summary.Rebuilds)
	}
}
