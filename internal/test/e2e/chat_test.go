package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

var toSlack = testbed.Env{"FORMAT": "slack"}

func TestChatTellsOfASelectedCascade(t *testing.T) {
	s := natsScene(t)
	paid := s.hook("paid", toSlack.With(testbed.Env{"WHERE": `action == "deleted" && names.topic == "paid"`}))
	large := s.hook("large", toSlack.With(testbed.Env{"WHERE": `group == "partitions" && after != null && after.partitions_count > 100`}))
	s.openFor("paid", "large")
	orders := s.sim.CreateStream("orders")
	s.sim.CreateTopic(orders, "paid", 500)
	s.sim.DeleteStream(orders)
	paid.await(t, `deleted topic "paid" of stream "orders"`)
	large.await(t, `"paid"`)
}

func TestChatTellsOfManyDeletesInFewPosts(t *testing.T) {
	const topics = 500
	s := natsScene(t)
	orders := s.sim.CreateStream("orders")
	for i := range topics {
		s.sim.CreateTopic(orders, fmt.Sprint("t", i), 1)
	}
	slack := s.hook("slack", toSlack)
	teams := s.hook("teams", testbed.Env{"FORMAT": "teams"})
	s.openFor("slack", "teams")
	for i := range uint32(topics) {
		s.sim.DeleteTopic(orders, i)
	}
	for _, channel := range []*receiver{slack, teams} {
		channel.await(t, fmt.Sprintf(`topic "t%d"`, topics-1))
		text := channel.text()
		for i := range topics {
			testbed.MustHold(t, text, fmt.Sprintf(`deleted topic "t%d"`, i))
		}
		if posts := len(channel.received()); posts > topics/10 {
			t.Errorf("it took %d posts", posts)
		}
	}
}

func TestChatTellsOfARenameOutOfScopeInOneLine(t *testing.T) {
	s := natsScene(t)
	sales := s.sim.CreateStream("sales-eu")
	for i := range 100 {
		s.sim.CreateTopic(sales, fmt.Sprint("t", i), 1)
	}
	channel := s.hook("chat", toSlack.With(testbed.Env{"STREAMS": "sales-*"}))
	s.openFor("chat")
	s.sim.RenameStream(sales, "hr")
	s.sim.CreateStream("sales-last")
	channel.await(t, `"sales-last"`)
	if text := channel.text(); strings.Count(text, `"sales-eu"`) != 1 {
		t.Errorf("want one line of the stream, in:\n%s", text)
	}
}

func TestChatNamesWhatASnapshotMends(t *testing.T) {
	s := natsScene(t)
	drafts := s.sim.CreateStream("drafts")
	s.sim.CreateTopic(drafts, "old", 1)
	mallory := s.sim.CreateUser("mallory")
	channel := s.hook("chat", toSlack)
	s.openFor("chat")
	s.lose(func() {
		s.sim.Grant(mallory, iggytest.Global("manage_users"))
		s.sim.DeleteStream(drafts)
	}, func() { s.sim.CreateUser("bob") })
	channel.await(t, "changes may be missing", `deleted stream "drafts"`, `granted manage_users on the whole server to user "mallory"`)
}

func TestChatNamesTheClusterAndLeavesNamesAsTheyAre(t *testing.T) {
	s := natsScene(t)
	s.env["BRIDGE_CLUSTER"] = "staging"
	channel := s.hook("chat", toSlack)
	s.openFor("chat")
	s.sim.CreateStream("_tmp_ *old*")
	channel.await(t, `"_tmp_ *old*"`)
	testbed.MustHold(t, string(channel.received()[0]), "staging", `"mrkdwn":false`)
}

func TestAChatServicesRefusalHoldsTheRouteAndPointsAtItsURL(t *testing.T) {
	for reason, answer := range map[string]verdict{
		"not_in_channel": always(http.StatusOK, `{"ok":false,"error":"not_in_channel"}`),
		"no_service":     always(http.StatusNotFound, "no_service"),
		"invalid_token":  always(http.StatusForbidden, "invalid_token"),
	} {
		t.Run(reason, func(t *testing.T) {
			s := natsScene(t)
			channel := s.hook("chat", toSlack)
			channel.judgeBy(answer)
			s.openFor("chat")
			s.sim.CreateStream("orders")
			problem := s.awaitHeld("chat", reason)
			testbed.MustHold(t, problem, "BRIDGE_ROUTE_CHAT_TO", "iggy.entity.streams.created")
			if strings.Contains(problem, "SECRET") || strings.Contains(problem, "AUTHORIZATION") {
				t.Errorf("it names a setting that Slack does not use: %s", problem)
			}
			channel.acceptAll()
			channel.await(t, `"orders"`)
			s.running.wantNoSecret()
		})
	}
}

func TestChatPostsAreASecondApartAcrossAHandover(t *testing.T) {
	s := natsScene(t)
	channel := s.hook("chat", toSlack)
	postedAt := make(chan time.Time, 10)
	channel.judgeBy(func([]byte) (int, string) {
		postedAt <- time.Now()
		return 0, ""
	})
	s.openFor("chat")
	standby := s.start(testbed.Env{"BRIDGE_INSTANCE": "second"})
	standby.awaitRoute("chat", "to stand by", func(s connector.Status) bool { return s.Role == connector.Standby })

	s.sim.CreateStream("before")
	channel.await(t, `"before"`)
	s.sim.CreateStream("after")
	s.running.stop()
	channel.await(t, `"after"`)
	first := <-postedAt
	second := <-postedAt
	if apart := second.Sub(first); apart < time.Second {
		t.Errorf("the posts are %s apart", apart)
	}
}

func TestSkipOfAGapAmongTheLinesOfASnapshotGoesOnWithTheNextLine(t *testing.T) {
	s := natsScene(t)
	s.env["BRIDGE_LEASE"] = "1m" // so that the held route keeps it
	channel := s.hook("chat", toSlack)
	channel.judgeBy(func(body []byte) (int, string) {
		if text := string(body); strings.Contains(text, "poison") || strings.Contains(text, "skipped") {
			return http.StatusBadRequest, ""
		}
		return 0, ""
	})
	s.openFor("chat")
	s.lose(func() {
		for _, name := range []string{"before", "poison", "after"} {
			s.sim.CreateStream(name)
		}
	}, func() { s.sim.CreateUser("bob") })

	s.awaitHeld("chat", "streams.created")
	s.running.skip("chat", 0)
	s.awaitHeld("chat", "-skipped")
	s.running.skip("chat", 0)
	channel.await(t, `"after"`)
	if text := channel.text(); strings.Count(text, `"before"`) != 1 {
		t.Errorf("a line was repeated in:\n%s", text)
	}
}
