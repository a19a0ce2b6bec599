package main

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

func mustLack(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			t.Errorf("%q is in:\n%s", phrase, text)
		}
	}
}

func awaitAnswer(t *testing.T, feed env, phrase string, args ...string) (stdout string) {
	t.Helper()
	testbed.Eventually(t, args[0]+" to say "+phrase, func() bool {
		p := testbed.StartBridge(t, feed, args...)
		p.Wait()
		stdout = p.Stdout()
		return strings.Contains(stdout+p.Stderr(), phrase)
	})
	return stdout
}

func TestQuestionsAsPeopleAskThem(t *testing.T) {
	t.Parallel()
	const hostile = "a\u009b2J\u202eb"
	feed := env{"BRIDGE_NATS_URL": testbed.NATS(t).URL(), "TZ": "Asia/Kathmandu"}
	sim, settings := testbed.Iggy(t, iggytest.Options{})
	startReady(t, settings.With(feed).With(env{
		"BRIDGE_SINKS": "nats", "BRIDGE_GROUPS": "resource", "BRIDGE_ROUTES": "team", "BRIDGE_ROUTE_TEAM_TO": "nats",
	}))
	awaitAnswer(t, feed, `user "iggy"`, "show")
	root := sim.As(iggytest.Root)
	maria := root.CreateUser("maria", iggytest.Global("manage_streams"))
	sim.As(maria).CreateStream("before")
	root.RenameUser(maria, "mia")
	sim.As(maria).CreateStream("after")
	sim.CreateStream(hostile)
	awaitAnswer(t, feed, "2J", "log")
	printed, _, _ := strings.Cut(awaitAnswer(t, feed, `"before"`, "log", "--streams", "before"), " ")

	t.Run("a date covers its day", func(t *testing.T) {
		day := printed[:len(time.DateOnly)]
		mustHold(t, finish(t, 0, feed, "log", "--since", day, "--until", day), `created stream "before"`, day+"T23:59:59+05:45")
	})
	t.Run("what is printed can be typed back", func(t *testing.T) {
		mustHold(t, printed, "+05:45")
		local := strings.Replace(strings.TrimSuffix(printed, "+05:45"), "T", " ", 1)
		for _, typed := range []string{printed, local, local[:len("2006-01-02 15:04")]} {
			mustHold(t, finish(t, 0, feed, "log", "--since", typed, "--until", typed), `created stream "before"`)
			mustHold(t, finish(t, 0, feed, "show", "before", "--at", typed), `stream "before"`)
		}
		mustHold(t, finish(t, 0, feed, "log", "--since", "yesterday"), `created stream "before"`)
	})
	t.Run("an empty answer has its reason", func(t *testing.T) {
		mustHold(t, finish(t, 1, feed, "log", "--groups", "sessions"), "does not carry sessions")
		mustHold(t, finish(t, 1, feed, "log", "--user", "Maria"), `the nearest names are "maria"`)
		mustHold(t, finish(t, 0, feed, "log", "--where", `actor.username == "Maria"`), `the nearest names are "maria"`)
	})
	t.Run("a list that is given twice is one list", func(t *testing.T) {
		mustHold(t, finish(t, 0, feed, "log", "--streams", "before", "--streams", "after"), `stream "before"`, `stream "after"`)
		mustHold(t, finish(t, 0, feed, "log", "--groups", "users", "--groups", "streams"), `created user "maria"`, `stream "after"`)
		mustHold(t, finish(t, 0, feed, "show", "--groups", "users", "--groups", "streams"), `user "mia"`, `stream "after"`)
	})
	t.Run("a renamed user is one person", func(t *testing.T) {
		for _, name := range []string{"maria", "mia"} {
			out := finish(t, 0, feed, "log", "--user", name)
			mustHold(t, out, `created user "maria"`, `"maria" created stream "before"`, `"mia" created stream "after"`)
			mustLack(t, out, "2J")
			mustHold(t, finish(t, 0, feed, "access", "before", "--user", name), "manage_stream")
		}
	})
	t.Run("a route is called a route", func(t *testing.T) {
		mustHold(t, finish(t, 2, feed.With(env{"BRIDGE_ROUTES": "team", "BRIDGE_ROUTE_TEAM_TO": "nats"}), "log", "--from", "team"), "is a route")
		route := feed.With(env{"BRIDGE_NATS_STREAM": "IGGY_ROUTE_TEAM"})
		awaitAnswer(t, route, "is a route's", "log")
		mustHold(t, finish(t, 1, route.With(env{"BRIDGE_NATS_SUBJECT_PREFIX": "iggy.route.team"}), "show"), "is a route's")
	})
	t.Run("JSON cannot steer a terminal", func(t *testing.T) {
		for _, args := range [][]string{{"log"}, {"show"}, {"access"}, {"access", "--since", "1h"}} {
			out := finish(t, 0, feed, append(args, "--json")...)
			mustHold(t, out, `a\u009b2J\u202eb`)
			mustLack(t, out, "\u009b", "\u202e")
		}
	})
}

func TestAHeartbeatFromAFrozenNodeProvesNothing(t *testing.T) {
	t.Parallel()
	feed := env{"BRIDGE_NATS_URL": testbed.NATS(t).URL()}
	sim, settings := testbed.Iggy(t, iggytest.Options{})
	shop := sim.CreateStream("shop")
	settings = settings.With(feed).With(env{"BRIDGE_SINKS": "nats", "BRIDGE_HEARTBEAT_INTERVAL": "1s"})
	startReady(t, settings)
	awaitAnswer(t, feed, `stream "shop"`, "show")

	sim.Node(0).Freeze()
	sim.As(iggytest.Root).CreateUser("mallory", iggytest.OnStream(shop, "read_stream"))
	inside := time.Now().Format(time.RFC3339Nano)
	sim.CreateStream("evicts")
	sim.CreateStream("rescued")
	sim.Node(0).SetCapacity(1, 1)
	evicted := time.Now().Format(time.RFC3339Nano)
	testbed.Eventually(t, "a heartbeat", func() bool {
		return !strings.Contains(finish(t, 0, feed, "show", "--at", evicted), "complete up to")
	})
	sim.Node(0).Thaw()
	awaitAnswer(t, feed, "mallory", "access", "shop")
	mustHold(t, finish(t, 1, feed, "access", "shop", "--at", inside), "inside a loss")
}

func TestCheckNamesALargeSkew(t *testing.T) {
	t.Parallel()
	for skew, want := range map[time.Duration]string{10 * time.Minute: "ahead of this host's", -time.Minute: "behind this host's", 0: ""} {
		sim, settings := startIggy(t, iggytest.Options{})
		sim.Node(0).Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			w.Header().Set("Date", time.Now().Add(skew).UTC().Format(http.TimeFormat))
			return false
		})
		out := finish(t, 0, settings, "check")
		mustHold(t, out, want)
		if skew == 0 {
			mustLack(t, out, "clock")
		}
	}
}

func TestAZoneThatIsUnknownIsNotSilentlyUTC(t *testing.T) {
	t.Parallel()
	noFeed := env{"BRIDGE_SINKS": "stdout"}
	for _, zone := range []string{"Europe/Berln", "JST-9"} {
		mustHold(t, finish(t, 2, noFeed.With(env{"TZ": zone}), "log"), "TZ names no known zone")
	}
	for _, zone := range []string{"", "UTC", ":UTC", "UTC0", "Etc/UTC", "Europe/Berlin"} {
		mustLack(t, finish(t, 2, noFeed.With(env{"TZ": zone}), "log"), "TZ")
	}
}
