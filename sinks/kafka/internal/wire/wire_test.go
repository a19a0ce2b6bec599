package wire_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/compress"
	"github.com/twmb/franz-go/pkg/kfake"

	"iggybridge/internal/test/testbed"
	"iggybridge/sinks/kafka/internal/wire"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantCause(t *testing.T, err error, want wire.Cause) {
	t.Helper()
	if e, ok := errors.AsType[*wire.Error](err); !ok || e.Cause != want {
		t.Fatalf("got %#v (%v), want cause %d", e, err, want)
	}
}

// A client has every part, for one topic.
type client struct {
	t           *testing.T
	cluster     *wire.Cluster
	partition   *wire.Partition
	coordinator *wire.Coordinator
}

func newClient(t *testing.T, k *testbed.KafkaServer, topic string, format wire.Format) *client {
	cfg := &wire.Config{Brokers: k.Brokers(), ClientID: "test"}
	c := &client{t: t, cluster: wire.NewCluster(cfg), coordinator: wire.NewCoordinator(cfg, topic)}
	c.partition = c.cluster.Partition(topic, format)
	t.Cleanup(c.cluster.Close)
	t.Cleanup(c.partition.Close)
	t.Cleanup(c.coordinator.Close)
	return c
}

// settle waits for a step to work, since a real broker is slow to learn of a topic and to run its first transaction.
func (c *client) settle(step func(context.Context) error) {
	c.t.Helper()
	must(c.t, wire.Retry(c.t.Context(), time.Minute, wire.IsUnsettled, func() error { return step(c.t.Context()) }))
}

func (c *client) find() {
	c.t.Helper()
	c.settle(func(ctx context.Context) error {
		_, err := c.partition.Find(ctx)
		return err
	})
}

func (c *client) fence() {
	c.t.Helper()
	c.find()
	c.settle(func(ctx context.Context) error { return c.coordinator.Fence(ctx, c.cluster) })
}

func (c *client) send(by wire.Producer, key, value string) {
	c.t.Helper()
	batch := c.partition.NewBatch(by, wire.One(key, []byte(value)))
	batch.Send(c.t.Context())
	_, err := batch.Outcome()
	must(c.t, err)
}

// begin opens a transaction with one record.
func (c *client) begin(value string) {
	c.t.Helper()
	must(c.t, c.coordinator.Begin(c.t.Context(), c.partition))
	c.send(c.coordinator.Producer(), "k", value)
}

func (c *client) span() wire.Span {
	c.t.Helper()
	held, err := c.partition.Span(c.t.Context(), time.Minute)
	must(c.t, err)
	return held
}

func (c *client) wantValues(want ...string) {
	c.t.Helper()
	held := c.span()
	var got []string
	must(c.t, c.partition.Read(c.t.Context(), held.Start, held.Stable, func(r wire.Record) error {
		got = append(got, string(r.Value))
		return nil
	}))
	if !slices.Equal(got, want) {
		c.t.Errorf("read %q, want %q", got, want)
	}
}

func newTopic(t *testing.T) (*testbed.KafkaServer, string) {
	k := testbed.Kafka(t)
	topic := testbed.Name(t)
	k.CreateTopic(topic, nil)
	return k, topic
}

func TestOnlyCommittedRecordsAreRead(t *testing.T) {
	t.Parallel()
	k, topic := newTopic(t)
	c := newClient(t, k, topic, wire.Format{})
	c.fence()
	c.begin("first")
	must(t, c.coordinator.Commit(t.Context()))
	c.begin("aborted")
	must(t, c.coordinator.Abort(t.Context()))
	c.begin("second")

	open, err := c.partition.Span(t.Context(), time.Millisecond)
	must(t, err)
	if open.Settled() || c.partition.RequireSettled(open) == nil {
		t.Errorf("the span %+v shows no open transaction", open)
	}
	must(t, c.coordinator.Commit(t.Context()))
	c.wantValues("first", "second")
}

func TestFenceDeposesAProducerAndProbeDoesNot(t *testing.T) {
	t.Parallel()
	k, topic := newTopic(t)
	old := newClient(t, k, topic, wire.Format{})
	old.fence()

	successor := newClient(t, k, topic, wire.Format{})
	successor.find()
	must(t, successor.coordinator.Locate(t.Context(), successor.cluster))
	must(t, successor.coordinator.Probe(t.Context()))
	old.begin("abandoned")

	successor.fence()
	wantCause(t, old.coordinator.Commit(t.Context()), wire.Fenced)
	successor.begin("kept")
	must(t, successor.coordinator.Commit(t.Context()))
	successor.wantValues("kept")
}

func TestAnotherClientReadsEveryFormat(t *testing.T) {
	t.Parallel()
	k, topic := newTopic(t)
	value := fmt.Sprintf("%01000d", 0)
	compressions := []compress.Compression{compress.None, compress.Gzip, compress.Snappy, compress.Lz4, compress.Zstd}
	for _, compression := range compressions {
		c := newClient(t, k, topic, wire.Format{Compression: compression, Headers: []wire.Header{{Name: "a", Value: "b"}}})
		c.find()
		c.send(wire.Anonymous, "k", value)
		c.send(wire.Anonymous, "k", value) // through a compressor that has been used
	}
	reader := k.Read(topic)
	testbed.Eventually(t, "the records", func() bool { return reader.Len() == 2*len(compressions) })
	for i, m := range reader.Messages() {
		if m.Key != "k" || m.Headers["a"] != "b" || string(reader.Values()[i]) != value {
			t.Errorf("record %d is %+v", i, m)
		}
	}
}

func TestLastFindsTheNewestMatchHoweverFarBack(t *testing.T) {
	t.Parallel()
	k, topic := newTopic(t)
	c := newClient(t, k, topic, wire.Format{})
	c.find()
	c.send(wire.Anonymous, "wanted", "older")
	c.send(wire.Anonymous, "wanted", "newer")
	for range 30 {
		c.send(wire.Anonymous, "other", "")
	}
	end := c.span().End
	isWanted := func(r wire.Record) bool { return string(r.Key) == "wanted" }
	if found, err := c.partition.Last(t.Context(), 0, end, isWanted); err != nil || found == nil || string(found.Value) != "newer" {
		t.Errorf("got %+v and %v", found, err)
	}
	if found, err := c.partition.Last(t.Context(), 2, end, isWanted); err != nil || found != nil {
		t.Errorf("after the last match, got %+v and %v", found, err)
	}
}

func TestTopicIsCreatedOnlyOnPurpose(t *testing.T) {
	t.Parallel()
	wanted := wire.NewTopic{Name: testbed.Name(t), Settings: wire.Settings{"retention.ms": "60000"}, DryRun: true}
	c := newClient(t, testbed.Kafka(t), wanted.Name, wire.Format{})
	must(t, c.cluster.Discover(t.Context()))
	controller, _ := c.cluster.Controller()
	defer controller.Close()
	must(t, controller.Create(t.Context(), wanted))
	_, err := c.partition.Find(t.Context())
	wantCause(t, err, wire.MissingTopic)

	wanted.DryRun = false
	must(t, controller.Create(t.Context(), wanted))
	c.find()
	if found, err := c.cluster.TopicSettings(t.Context(), wanted.Name); err != nil || found.Retention() != time.Minute {
		t.Errorf("got %v and %v", found, err)
	}
	err = controller.Create(t.Context(), wanted)
	if rejection, ok := errors.AsType[*wire.CreationError](err); !ok || rejection.Code != kafkago.TopicAlreadyExists {
		t.Errorf("creating it again gave %v", err)
	}
}

func TestFailureToGetInHasItsCause(t *testing.T) {
	t.Parallel()
	pki := testbed.NewPKI(t)
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.TLS(pki.ServerTLS()), kfake.EnableSASL(), kfake.Superuser("PLAIN", "user", "right"))
	must(t, err)
	t.Cleanup(broker.Close)
	discover := func(config *tls.Config, password string) error {
		cfg := &wire.Config{Brokers: broker.ListenAddrs(), TLS: config}
		if password != "" {
			cfg.Login = &wire.Login{Mechanism: wire.Plain, Credentials: func() (string, string, error) { return "user", password, nil }}
		}
		cluster := wire.NewCluster(cfg)
		defer cluster.Close()
		return cluster.Discover(t.Context())
	}
	otherName := pki.ClientTLS()
	otherName.ServerName = "other.example"

	must(t, discover(pki.ClientTLS(), "right"))
	wantCause(t, discover(nil, "right"), wire.GreetingFailed)
	wantCause(t, discover(otherName, "right"), wire.WrongServerName)
	wantCause(t, discover(testbed.NewPKI(t).ClientTLS(), "right"), wire.UntrustedBroker)
	wantCause(t, discover(pki.ClientTLS(), ""), wire.WrongMechanism)
	if !testing.Short() { // kfake rejects by hanging up, which takes several logins to tell
		wantCause(t, discover(pki.ClientTLS(), "wrong"), wire.WrongCredentials)
	}
}

func TestExplainWordsAnErrorOnceAndKeepsItsCode(t *testing.T) {
	t.Parallel()
	cfg := &wire.Config{
		Brokers: testbed.Kafka(t).Brokers(),
		Explain: func(e *wire.Error) error { return fmt.Errorf("%w: create it", e) },
	}
	topic := testbed.Name(t)
	pool := wire.NewPool(cfg, topic)
	defer pool.Close()
	err := pool.Use(t.Context(), nil)
	if !wire.IsMissing(err) || err.Error() != "topic "+topic+" does not exist: create it" {
		t.Errorf("got %v", err)
	}
}
