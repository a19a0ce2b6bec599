package main

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

func TestCheckFailsOnALikelyTypoAndNamesWhatIsIgnored(t *testing.T) {
	t.Parallel()
	_, settings := startIggy(t, iggytest.Options{})
	settings["BRIDGE_PORT"] = "tcp://10.0.0.1:8099"
	output := finish(t, 0, settings.With(env{"BRIDGE_COLOUR": "blue", "BRIDGE_KAFKA_TOPIC": "t"}), "check")
	mustHold(t, output, `warn  settings: "BRIDGE_COLOUR"`, "warn  settings: BRIDGE_KAFKA_TOPIC: ignored")
	if strings.Contains(output, "BRIDGE_PORT") {
		t.Errorf("a service link is mentioned:\n%s", output)
	}

	type result struct{ Check, Result, Detail string }
	var answer struct {
		OK     bool
		Checks []result
	}
	check := testbed.StartBridge(t, settings.With(env{"BRIDGE_KAFKA_URL": "kafka"}), "check", "--json")
	check.Finish(1)
	want := result{"settings", "fail", `"BRIDGE_KAFKA_URL" is not a setting and is ignored: the nearest name is BRIDGE_KAFKA_BROKERS`}
	if err := json.Unmarshal([]byte(check.Stdout()), &answer); err != nil || answer.OK || !slices.Contains(answer.Checks, want) {
		t.Errorf("got %s (%v)", check.Stdout(), err)
	}
}

func TestCheckFailsIfAnotherProgramHasTheAdminAddress(t *testing.T) {
	t.Parallel()
	_, settings := startIggy(t, iggytest.Options{})
	other := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(other.Close)
	mustHold(t, finish(t, 1, settings.With(env{"BRIDGE_HTTP_ADDR": other.Listener.Addr().String()}), "check"), "FAIL  admin address")

	settings["BRIDGE_HTTP_ADDR"] = startReady(t, settings.With(env{"BRIDGE_INSTANCE": "first"})).Addr()
	mustHold(t, finish(t, 0, settings, "check"), "warn  admin address", `a bridge is running there (instance "first"`)
}

func TestCheckWarnsWhileABridgeHasTheFolder(t *testing.T) {
	t.Parallel()
	_, settings := startIggy(t, iggytest.Options{})
	settings["BRIDGE_STATE_DIR"] = t.TempDir()
	bridge := startReady(t, settings)
	mustHold(t, finish(t, 0, settings, "check"), "warn  checkpoint folder", "has locked it")
	finish(t, 1, settings)
	bridge.Terminate()
	bridge.Finish(0)
	mustHold(t, finish(t, 0, settings, "check"), "ok    checkpoint folder")
}

func TestABrokersErrorNamesTheVariablesOfItsOwnSink(t *testing.T) {
	t.Parallel()
	_, settings := startIggy(t, iggytest.Options{})
	nats := testbed.NATS(t).URL()
	output := finish(t, 1, settings.With(env{
		"BRIDGE_SINKS": "near:nats,far:kafka,astray:kafka", "BRIDGE_ROUTES": "hook", "BRIDGE_ROUTE_HOOK_TO": "far",
		"BRIDGE_SINK_NEAR_URL": nats, "BRIDGE_SINK_NEAR_REPLICAS": "3",
		"BRIDGE_SINK_FAR_BROKERS": testbed.Kafka(t).Brokers()[0], "BRIDGE_SINK_FAR_TOPIC": testbed.Name(t), "BRIDGE_SINK_FAR_REPLICATION": "9",
		"BRIDGE_SINK_ASTRAY_BROKERS": strings.TrimPrefix(nats, "nats://"), "BRIDGE_SINK_ASTRAY_TLS_ENABLED": "true",
	}), "check")
	mustHold(t, output, "FAIL  hook: ", "BRIDGE_SINK_NEAR_REPLICAS", "BRIDGE_SINK_FAR_REPLICATION", "BRIDGE_SINK_ASTRAY_TLS_ENABLED")
	if strings.Contains(output, "BRIDGE_NATS_") || strings.Contains(output, "BRIDGE_KAFKA_") {
		t.Errorf("this names variables that these sinks do not read:\n%s", output)
	}
}

func TestCheckFailsOnALockThatTheBridgeCouldNotOpen(t *testing.T) {
	t.Parallel()
	_, settings := startIggy(t, iggytest.Options{})
	settings["BRIDGE_STATE_DIR"] = t.TempDir()
	if err := os.Mkdir(filepath.Join(settings["BRIDGE_STATE_DIR"], "lock"), 0o700); err != nil {
		t.Fatal(err)
	}
	finish(t, 1, settings)
	mustHold(t, finish(t, 1, settings, "check"), "FAIL  checkpoint folder")
}

func TestCheckWarnsOfARetentionThatWouldLoseTheSnapshot(t *testing.T) {
	t.Parallel()
	_, settings := startIggy(t, iggytest.Options{})
	kafka := testbed.Kafka(t)
	settings = settings.With(env{
		"BRIDGE_SINKS": "nats,kafka", "BRIDGE_RETENTION": "1h",
		"BRIDGE_NATS_URL": testbed.NATS(t).URL(), "BRIDGE_KAFKA_BROKERS": kafka.Brokers()[0], "BRIDGE_KAFKA_TOPIC": testbed.Name(t),
	})
	tooRare, warnings := settings.With(env{"BRIDGE_REBUILD_INTERVAL": "2h"}), []string{"warn  nats: retention", "warn  kafka: retention"}
	mustHold(t, finish(t, 0, tooRare, "check"), warnings...)
	if output := finish(t, 0, settings, "check"); strings.Contains(output, "warn") {
		t.Errorf("nothing is amiss before the first start, but:\n%s", output)
	}
	startReady(t, settings)
	if output := finish(t, 0, settings, "check"); strings.Contains(output, "warn") {
		t.Errorf("the default interval follows the retention, but:\n%s", output)
	}
	mustHold(t, finish(t, 0, tooRare.With(env{"BRIDGE_RETENTION": "1y"}), "check"), append(warnings, "BRIDGE_RETENTION")...)
}

func TestCheckHoldsTheSettingsAgainstTheCheckpoint(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	_, prod := startIggy(t, iggytest.Options{})
	_, staging := startIggy(t, iggytest.Options{Seed: 7})
	nats := env{"BRIDGE_SINKS": "nats", "BRIDGE_NATS_URL": testbed.NATS(t).URL(), "BRIDGE_LEASE": "10s"}
	prod, staging = prod.With(nats), staging.With(nats)
	bridge := startReady(t, prod)

	mustHold(t, finish(t, 0, prod.With(env{"BRIDGE_START": "earliest"}), "check"), "the checkpoint wins", "new topic or stream")
	mustHold(t, finish(t, 1, prod.With(env{"BRIDGE_SOURCE": "/other"}), "check"), "written under the source")
	mustHold(t, finish(t, 1, staging, "check"), "another cluster", "BRIDGE_CLUSTER")
	finish(t, 0, staging.With(env{"BRIDGE_CLUSTER": "staging"}), "check")
	startReady(t, staging.With(env{"BRIDGE_CLUSTER": "staging"}))
	awaitVerified(t, staging.With(env{"BRIDGE_CLUSTER": "staging"}))
	awaitVerified(t, prod)

	bridge.Terminate()
	bridge.Finish(0)
	mustHold(t, finish(t, 0, staging, "check"), "will publish a reset")
	mustHold(t, finish(t, 1, staging.With(env{"BRIDGE_ON_RESET": "stop"}), "check"), "BRIDGE_ON_RESET")
}

func TestEveryCommandGetsPastASilentAddress(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	_, settings := startIggy(t, iggytest.Options{})
	silent, err := net.Listen("tcp", "127.0.0.1:0") // which never accepts
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { silent.Close() })
	nats, kafka := testbed.NATS(t), testbed.Kafka(t)
	settings = settings.With(env{"BRIDGE_SINKS": "nats,kafka", "BRIDGE_NATS_URL": nats.URL(), "BRIDGE_KAFKA_BROKERS": kafka.Brokers()[0], "BRIDGE_KAFKA_TOPIC": testbed.Name(t)})
	startReady(t, settings)
	for _, name := range []string{"BRIDGE_NATS_URL", "BRIDGE_KAFKA_BROKERS"} {
		settings[name] = silent.Addr().String() + "," + settings[name]
	}

	commands := []*testbed.Process{testbed.StartBridge(t, settings, "check")}
	settings["BRIDGE_IGGY_URL"], settings["BRIDGE_IGGY_TIMEOUT"] = "http://"+silent.Addr().String()+","+settings["BRIDGE_IGGY_URL"], "2s"
	var tails []*testbed.Process
	for _, sink := range []string{"nats", "kafka"} {
		commands = append(commands, testbed.StartBridge(t, settings, "verify", sink), testbed.StartBridge(t, settings, "checkpoint", sink))
		tails = append(tails, testbed.StartBridge(t, settings, "tail", sink, "--json"))
	}
	for _, command := range commands {
		command.Finish(0)
	}
	for _, tail := range tails {
		testbed.Eventually(t, "the feed to be printed", func() bool { return len(printed(tail)()) > 0 || tail.Exited() })
		if line, _, _ := strings.Cut(tail.Stdout(), "\n"); !json.Valid([]byte(line)) || !strings.Contains(line, "rebuild.started") {
			t.Errorf("tail began with %q", line)
		}
	}
}

func TestARefusalNamesStrayWhiteSpaceInThePassword(t *testing.T) {
	t.Parallel()
	_, settings := startIggy(t, iggytest.Options{})
	folder := t.TempDir()
	settings = settings.With(env{"BRIDGE_IGGY_PASSWORD": "", "BRIDGE_LOG_LEVEL": "error"})
	for _, ending := range []string{" \n", "\n \n"} {
		settings["BRIDGE_IGGY_PASSWORD_FILE"] = writeFile(t, folder, "password", iggytest.Password+ending)
		for _, command := range []string{"run", "check", "verify"} {
			output := finish(t, 1, settings.With(env{"BRIDGE_SINKS": "stdout,nats", "BRIDGE_NATS_URL": testbed.NATS(t).URL()}), command)
			_, refusal, _ := strings.Cut(output, "wrong credentials")
			mustHold(t, refusal, "BRIDGE_IGGY_PASSWORD_FILE gives ends in white space")
			if strings.Contains(refusal, "a part of it; what") {
				t.Errorf("%s gives the hint twice:\n%s", command, output)
			}
		}
	}
	writeFile(t, folder, "password", iggytest.Password+"\r\n\r\n")
	finish(t, 0, settings, "check")
}

func TestWhatStandsBeforeIggyIsBlamedForItsOwnFaults(t *testing.T) {
	t.Parallel()
	_, settings := startIggy(t, iggytest.Options{})
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no upstream", http.StatusBadGateway) }))
	t.Cleanup(gateway.Close)
	// Only the proxy is contacted, which a loopback address would go round.
	throughProxy := func(proxy string) env {
		return env{"BRIDGE_IGGY_URL": "iggy.invalid", "HTTP_PROXY": "http://ada:hunter2@" + proxy, "NO_PROXY": "", "no_proxy": ""}
	}
	for want, changes := range map[string]env{
		"a proxy or gateway may have answered": {"BRIDGE_IGGY_URL": gateway.URL},
		"(HTTP_PROXY): HTTP 502":               throughProxy(gateway.Listener.Addr().String()),
		"the proxy cannot be reached":          throughProxy(testbed.FreeAddr(t)),
	} {
		output := finish(t, 1, settings.With(changes), "check")
		mustHold(t, output, want)
		if strings.Contains(output, "the node runs") || strings.Contains(output, "hunter2") {
			t.Errorf("this blames Iggy, or shows the proxy's password:\n%s", output)
		}
		awaitPage(t, testbed.StartBridge(t, settings.With(changes)), "/readyz", http.StatusServiceUnavailable, want)
	}
}

func TestWhatASinkWarnsOfIsARowOfCheck(t *testing.T) {
	t.Parallel()
	_, settings := startIggy(t, iggytest.Options{})
	settings = settings.With(env{
		"BRIDGE_SINKS": "nats,kafka", "BRIDGE_ROUTES": "team", "BRIDGE_ROUTE_TEAM_TO": "nats",
		"BRIDGE_NATS_URL": testbed.NATS(t).URL(), "BRIDGE_KAFKA_BROKERS": testbed.Kafka(t).Brokers()[0], "BRIDGE_KAFKA_TOPIC": testbed.Name(t),
	})
	startReady(t, settings)
	raised := settings.With(env{"BRIDGE_RETENTION": "30d"})

	check := testbed.StartBridge(t, raised, "check")
	check.Finish(0)
	for _, row := range []string{
		`(?m)^warn  nats: .* run: nats stream edit IGGY_METADATA --max-age=720h0m0s$`,
		`(?m)^warn  kafka: .* run: kafka-configs.sh .* retention.ms=2592000000$`,
		`(?m)^warn  team: .* run: nats stream edit IGGY_ROUTE_TEAM --max-age=720h0m0s$`,
	} {
		if rows := regexp.MustCompile(row).FindAllString(check.Stdout(), -1); len(rows) != 1 {
			t.Errorf("want one row like %s in:\n%s", row, check.Stdout())
		}
	}
	mustLack(t, check.Stderr(), "BRIDGE_RETENTION")

	asJSON := finish(t, 0, raised.With(env{"BRIDGE_LOG_LEVEL": "error"}), "check", "--json")
	mustHold(t, asJSON, `{"check":"nats","result":"warn",`, `{"check":"kafka","result":"warn",`)
}
