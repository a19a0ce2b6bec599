package e2e

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/promise"
	"iggybridge/internal/test/testbed"
)

const (
	exitOfBadSetting = 2
	viewToken        = "let-me-look-please"
)

// A routeMistake is some settings of the route x, and what their refusal must say.
type routeMistake struct {
	feedGroups string
	settings   testbed.Env
	want       string
}

// wantBadSettings demands that both check and the bridge refuse each mistake.
func wantBadSettings(t *testing.T, mistakes map[string]routeMistake) {
	t.Parallel()
	b := oneNATS(t)
	for name, mistake := range mistakes {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, b, iggytest.Options{})
			r.withRoute(b, "x", mistake.settings.With(testbed.Env{"TO": "nats"}))
			r.env["BRIDGE_GROUPS"] = mistake.feedGroups
			for _, command := range []string{"check", "run"} {
				output := testbed.StartBridge(t, r.env, command).Finish(exitOfBadSetting)
				testbed.MustHold(t, output, "BRIDGE_ROUTE_X_", mistake.want)
			}
		})
	}
}

func TestAFilterThatCanNeverMatchIsABadSetting(t *testing.T) {
	wantBadSettings(t, map[string]routeMistake{
		"value": {settings: testbed.Env{"WHERE": `action == "delete"`}, want: `"deleted"`},
		"field": {settings: testbed.Env{"WHERE": `granted.exists(g, g.permision == "read_users")`}, want: "the nearest is permission"},
		"group": {settings: testbed.Env{"WHERE": `group == "users"`, "GROUPS": "topics"}, want: "leave out users"},
	})
}

func TestAMisspeltOrEmptyVariableNeverWidensARoute(t *testing.T) {
	wantBadSettings(t, map[string]routeMistake{
		"misspelt":      {settings: testbed.Env{"STREAM": "orders"}, want: "the nearest name is BRIDGE_ROUTE_X_STREAMS"},
		"empty_streams": {settings: testbed.Env{"STREAMS": ""}, want: "names no stream"},
		"empty_where":   {settings: testbed.Env{"WHERE": " "}, want: "is empty"},
	})
}

func TestARouteThatNeedsWhatItsFeedLacksIsABadSetting(t *testing.T) {
	wantBadSettings(t, map[string]routeMistake{
		"group": {feedGroups: "resource", settings: testbed.Env{"GROUPS": "sessions"}, want: "does not carry sessions"},
		"actor": {feedGroups: "topics", settings: testbed.Env{"WHERE": `actor.username == "ci"`}, want: "does not carry users"},
	})
}

func TestARouteWaitsForWhatAnotherBridgesFeedLacks(t *testing.T) {
	t.Parallel()
	b := oneNATS(t)
	r := newRig(t, b, iggytest.Options{})
	noRoutes := testbed.Env{"BRIDGE_ROUTES": ""}
	hook := r.withWebhookRoute(b, "x", testbed.Env{"FROM": "nats", "GROUPS": "users", "START": "current"})
	writer := r.start(noRoutes.With(testbed.Env{"BRIDGE_GROUPS": "topics"}))
	writer.AwaitReady()
	r.awaitCommitted(writer)

	readsOnly := testbed.Env{"BRIDGE_SINKS": "stdout", "BRIDGE_INSTANCE": "second"}
	testbed.MustHold(t, testbed.StartBridge(t, r.env.With(readsOnly), "check").Finish(1), "does not carry users")
	r.start(readsOnly).awaitRoute("x", "to say what it lacks", func(s connector.Status) bool {
		return !s.Ready && strings.Contains(s.Problem, "does not carry users")
	})

	writer.stop()
	r.start(noRoutes)
	r.awaitPromise(promise.Route{Groups: []string{"users"}}, hook.received)
}

func TestCheckWarnsOfAnEntryOfStreamsThatMatchesNoStream(t *testing.T) {
	t.Parallel()
	b := oneNATS(t)
	r := newEmptySite(t, iggytest.Options{}).feeding(b)
	r.sim.CreateStream("orders")
	r.withRoute(b, "x", testbed.Env{"TO": "nats", "STREAMS": "ord*,Orders"})
	output := testbed.StartBridge(t, r.env, "check").Finish(0)
	testbed.MustHold(t, output, `warn  x: streams: "Orders" in STREAMS matches no stream`)
	if strings.Contains(output, "ord*") {
		t.Errorf("it warns of an entry that matches:\n%s", output)
	}
}

var (
	nestedLoops    = strings.Repeat("[1].map(x, ", 24) + "x" + strings.Repeat(")", 24) + " == []"
	nestedReplaces = `"aaaaaaaaaa"` + strings.Repeat(`.replace("a", "aaaaaaaaaa")`, 12) + ` == ""`
)

func TestAnExpressionBeyondTheLimitsIsABadSetting(t *testing.T) {
	wantBadSettings(t, map[string]routeMistake{
		"loops":    {settings: testbed.Env{"WHERE": nestedLoops}, want: "limit"},
		"replaces": {settings: testbed.Env{"WHERE": nestedReplaces}, want: "cost limit"},
		"length":   {settings: testbed.Env{"WHERE": strings.Repeat("exact || ", 1000) + "exact"}, want: "limit"},
	})
}

// askLog puts an expression to the console's API.
func (b bridge) askLog(expression string) (status int, body string) {
	return b.GetAs("/api/log?where="+url.QueryEscape(expression), viewToken)
}

func TestLogAndTheConsoleRefuseWhatARouteWould(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneNATS(t), iggytest.Options{})
	r.env = r.env.With(testbed.Env{"BRIDGE_GROUPS": "topics", "BRIDGE_VIEW_TOKEN": viewToken})
	running := r.start(nil)
	running.AwaitReady()
	r.sim.CreateStream("something to filter")
	r.awaitCommitted(running)

	for expression, want := range map[string]string{
		`action == "delete"`:     `"deleted"`,
		`actor.username == "ci"`: "does not carry users",
		" ":                      "is blank",
		nestedReplaces:           "cost limit",
		nestedLoops:              "limit",
	} {
		output := testbed.StartBridge(t, r.env, "log", "--where", expression).Finish(exitOfBadSetting)
		testbed.MustHold(t, output, "--where ", want)
		status, body := running.askLog(expression)
		if status != http.StatusBadRequest || !strings.Contains(body, want) {
			t.Errorf("%s is answered with %d: %s", expression, status, body)
		}
	}

	r.sim.CreateStream("the bridge lives on")
	r.awaitCommitted(running)
}
