package main

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
	"iggybridge/internal/test/testbed"
	"iggybridge/internal/test/testkey"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestTheManualShowsThisProgram(t *testing.T) {
	program, _ := os.ReadFile("main.go")
	manual, err := os.ReadFile("../own-sink.md")
	if err != nil || !bytes.Contains(manual, []byte("```go\n"+string(program)+"```")) {
		t.Errorf("own-sink.md lacks main.go as it is (%v)", err)
	}
}

// A receiver keeps the lines that were posted to each path.
type receiver struct {
	sync.Mutex
	lines map[string][][]byte
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	r.Lock()
	defer r.Unlock()
	switch {
	case request.Header.Get("Authorization") != "Bearer hunter2":
		w.WriteHeader(http.StatusUnauthorized)
	case bytes.Count(body, []byte("\n")) > 7:
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	default:
		for line := range bytes.Lines(body) {
			r.lines[request.URL.Path] = append(r.lines[request.URL.Path], bytes.TrimSpace(line))
		}
	}
}

func (r *receiver) at(path string) [][]byte {
	r.Lock()
	defer r.Unlock()
	return r.lines[path]
}

func TestAnOutsideModuleGetsTheWholeProgram(t *testing.T) {
	binary := os.Getenv("OWN_SINK_BINARY")
	if binary == "" {
		t.Skip("set OWN_SINK_BINARY to a build of main.go in a module of its own, as .ci/own-sink does")
	}
	t.Setenv("TESTBED_BINARY", binary)
	lake := &receiver{lines: map[string][][]byte{}}
	server := httptest.NewServer(lake)
	t.Cleanup(server.Close)
	sim, settings := testbed.Iggy(t, iggytest.Options{})
	sim.Churn(50)
	settings = settings.With(testbed.Env{"BRIDGE_SINKS": "lake", "BRIDGE_STATE_DIR": t.TempDir(), "BRIDGE_HTTP_ADDR": testbed.FreeAddr(t)})

	testbed.MustHold(t, testbed.Finish(t, 0, nil, "--help"), "stdout, lake", "BRIDGE_LAKE_TOKEN_FILE", "BRIDGE_LAKE_BATCH (default 500)")
	testbed.MustHold(t, testbed.Finish(t, 2, settings.With(testbed.Env{"BRIDGE_LAKE_BATCH": "0", "BRIDGE_LAKE_TOKN": "x", "BRIDGE_LEASE": "5"})),
		"BRIDGE_LAKE_URL: it is missing", "BRIDGE_LAKE_TOKEN: it is missing", "BRIDGE_LAKE_BATCH:", "nearest name is BRIDGE_LAKE_TOKEN", "BRIDGE_LEASE:")

	secrets := t.TempDir()
	settings = settings.With(testbed.Env{
		"BRIDGE_LAKE_URL": server.URL + "/feed", "BRIDGE_LAKE_BATCH": "7", "BRIDGE_LAKE_TOKEN_FILE": testbed.WriteFile(t, secrets, "token", "wrong\n"),
	})
	testbed.MustHold(t, testbed.Finish(t, 1, settings, "check"), "FAIL  lake: post an empty batch: the lake refuses")
	testbed.MustHold(t, testbed.Finish(t, 1, settings), "the lake refuses")
	testbed.WriteFile(t, secrets, "token", "hunter2\n")

	key := testkey.Named("bridge")
	// The kind serves twice: under its own name for the feed, and under another for a route.
	settings = settings.With(testbed.Env{
		"BRIDGE_SINKS": "lake,nats,second:lake", "BRIDGE_NATS_URL": testbed.NATS(t).URL(),
		"BRIDGE_SINK_SECOND_URL": server.URL + "/second", "BRIDGE_SINK_SECOND_TOKEN": "hunter2", "BRIDGE_SINK_SECOND_BATCH": "5",
		"BRIDGE_ROUTES": "named", "BRIDGE_ROUTE_NAMED_TO": "second", "BRIDGE_ROUTE_NAMED_START": "latest",
		"BRIDGE_SIGNING_KEY_FILE": testkey.File(t, key.Private),
	})
	testbed.Finish(t, 0, settings, "check")
	bridge := testbed.StartReady(t, settings)
	sim.CreateStream("routed")
	testbed.Eventually(t, "the lake to catch up", func() bool { return judge.CaughtUp(lake.at("/feed"), sim, nil) })
	if _, err := judge.Feed(lake.at("/feed"), sim, judge.Options{AtLeastOnce: true}); err != nil {
		t.Error(err)
	}
	for _, event := range lake.at("/feed") {
		if !key.Signed(event) {
			t.Fatalf("this is not signed: %s", event)
		}
	}
	testbed.Eventually(t, "the second to get the feed and the route", func() bool {
		all := string(bytes.Join(lake.at("/second"), nil))
		return strings.Contains(all, "iggy.entity.streams.created") && strings.Contains(all, "iggy.metadata.change.streams.stream_created")
	})
	_, metrics := bridge.Get("/metrics")
	shown := metrics + testbed.Finish(t, 0, settings, "status") + testbed.Finish(t, 0, settings, "checkpoint", "lake") + bridge.Stderr()
	testbed.MustHold(t, shown, `iggybridge_ready{sink="lake",source="/iggy"} 1`, "\nsecond ", "cursor    mc1_")
	if strings.Contains(shown, "hunter2") {
		t.Errorf("the token is in:\n%s", shown)
	}
}
