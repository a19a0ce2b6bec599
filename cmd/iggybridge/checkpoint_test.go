package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/admin"
	"iggybridge/internal/test/testbed"
)

func TestACheckpointIsShownAndResetOnlyOnceItsHolderIsDead(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	sim, settings := startIggy(t, iggytest.Options{})
	kafka, topic := testbed.Kafka(t), testbed.Name(t)
	brokers := env{
		"BRIDGE_SINKS": "nats,kafka,nats-kv,stdout", "BRIDGE_STATE_DIR": t.TempDir(), "BRIDGE_HTTP_ADDR": testbed.FreeAddr(t),
		"BRIDGE_NATS_URL": testbed.NATS(t).URL(), "BRIDGE_KAFKA_BROKERS": kafka.Brokers()[0], "BRIDGE_KAFKA_TOPIC": topic,
	}
	if shown := finish(t, 0, brokers, "checkpoint"); strings.Count(shown, "no checkpoint") != 4 {
		t.Errorf("before the first start:\n%s", shown)
	}
	bridge := startReady(t, settings.With(brokers).With(env{"BRIDGE_INSTANCE": "first", "BRIDGE_LEASE": "6s"}))
	var status admin.Status
	if err := json.Unmarshal([]byte(finish(t, 0, brokers, "status", "--json")), &status); err != nil {
		t.Fatal(err)
	}
	for _, sink := range status.Sinks {
		holder := "holder    first/"
		if sink.Name == "stdout" {
			holder = "locked the folder"
		}
		mustHold(t, finish(t, 0, brokers, "checkpoint", sink.Name), holder, fmt.Sprint("op ", sim.HeadOp()), "cursor    "+string(sink.Cursor), "mc1_")
	}

	resetAll := func(wantCode int, want string) {
		var resets []*testbed.Process
		for _, sink := range status.Sinks {
			resets = append(resets, testbed.StartBridge(t, brokers, "checkpoint", "reset", sink.Name, "--yes"))
		}
		for _, reset := range resets {
			mustHold(t, reset.Finish(wantCode), want)
		}
	}
	resetAll(1, "stop ")
	awaitPage(t, bridge, "/readyz", http.StatusOK, "ok")
	bridge.Kill()
	resetAll(0, "removed the checkpoint")
	if shown := finish(t, 0, brokers, "checkpoint"); strings.Count(shown, "no checkpoint") != 4 {
		t.Errorf("after the resets:\n%s", shown)
	}
}

func TestAResetAsksFirst(t *testing.T) {
	t.Parallel()
	settings := env{"BRIDGE_STATE_DIR": t.TempDir()}
	writeFile(t, settings["BRIDGE_STATE_DIR"], "stdout.json", "{")
	answer := func(text string, wantCode int) string {
		cmd := exec.Command(testbed.Binary(t), "checkpoint", "reset", "stdout")
		cmd.Stdin = strings.NewReader(text)
		return testbed.Start(t, cmd, settings, "").Finish(wantCode)
	}
	for _, no := range []string{"", "\n", "no\n", "yesterday\n"} {
		mustHold(t, answer(no, 1), "damaged", "[y/N]", "nothing was removed")
	}
	mustHold(t, answer("Y\r\n", 0), "removed the checkpoint")
	mustHold(t, answer("", 0), "no checkpoint")
}

func TestANewerBridgesCheckpointIsNotReset(t *testing.T) {
	t.Parallel()
	_, settings := startIggy(t, iggytest.Options{})
	nats := testbed.NATS(t)
	settings = settings.With(env{"BRIDGE_SINKS": "nats", "BRIDGE_NATS_URL": nats.URL()})
	startReady(t, settings).Kill()
	if _, err := nats.JetStream().Publish(t.Context(), "_iggybridge.IGGY_METADATA.checkpoint", []byte(`{"version":9}`)); err != nil {
		t.Fatal(err)
	}
	mustHold(t, finish(t, 1, settings, "checkpoint", "reset", "nats", "--yes"), "nothing was removed", "run the newer bridge")
}
