package examples

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"iggybridge/connector/consumer"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/feedtest"
	"iggybridge/internal/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// A world is a simulated Iggy that holds the topic orders/paid, and a broker.
type world struct {
	sim       *iggytest.Server
	stream    uint32
	env       testbed.Env
	readFeed  func(context.Context, func([]byte) error) error
	readState func(context.Context, func(string, consumer.Item)) error
}

func newWorld(t *testing.T, broker string) *world {
	w := &world{sim: feedtest.New(t, iggytest.Options{ResourceCapacity: 20}).Iggy}
	w.stream = w.sim.CreateStream("orders")
	w.sim.CreateTopic(w.stream, "paid", 3)
	w.env = testbed.Env{"BRIDGE_IGGY_URL": w.sim.URLs()[0], "BRIDGE_IGGY_TOKEN": iggytest.Token}
	if broker == "nats" {
		server := testbed.NATS(t)
		js := server.JetStream()
		w.env = w.env.With(testbed.Env{"BRIDGE_NATS_URL": server.URL(), "BRIDGE_SINKS": "nats,nats-kv"})
		w.readFeed = func(ctx context.Context, handle func([]byte) error) error { return ReadNATS(ctx, js, handle) }
		w.readState = func(ctx context.Context, set func(string, consumer.Item)) error { return WatchBucket(ctx, js, set) }
	} else {
		brokers := testbed.OwnKafka(t).Brokers()
		w.env = w.env.With(testbed.Env{"BRIDGE_KAFKA_BROKERS": strings.Join(brokers, ","), "BRIDGE_SINKS": "kafka,kafka-state"})
		w.readFeed = func(ctx context.Context, handle func([]byte) error) error { return ReadKafkaFeed(ctx, brokers, handle) }
		w.readState = func(ctx context.Context, set func(string, consumer.Item)) error {
			return WatchStateTopic(ctx, brokers, set)
		}
	}
	return w
}

func (w *world) startBridge(t *testing.T) *testbed.Process {
	bridge := testbed.StartBridge(t, w.env)
	testbed.Eventually(t, "the bridge is ready", bridge.Ready)
	return bridge
}

// background runs an example until the test ends.
func background(t *testing.T, run func(context.Context) error) {
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(t.Context()); t.Context().Err() == nil {
			t.Errorf("an example ended: %v", err)
		}
	})
	t.Cleanup(running.Wait)
}

type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) has(text string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return strings.Contains(o.text.String(), text)
}

func filesIn(dir string) (contents []string) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*"))
	for _, path := range paths {
		content, _ := os.ReadFile(path) // it may be gone by now
		contents = append(contents, string(content))
	}
	return slices.Sorted(slices.Values(contents))
}

func TestTheExamplesFollowBothBrokersThroughALossOfHistory(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the built program")
	}
	t.Parallel()
	for _, broker := range []string{"nats", "kafka"} {
		t.Run(broker, func(t *testing.T) {
			t.Parallel()
			w, dir := newWorld(t, broker), t.TempDir()
			bridge := w.startBridge(t)
			var audit output
			var m consumer.Mirror
			for _, handle := range []func([]byte) error{Audit(&audit), Feed(&m), Provision(dir)} {
				background(t, func(ctx context.Context) error { return w.readFeed(ctx, handle) })
			}
			var mu sync.Mutex
			topics := map[string]string{}
			background(t, func(ctx context.Context) error {
				return w.readState(ctx, func(subject string, item consumer.Item) {
					mu.Lock()
					defer mu.Unlock()
					if topic, ok := item.(consumer.Topic); ok {
						topics[subject] = topic.Name
					} else if item == nil {
						delete(topics, subject)
					}
				})
			})
			await := func(lastPartitions uint32, names ...string) {
				t.Helper()
				testbed.Eventually(t, fmt.Sprint("every example has the topics ", names), func() bool {
					mu.Lock()
					defer mu.Unlock()
					count, _ := CountPartitions(&m, "orders", names[len(names)-1])
					return count == lastPartitions && slices.Equal(filesIn(dir), names) && slices.Equal(slices.Sorted(maps.Values(topics)), names)
				})
			}
			await(3, "paid")
			w.sim.CreateTopic(w.stream, "sent", 5)
			await(5, "paid", "sent")

			bridge.Terminate()
			bridge.Wait()
			w.sim.DeleteStream(w.stream)
			w.sim.CreateTopic(w.sim.CreateStream("orders"), "returned", 7)
			for range 20 {
				w.sim.DeleteUser(w.sim.CreateUser("pushes the rest out of the log"))
			}
			w.startBridge(t)
			await(7, "returned")
			testbed.Eventually(t, "the audit log has the change and the loss", func() bool {
				return audit.has(` topic_created {"op":4,`) && audit.has("LOST before the bridge: expired")
			})
			if audit.has("LOST between") {
				t.Error("the audit log saw a gap")
			}
			if out := testbed.StartBridge(t, w.env, "verify"); out.Wait() != 0 {
				t.Errorf("verify failed:\n%s%s", out.Stdout(), out.Stderr())
			}
		})
	}
}

func TestThePythonExampleFollowsTheBucket(t *testing.T) {
	t.Parallel()
	python := os.Getenv("EXAMPLE_PYTHON")
	if python == "" {
		t.Skip("set EXAMPLE_PYTHON to a Python that has nats-py")
	}
	w := newWorld(t, "nats")
	w.startBridge(t)
	var out output
	background(t, func(ctx context.Context) error {
		cmd := exec.CommandContext(ctx, python, "topics.py", w.env["BRIDGE_NATS_URL"])
		cmd.Stdout, cmd.Stderr = &out, t.Output()
		return cmd.Run()
	})
	await := func(line string) {
		testbed.Eventually(t, "it prints "+line, func() bool { return out.has(line + "\n") })
	}
	await(`topic streams.0.topics.0 "paid"`)
	w.sim.CreateTopic(w.stream, "sent", 1)
	await(`topic streams.0.topics.1 "sent"`)
	w.sim.DeleteStream(w.stream)
	await("gone streams.0.topics.0")
	await("gone streams.0.topics.1")
}

func TestThePageShowsOrLinksThisCodeAndNoOther(t *testing.T) {
	t.Parallel()
	page := readPage(t, "consuming.md")
	paths, _ := filepath.Glob("*.*")
	paths = slices.DeleteFunc(paths, func(path string) bool { return path == "doc.go" || strings.HasSuffix(path, "_test.go") })
	shown := 0
	for _, path := range append(paths, "provision_test.go") {
		_, afterImports, _ := strings.Cut(readPage(t, "examples/"+path), "\n)\n\n")
		if strings.Contains(page, "```go\n"+afterImports+"```\n") {
			shown++
		} else if !strings.Contains(page, "(examples/"+path+")") {
			t.Errorf("consuming.md neither shows %s as it is, nor links it", path)
		}
	}
	if blocks := strings.Count(page, "```go\n"); blocks != shown {
		t.Errorf("consuming.md has %d blocks of code, and only %d are tested", blocks, shown)
	}
}
