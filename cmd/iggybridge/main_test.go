package main

import (
	"bytes"
	"flag"
	"strings"
	"testing"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
	"iggybridge/internal/test/testbed"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // they mostly wait, and the command line overrides this
	testbed.Main(m)
}

type env = testbed.Env

var (
	finish     = testbed.Finish
	startReady = testbed.StartReady
	mustHold   = testbed.MustHold
	writeFile  = testbed.WriteFile
)

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it waits for a lease or a time limit to run out")
	}
}

// startIggy returns a simulator with some history, and the settings that bridge it to stdout.
func startIggy(t *testing.T, options iggytest.Options) (*iggytest.Server, env) {
	t.Helper()
	sim, settings := testbed.Iggy(t, options)
	sim.Churn(50)
	return sim, settings.With(env{"BRIDGE_SINKS": "stdout"})
}

func printed(p *testbed.Process) func() [][]byte {
	return func() [][]byte {
		lines := bytes.Split([]byte(p.Stdout()), []byte("\n"))
		return lines[:len(lines)-1]
	}
}

// awaitFeed waits for a feed to catch up, and judges it.
func awaitFeed(t *testing.T, sim *iggytest.Server, feed func() [][]byte) judge.Summary {
	t.Helper()
	testbed.Eventually(t, "the feed to catch up", func() bool { return judge.CaughtUp(feed(), sim, nil) })
	summary, err := judge.Feed(feed(), sim, judge.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return summary
}

func awaitPage(t *testing.T, p *testbed.Process, path string, wantCode int, wantText string) {
	t.Helper()
	testbed.Eventually(t, path+" to show "+wantText, func() bool {
		code, body := p.Get(path)
		return code == wantCode && strings.Contains(body, wantText)
	})
}

// mustKeepSecret looks at everything that a running bridge shows.
func mustKeepSecret(t *testing.T, p *testbed.Process, secrets ...string) {
	t.Helper()
	shown := p.Stdout() + p.Stderr()
	for _, path := range []string{"/readyz", "/status", "/metrics"} {
		_, body := p.Get(path)
		shown += body
	}
	for _, secret := range secrets {
		if strings.Contains(shown, secret) {
			t.Errorf("the secret %q is in:\n%s", secret, shown)
		}
	}
}

func TestHelpAndVersionNeedNoValidSettings(t *testing.T) {
	t.Parallel()
	broken := env{"BRIDGE_LEASE": "soon"}
	mustHold(t, finish(t, 0, broken, "--help"), "verify ", "BRIDGE_LEASE (default 10s)")
	mustHold(t, finish(t, 0, broken, "check", "-h"), "Usage:")
	mustHold(t, finish(t, 0, broken, "version"), "iggybridge ", "(go1.")
}

func TestWrongArgumentsExitWith2AndAreNotRepeated(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{
		{"--url=nats://hunter2@host"}, {"check", "hunter2"}, {"tail", "hunter2"}, {"verify", "nats", "hunter2"},
		{"hunter2"}, {"help", "hunter2"}, {"status", "--json=hunter2"}, {"tail", "--hunter2"}, {"completion", "bash", "hunter2"}, {"checkpoint", "reset", "hunter2"},
	} {
		if output := finish(t, 2, nil, args...); output == "" || strings.Contains(output, "hunter2") {
			t.Errorf("%v printed %q", args, output)
		}
	}
}

func TestBadSettingsAreAllNamedBeforeConnecting(t *testing.T) {
	t.Parallel()
	sim, settings := startIggy(t, iggytest.Options{})
	output := finish(t, 2, settings.With(env{
		"BRIDGE_IGGY_TOKEN": iggytest.Token, "BRIDGE_SINCE": "2025-10-13", "BRIDGE_LEASE": "10", "BRIDGE_GRUOPS": "users",
	}))
	mustHold(t, output, "BRIDGE_IGGY_TOKEN:", "BRIDGE_SINCE:", "BRIDGE_LEASE:", "the nearest name is BRIDGE_GROUPS")
	if n := sim.Node(0).Requests(); n > 0 {
		t.Errorf("Iggy got %d requests", n)
	}
}

func TestEveryCommandExplainsItself(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"help":                  "BRIDGE_IGGY_URL",
		"-help":                 "BRIDGE_IGGY_URL",
		"--nonsense -h":         "BRIDGE_IGGY_URL",
		"-version":              "(go1.",
		"--version":             "(go1.",
		"help verify":           "iggybridge verify [sink]",
		"help checkpoint reset": "--yes",
		"status --help":         "--json",
		"completion bash":       "complete ",
		"__complete chec":       "checkpoint\t",
		"__complete tail n":     "nats-kv\n",
	} {
		mustHold(t, finish(t, 0, env{"BRIDGE_SINKS": "nats-kv", "BRIDGE_NATS_URL": "unused"}, strings.Fields(args)...), want)
	}
	mustHold(t, finish(t, 2, nil, "stauts"), "did you mean status?")
	mustHold(t, finish(t, 2, nil, "help", "verfy"), "did you mean verify?")
}
