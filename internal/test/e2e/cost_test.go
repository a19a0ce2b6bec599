package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

// longSnapshot is enough items for a question to read them with a consumer.
const longSnapshot = 1300

// A costSite feeds NATS, and has no consumer of its own that would be counted.
type costSite struct {
	*site
	nats    *natsBroker
	running bridge
	// snapshots counts those that the feed holds.
	snapshots uint64
}

func newCostSite(t *testing.T, options ...testbed.NATSOption) *costSite {
	s := &costSite{site: newEmptySite(t, iggytest.Options{}), nats: &natsBroker{t, testbed.NATS(t, options...), 1}}
	s.env = s.env.With(s.nats.env()).With(testbed.Env{"BRIDGE_SINKS": "nats", "BRIDGE_VIEW_TOKEN": viewToken, "BRIDGE_LEASE": "10s"})
	return s
}

// open starts a bridge, and waits for its first snapshot.
func (s *costSite) open(changes testbed.Env) {
	s.running = s.start(changes)
	s.awaitNextSnapshot()
}

func (s *costSite) snapshot() {
	s.running.requestRebuild()
	s.awaitNextSnapshot()
}

func (s *costSite) awaitNextSnapshot() {
	s.snapshots++
	s.running.await("to finish a snapshot", func(status connector.Status) bool {
		var finished uint64
		for _, count := range status.Rebuilds {
			finished += count
		}
		return finished >= s.snapshots && status.Rebuilding == ""
	})
}

// createStream returns once the feed holds the change.
func (s *costSite) createStream(name string) {
	s.sim.CreateStream(name)
	s.awaitCommitted(s.running)
}

// watchConsumers returns a function that lists the consumers which were asked for since it was last called.
func (s *costSite) watchConsumers() func() map[string]bool {
	conn := s.nats.JetStream().Conn()
	requests, err := conn.SubscribeSync("$JS.API.CONSUMER.CREATE." + natsStream + ".>")
	must(s.t, err)
	must(s.t, conn.Flush())
	return func() map[string]bool {
		must(s.t, conn.Flush())
		queued, _, err := requests.Pending()
		must(s.t, err)
		names := map[string]bool{}
		for range queued {
			request, err := requests.NextMsgWithContext(s.t.Context())
			must(s.t, err)
			names[request.Subject] = true
		}
		return names
	}
}

func (s *costSite) awaitNoConsumers() {
	testbed.Eventually(s.t, "the consumers to be gone", func() bool { return s.nats.info().State.Consumers == 0 })
}

func TestAQuestionOnManySnapshotsMakesAtMostTwoConsumers(t *testing.T) {
	t.Parallel()
	s := newCostSite(t)
	s.sim.Populate(100)
	s.open(nil)
	s.createStream("early")
	early := time.Now().Format(time.RFC3339Nano)
	for i := range 40 {
		s.createStream(fmt.Sprint("later-", i))
		s.snapshot()
	}
	s.sim.Populate(longSnapshot)
	s.awaitCommitted(s.running)
	s.snapshot()

	consumers := s.watchConsumers()
	for _, question := range []struct {
		args []string
		most int
	}{
		{[]string{"show", "early", "--at", early}, 1}, // the search makes none, and the fold reads on until it has passed the moment
		{[]string{"show", "early"}, 2},
	} {
		testbed.MustHold(t, testbed.Finish(t, 0, s.env, question.args...), "early")
		if made := len(consumers()); made > question.most {
			t.Errorf("%s made %d consumers, want at most %d", question.args, made, question.most)
		}
	}
	for _, page := range []string{"timeline", "timeline?q=early", "timeline?user=iggy&q=early", "timeline?stream=none", "browse?q=early"} {
		if code, body := s.running.GetAs("/ui/"+page, viewToken); code != http.StatusOK {
			t.Errorf("%s is answered with %d: %s", page, code, body)
		}
		if made := len(consumers()); made > 2 {
			t.Errorf("%s made %d consumers, want at most 2", page, made)
		}
	}
	s.awaitNoConsumers()
}

func TestQuestionsInTurnLeaveConsumersForOthers(t *testing.T) {
	t.Parallel()
	const limit = 3
	for _, limited := range []string{"stream", "account"} {
		t.Run(limited, func(t *testing.T) {
			t.Parallel()
			s := newCostSite(t)
			s.sim.Populate(longSnapshot)
			s.open(nil)
			s.createStream("asked-about")
			if limited == "stream" {
				s.nats.update(func(c *jetstream.StreamConfig) { c.MaxConsumers = limit })
			} else {
				s.nats.Limit(server.JetStreamAccountLimits{MaxMemory: -1, MaxStore: -1, MaxStreams: -1, MaxAckPending: -1, MaxConsumers: limit})
			}
			for i := range 100 {
				s.wantLogged(i, "asked-about")
				must(t, s.consumeAsAnother(t.Context(), "another"))
				must(t, s.nats.JetStream().DeleteConsumer(t.Context(), natsStream, "another"))
			}

			s.awaitNoConsumers()
			for i := range limit {
				must(t, s.consumeAsAnother(t.Context(), fmt.Sprint("another", i)))
			}
			testbed.MustHold(t, testbed.Finish(t, 0, s.env, "log"), "asked-about") // with no consumer left for it
		})
	}
}

func (s *costSite) consumeAsAnother(ctx context.Context, name string) error {
	_, err := s.nats.JetStream().CreateConsumer(ctx, natsStream, jetstream.ConsumerConfig{Durable: name})
	return err
}

func (s *costSite) wantLogged(attempt int, text string) {
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, "http://"+s.running.Addr()+"/api/log", nil)
	must(s.t, err)
	request.Header.Set("Authorization", "Bearer "+viewToken)
	answer, err := http.DefaultClient.Do(request)
	must(s.t, err)
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	must(s.t, err)
	if answer.StatusCode != http.StatusOK || !strings.Contains(string(body), text) {
		s.t.Fatalf("question %d is answered with %d: %s", attempt, answer.StatusCode, body)
	}
}

func TestAReaderWithTheLeastRightsCanAskAndLeavesNoConsumer(t *testing.T) {
	t.Parallel()
	// They are not read from the manual, since users have set them up from earlier ones.
	leastRights := &server.Permissions{
		Subscribe: &server.SubjectPermission{Allow: []string{"_INBOX.>"}},
		Publish: &server.SubjectPermission{Allow: []string{
			"$JS.API.STREAM.INFO.IGGY_METADATA",
			"$JS.API.STREAM.MSG.GET.IGGY_METADATA",
			"$JS.API.CONSUMER.CREATE.IGGY_METADATA.>",
			"$JS.API.CONSUMER.MSG.NEXT.IGGY_METADATA.*",
		}},
	}
	s := newCostSite(t, func(o *server.Options) {
		o.Users = []*server.User{
			{Username: "admin", Password: "sesame"},
			{Username: "reader", Password: "sesame", Permissions: leastRights},
		}
	})
	s.nats.AdminOptions = []nats.Option{nats.UserInfo("admin", "sesame")}
	as := func(user string) testbed.Env {
		return s.env.With(testbed.Env{"BRIDGE_NATS_USERNAME": user, "BRIDGE_NATS_PASSWORD": "sesame"})
	}
	s.sim.Populate(longSnapshot)
	s.open(as("admin"))
	s.snapshot()
	s.createStream("orders")

	consumers := s.watchConsumers()
	for _, args := range [][]string{{"log"}, {"show", "orders"}, {"access", "orders"}} {
		testbed.Finish(t, 0, as("reader"), args...)
		if made := len(consumers()); made < 1 || made > 2 {
			t.Errorf("%s made %d consumers, want one or two", args, made)
		}
	}
	s.awaitNoConsumers()
}
