package examples

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"iggybridge/connector/entity/where"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/promise"
	"iggybridge/internal/test/testbed"
)

// section returns what a page has under a heading.
func section(t *testing.T, page, heading string) string {
	_, text, found := strings.Cut(readPage(t, page), "## "+heading)
	if !found {
		t.Fatalf("%s has no section %q", page, heading)
	}
	text, _, _ = strings.Cut(text, "\n##")
	return text
}

// follow adds a recipe's variables to the world's.
func (w *world) follow(t *testing.T, page, recipe string) {
	for _, line := range regexp.MustCompile(`(?m)^export (\w+)='?(.*?)'?$`).FindAllStringSubmatch(section(t, page, recipe), -1) {
		w.env[line[1]] = line[2]
	}
}

func (w *world) awaitPromise(t *testing.T, route promise.Route, reader *testbed.Reader) {
	testbed.Eventually(t, fmt.Sprint("the route has kept its promise for ", route), func() bool { return route.Check(reader.Values(), w.sim) == nil })
}

func TestTheSlackRecipePostsTheLinesThatItShows(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the built program")
	}
	t.Parallel()
	var posted output
	slack := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var message struct{ Text string }
		if err := json.NewDecoder(r.Body).Decode(&message); err != nil {
			t.Error(err)
		}
		fmt.Fprintln(&posted, message.Text)
	}))
	t.Cleanup(slack.Close)
	w := newWorld(t, "nats")
	w.follow(t, "alert.md", "2. Send it to Slack")
	w.env["BRIDGE_ROUTE_ALERTS_TO"] = slack.URL
	w.startBridge(t)

	deployer := w.sim.CreateUser("deployer")
	w.sim.Grant(deployer, iggytest.OnStream(w.stream, "send_messages"))
	w.sim.As(deployer).OpenSession().Logout()
	w.sim.As(deployer).DeleteTopic(w.stream, 0)
	testbed.Eventually(t, "the delete is posted", func() bool { return posted.has("deleted topic") })
	if lines := "```text\n" + posted.text.String() + "```"; !strings.Contains(section(t, "alert.md", "2. Send it to Slack"), lines) {
		t.Errorf("the page does not show what was posted:\n%s", lines)
	}
}

func TestTheTeamsRecipeShowsEachTeamItsOwn(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the built program")
	}
	t.Parallel()
	w, kafka := newWorld(t, "nats"), testbed.OwnKafka(t)
	w.follow(t, "team-feed.md", "A topic for each team")
	w.env["BRIDGE_KAFKA_BROKERS"] = strings.Join(kafka.Brokers(), ",")
	w.startBridge(t)
	moved := w.sim.CreateStream("sales-eu")
	w.sim.CreateTopic(moved, "leads", 1)
	w.sim.RenameStream(moved, "ops-eu")
	w.sim.CreateTopic(w.stream, "last", 1)
	w.awaitPromise(t, promise.Route{Streams: []string{"orders", "sales-*"}}, kafka.Read("iggy.route.sales"))
	w.awaitPromise(t, promise.Route{Streams: []string{"ops-*"}}, kafka.Read("iggy.route.ops"))
}

func TestTheSecurityRecipeGoesBackAndKeepsForYears(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the built program")
	}
	t.Parallel()
	w, server := newWorld(t, "nats"), testbed.NATS(t)
	w.env["BRIDGE_NATS_URL"] = server.URL()
	before := w.startBridge(t)
	w.sim.DeleteUser(w.sim.CreateUser("before the route"))
	feed := server.Read("IGGY_METADATA", "iggy.metadata.change.users.user_deleted")
	testbed.Eventually(t, "the feed has the user", func() bool { return feed.Len() > 0 })
	before.Kill()

	w.follow(t, "team-feed.md", "A security feed")
	w.startBridge(t)
	w.sim.OpenSession()
	events := server.Read("IGGY_ROUTE_SECURITY", "iggy.route.security.>")
	w.awaitPromise(t, promise.Route{Groups: []string{"users", "personal_access_tokens", "sessions"}}, events)
	stream, err := server.JetStream().Stream(t.Context(), "IGGY_ROUTE_SECURITY")
	if err != nil || stream.CachedInfo().Config.MaxAge < 7*365*24*time.Hour || !strings.Contains(fmt.Sprintf("%s", events.Values()), "before the route") {
		t.Errorf("got %s, %v", events.Values(), err)
	}
}

func TestThePythonExampleKeepsTheTables(t *testing.T) {
	t.Parallel()
	python := os.Getenv("EXAMPLE_PYTHON")
	if python == "" {
		t.Skip("set EXAMPLE_PYTHON to a Python that has nats-py")
	}
	w, database := newWorld(t, "nats"), filepath.Join(t.TempDir(), "iggy.db")
	w.follow(t, "team-feed.md", "SQL tables")
	bridge := w.startBridge(t)
	background(t, func(ctx context.Context) error {
		cmd := exec.CommandContext(ctx, python, "routes/inventory.py", w.env["BRIDGE_NATS_URL"], database)
		cmd.Stderr = t.Output()
		return cmd.Run()
	})
	await := func(query, rows string) {
		testbed.Eventually(t, query+" gives "+rows, func() bool {
			const script = "import sqlite3, sys; print(*(row[0] for row in sqlite3.connect(sys.argv[1]).execute(sys.argv[2])))"
			out, _ := exec.Command(python, "-c", script, database, query).Output() // the tables may not exist yet
			return string(out) == rows+"\n"
		})
	}
	const subjects = "select subject from entities order by 1"
	await(subjects, "streams/0 streams/0/topics/0 streams/0/topics/0/partitions users/0")
	w.sim.As(w.sim.CreateUser("ann")).DeleteTopic(w.stream, 0)
	await(subjects, "streams/0 users/0 users/1")
	await("select actor from changes where subject = 'streams/0/topics/0'", "ann")

	bridge.Kill()
	w.env["BRIDGE_ROUTE_INVENTORY_GROUPS"] = "streams"
	w.startBridge(t)
	await(subjects, "streams/0")
	await("select count(*) from changes where action = 'gap'", "1")
}

func TestTheExpressionsOfTheManualCompile(t *testing.T) {
	t.Parallel()
	rows := regexp.MustCompile("(?m)^\\| .* \\| `(.*)` \\|$").FindAllStringSubmatch(section(t, "routes.md", "WHERE"), -1)
	if len(rows) == 0 {
		t.Fatal("there are none")
	}
	for _, row := range rows {
		if _, err := where.Compile(row[1]); err != nil {
			t.Errorf("%s: %v", row[1], err)
		}
	}
}

func TestAConsumerFoldsTheFeedItself(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "nats")
	w.startBridge(t)
	var out output
	background(t, func(ctx context.Context) error { return w.readFeed(ctx, Resizes(&out)) })
	w.sim.SetPartitions(w.stream, 0, 5)
	testbed.Eventually(t, "the resize is reported", func() bool { return out.has(`"paid": 3 to 5` + "\n") })
}
