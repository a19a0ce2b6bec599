//go:build unix

package examples

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/feedtest"
	"iggybridge/internal/test/testbed"
)

// A reader types the commands of a task page into a shell, in their order. It must type them all.
type reader struct {
	*world
	t        *testing.T
	folder   string
	commands []string
}

func openPage(t *testing.T, page string) *reader {
	if testing.Short() {
		t.Skip("it runs the built program")
	}
	t.Parallel()
	r := &reader{world: newWorld(t, "nats"), t: t, folder: t.TempDir()}
	r.commands = regexp.MustCompile(`(?m)^ *iggybridge( .*)?$`).FindAllString(readPage(t, page), -1)
	t.Cleanup(func() {
		if len(r.commands) > 0 && !t.Failed() {
			t.Errorf("these commands were not tested: %q", r.commands)
		}
	})
	if err := os.Symlink(testbed.Binary(t), filepath.Join(r.folder, "iggybridge")); err != nil {
		t.Fatal(err)
	}
	r.env = r.env.With(testbed.Env{"BRIDGE_HTTP_ADDR": testbed.FreeAddr(t), "PATH": r.folder + ":" + os.Getenv("PATH")})
	return r
}

func (r *reader) typeNext() *testbed.Process {
	shell := exec.Command("sh", "-c", "exec "+r.commands[0])
	shell.Dir = r.folder
	r.commands = r.commands[1:]
	return testbed.Start(r.t, shell, r.env, r.env["BRIDGE_HTTP_ADDR"])
}

// sees requires the next command to succeed, and to print all of wants.
func (r *reader) sees(wants ...string) {
	r.t.Helper()
	r.holds(r.typeNext().Finish(0), wants)
}

// gets is like sees, for a command that writes a file.
func (r *reader) gets(file string, wants ...string) {
	r.t.Helper()
	r.typeNext().Finish(0)
	text, err := os.ReadFile(filepath.Join(r.folder, file))
	if err != nil {
		r.t.Fatal(err)
	}
	r.holds(string(text), wants)
}

func (r *reader) holds(text string, wants []string) {
	r.t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			r.t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

func (r *reader) awaitFeed() {
	testbed.Finish(r.t, 0, r.env, "verify", "nats")
}

// beginDaysAgo replaces Iggy with one whose stream was made that long ago, and has the feed begin at its first op.
func (r *reader) beginDaysAgo(t *testing.T, days int) {
	var back atomic.Int64
	back.Store(int64(days))
	now := func() time.Time { return time.Now().AddDate(0, 0, -int(back.Load())) }
	r.sim = feedtest.New(t, iggytest.Options{Now: now}).Iggy
	r.stream = r.sim.CreateStream("orders")
	r.sim.CreateTopic(r.stream, "paid", 3)
	back.Store(0)
	r.env = r.env.With(testbed.Env{"BRIDGE_IGGY_URL": r.sim.URLs()[0], "BRIDGE_START": "earliest"})
}

// hireDeployer makes a user who may manage the stream, and returns that user's hands.
func (r *reader) hireDeployer() iggytest.Actor {
	deployer := r.sim.CreateUser("deployer")
	r.sim.Grant(deployer, iggytest.OnStream(r.stream, "manage_stream"))
	return r.sim.As(deployer)
}

func TestANewcomerRunsIt(t *testing.T) {
	r := openPage(t, "run.md")
	r.sees("ok")
	testbed.Eventually(t, "the bridge is ready", r.typeNext().Ready)
	r.sim.CreateStream("first")
	r.awaitFeed()
	r.sees("active")
	r.sees(`"orders"`, `"paid"`, `"first"`)
	r.sees(`"iggy" created stream "first"`)
	r.sees("nats")
}

func TestAFilterAndAnAlertAreTriedFirst(t *testing.T) {
	r := openPage(t, "alert.md")
	r.startBridge(t)
	r.hireDeployer().DeleteTopic(r.stream, 0)
	r.awaitFeed()
	r.sees("granted manage_stream", `"deployer" deleted topic "paid"`)

	var posted output
	slack := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(&posted, request.Body)
	}))
	t.Cleanup(slack.Close)
	r.follow(t, "alert.md", "2. Send it to Slack")
	r.env["BRIDGE_ROUTE_ALERTS_TO"] = slack.URL
	r.sees("200")
	if !posted.has("this is a test") {
		t.Error("no test line was posted")
	}
}

func TestAnIncidentIsInvestigated(t *testing.T) {
	const opOfTheDelete = 58
	r := openPage(t, "investigate.md")
	// The page looks back to yesterday, so the feed must reach that far.
	r.beginDaysAgo(t, 4)
	deployer := r.hireDeployer()
	for r.sim.HeadOp() < opOfTheDelete-1 {
		r.sim.ChangePassword(iggytest.Root, iggytest.Password)
	}
	deployer.DeleteStream(r.stream)
	r.startBridge(t)
	r.awaitFeed()

	r.sees("deleted", `"orders"`)
	r.sees(`"deployer" deleted stream "orders"`, fmt.Sprint(opOfTheDelete))
	r.sees("granted manage_stream", `deleted stream "orders"`)
	r.sees(`"paid"`, "partitions: 3", `"deployer"`)
	r.sees(`"deployer"`, "poll_messages")
}

func TestAccessIsReviewed(t *testing.T) {
	r := openPage(t, "review-access.md")
	r.beginDaysAgo(t, 100)
	r.hireDeployer()
	r.startBridge(t)
	r.awaitFeed()

	r.sees(`"deployer"`, "streams.0.manage_stream")
	r.sees(`"deployer"`, `"iggy"`)
	r.sees(`"orders"`, "send_messages")
	r.gets("access.csv", "granted_by", "deployer,orders")
	r.gets("changes.csv", "granted manage_stream")
}
