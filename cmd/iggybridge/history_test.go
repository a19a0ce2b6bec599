package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

func TestHistoryIsReadFromEitherBrokerWithIggyAndTheBridgeDown(t *testing.T) {
	t.Parallel()
	for name, broker := range map[string]func(*testing.T) env{
		"nats": func(t *testing.T) env { return env{"BRIDGE_NATS_URL": testbed.NATS(t).URL()} },
		"kafka": func(t *testing.T) env {
			return env{"BRIDGE_KAFKA_BROKERS": testbed.Kafka(t).Brokers()[0], "BRIDGE_KAFKA_TOPIC": testbed.Name(t)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			feed := broker(t)
			mustHold(t, finish(t, 1, feed, "show"), "the feed is empty or does not exist")

			sim, settings := startIggy(t, iggytest.Options{})
			shop := sim.CreateStream("the shop")
			bridge := startReady(t, settings.With(feed).With(env{"BRIDGE_SINKS": name, "BRIDGE_ADMIN_TOKEN": "open-sesame-please"}))
			testbed.Eventually(t, "a snapshot", func() bool { return testbed.StartBridge(t, feed, "show").Wait() == 0 })
			follower := testbed.StartBridge(t, feed, "log", "--follow")
			ann := sim.As(iggytest.Root).CreateUser("ann", iggytest.OnStream(shop, "read_stream"))
			sim.As(ann).CreateTopic(shop, "orders", 3)
			then := fmt.Sprint(sim.HeadOp())
			bridge.Post("/rebuild", "open-sesame-please")
			sim.DeleteStream(shop)
			testbed.Eventually(t, "log --follow to show the delete", func() bool { return strings.Contains(follower.Stdout(), `deleted stream "the shop"`) })
			follower.Terminate()
			if code := follower.Wait(); code != 0 {
				t.Errorf("log --follow exited with %d", code)
			}
			bridge.Kill()
			sim.Close()

			mustHold(t, finish(t, 0, feed, "log", "--since", "1h", "--where", `actor.username == "ann"`), `"ann" created topic "orders" of stream "the shop"`)
			mustHold(t, finish(t, 0, feed, "show", "the shop", "--op", then), "└─ topic \"orders\"\n   └─ partitions: 3\n")
			mustHold(t, finish(t, 0, feed, "show", "the shop", "--op", then, "--all"), "message_expiry=never")
			mustHold(t, finish(t, 0, feed, "access", "the shop", "orders", "--op", then, "--json"),
				`"username":"ann","stream":"the shop","can":["read_stream","read_topic","poll_messages"],"via":["streams.`)
			mustHold(t, finish(t, 1, feed, "access", "the shoe", "--op", then), `nearest names are "the shop"`)
			mustHold(t, finish(t, 1, feed, "show", "--at", "1h"), "before the feed's oldest snapshot: the nearest moment")
		})
	}
}

func TestAQuestionThatMakesNoSenseExitsWith2(t *testing.T) {
	t.Parallel()
	feed := env{"BRIDGE_NATS_URL": "nats://" + testbed.FreeAddr(t)}
	mustHold(t, finish(t, 2, feed, "show", "--at", "tuesday"), "--at is wrong")
	mustHold(t, finish(t, 2, feed, "log", "--where", "action =="), "--where is wrong at 1:")
	mustHold(t, finish(t, 2, feed, "access", "a", "b", "c"), "the usage is")
	mustHold(t, finish(t, 2, feed, "access", ""), "a name is empty")
	mustHold(t, finish(t, 2, env{"BRIDGE_SINKS": "stdout"}, "access", "--at", ""), "--at is empty")
	mustHold(t, finish(t, 2, feed, "diff"), "--since is required")
	mustHold(t, finish(t, 2, feed, "log", "--csv", "--json"), "choose one")
	mustHold(t, finish(t, 2, env{"BRIDGE_SINKS": "stdout"}, "log"), "there is no such feed")
}

func TestAStandbyServesTheConsoleOnlyWithAViewToken(t *testing.T) {
	t.Parallel()
	sim, settings := startIggy(t, iggytest.Options{})
	sim.CreateStream("the shop")
	settings = settings.With(env{"BRIDGE_SINKS": "nats", "BRIDGE_NATS_URL": testbed.NATS(t).URL()})
	holder, address := startReady(t, settings.With(env{"BRIDGE_INSTANCE": "one"})), testbed.FreeAddr(t)
	for _, path := range []string{"/ui/", "/api/show"} {
		if code, _ := holder.Get(path); code != http.StatusNotFound {
			t.Errorf("without a token, %s is answered with %d", path, code)
		}
	}
	standby := startReady(t, settings.With(env{
		"BRIDGE_INSTANCE": "two", "BRIDGE_HTTP_ADDR": address, "BRIDGE_VIEW_TOKEN_FILE": writeFile(t, t.TempDir(), "token", "let-me-look-please\n"),
	}))
	for path, phrase := range map[string]string{"/ui/": "standby", "/ui/browse": "the shop", "/api/show": "the shop"} {
		testbed.Eventually(t, path+" to say "+phrase, func() bool {
			request, _ := http.NewRequest(http.MethodGet, "http://"+address+path, nil)
			request.Header.Set("Authorization", "Bearer let-me-look-please")
			answer, err := http.DefaultClient.Do(request)
			if err != nil {
				return false
			}
			defer answer.Body.Close()
			body, _ := io.ReadAll(answer.Body)
			return strings.Contains(string(body), phrase)
		})
	}
	if strings.Contains(standby.Stderr(), "let-me-look-please") {
		t.Error("the token is in the log")
	}
}
