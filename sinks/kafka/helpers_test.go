package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/internal/test/testbed"
	"iggybridge/sinks/kafka"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("waits for real timeouts")
	}
}

// A site is a topic on a broker.
type site struct {
	*testbed.KafkaServer
	t   *testing.T
	cfg kafka.Config
	// file holds the checkpoint, unless the broker does.
	file *checkpoint.File
}

func newSite(t *testing.T, k *testbed.KafkaServer) *site {
	return &site{KafkaServer: k, t: t, cfg: kafka.Config{Brokers: k.Brokers(), Topic: testbed.Name(t), Logger: slog.New(slog.DiscardHandler)}}
}

// inBothModes runs test with the checkpoint in the broker, and in a file.
func inBothModes(t *testing.T, test func(*testing.T, *site)) {
	t.Parallel()
	t.Run("broker", func(t *testing.T) {
		t.Parallel()
		test(t, newSite(t, testbed.Kafka(t)))
	})
	t.Run("file", func(t *testing.T) {
		t.Parallel()
		test(t, newSite(t, testbed.Kafka(t)).withFile())
	})
}

func (s *site) withFile() *site {
	folder, err := checkpoint.OpenFolder(s.t.TempDir())
	must(s.t, err)
	s.t.Cleanup(func() { folder.Close() })
	s.file = folder.File("kafka")
	return s
}

func (s *site) events() *kafka.Events {
	sink, err := kafka.NewEvents(s.cfg)
	must(s.t, err)
	s.t.Cleanup(sink.Close)
	return sink
}

func (s *site) state() *kafka.State {
	sink, err := kafka.NewState(s.cfg)
	must(s.t, err)
	s.t.Cleanup(sink.Close)
	return sink
}

// A bridge drives a destination as a pipeline would.
type bridge struct {
	connector.Destination
	t     *testing.T
	grant connector.Grant
	next  checkpoint.Checkpoint
}

type anySink interface {
	connector.Destination
	connector.AuditedSink
	checker
}

type checker interface {
	Check(context.Context, bool, func(string, error))
}

func (s *site) bridge(sink anySink) *bridge {
	if s.file != nil {
		return &bridge{Destination: connector.AtLeastOnce(sink, s.file), t: s.t}
	}
	return &bridge{Destination: sink, t: s.t}
}

// start returns a new active bridge for events.
func (s *site) start() *bridge {
	s.t.Helper()
	return s.bridge(s.events()).activate()
}

func (b *bridge) tryToActivate() (err error) {
	if _, err = b.Look(b.t.Context()); err != nil {
		return err
	}
	if b.grant, err = b.Acquire(b.t.Context()); err != nil {
		return err
	}
	if b.next = b.grant.Checkpoint; !b.next.Exists() {
		b.next.Source, b.next.Groups, b.next.Feed.Epoch = "/iggy", iggy.All, "e"
	}
	return b.commit()
}

// activate retries, since a real broker that has just started is slow to run transactions.
func (b *bridge) activate() *bridge {
	b.t.Helper()
	testbed.Eventually(b.t, "the bridge to become active", func() bool {
		err := b.tryToActivate()
		if errors.Is(err, connector.ErrRefused) {
			b.t.Fatal(err)
		} else if err != nil {
			b.t.Log(err)
		}
		return err == nil
	})
	return b
}

func (b *bridge) commit(messages ...connector.Message) error {
	next := b.next
	next.Lease.Revision++
	next.Feed.Seq += uint64(len(messages))
	err := b.Commit(b.t.Context(), messages, next)
	if err == nil {
		b.next = next
	}
	return err
}

// send commits an event for each body.
func (b *bridge) send(bodies ...string) {
	b.t.Helper()
	must(b.t, b.commit(events(bodies...)...))
}

func events(bodies ...string) []connector.Message {
	var messages []connector.Message
	for _, body := range bodies {
		messages = append(messages, connector.Message{Type: "iggy.metadata.heartbeat", Body: []byte(body)})
	}
	return messages
}

func numbered(n, size int) []string {
	bodies := make([]string, n)
	for i := range bodies {
		bodies[i] = fmt.Sprintf("%0*d", size, i)
	}
	return bodies
}

// holds checks what an independent read_committed consumer sees, and what Scan does.
func (s *site) holds(want ...string) {
	s.t.Helper()
	reader := s.Read(s.cfg.Topic)
	testbed.Eventually(s.t, "the records", func() bool { return reader.Len() >= len(want) })
	var read []string
	for _, value := range reader.Values() {
		read = append(read, string(value))
	}
	if scanned := s.scan(); !slices.Equal(read, want) || !slices.Equal(scanned, want) {
		s.t.Fatalf("a consumer read %.12q\nand Scan %.12q\nwant %.12q", read, scanned, want)
	}
}

func (s *site) messages(ctx context.Context) (messages []connector.Message, err error) {
	err = s.events().Scan(ctx, false, func(m connector.Message) error {
		messages = append(messages, m)
		return nil
	})
	return messages, err
}

func (s *site) scan() (bodies []string) {
	s.t.Helper()
	messages, err := s.messages(s.t.Context())
	must(s.t, err)
	for _, m := range messages {
		bodies = append(bodies, string(m.Body))
	}
	return bodies
}

// produce writes records as some other program.
func (s *site) produce(topic, key string, values ...string) {
	s.t.Helper()
	client := s.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.DisableIdempotentWrite(), kgo.UnknownTopicRetries(-1))
	for _, value := range values {
		must(s.t, client.ProduceSync(s.t.Context(), &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte(value)}).FirstErr())
	}
}

// abandon writes a record in each of several transactions under the bridge's
// id. It aborts all but the last, which it leaves open.
func (s *site) abandon(topic, key string, transactions int) {
	s.t.Helper()
	client := s.Client(
		kgo.TransactionalID("iggybridge."+s.cfg.Topic),
		kgo.ProducerLinger(0),
		kgo.ConcurrentTransactionsBackoff(time.Millisecond),
		// Like the sink, it keeps one epoch. With a new one for each transaction, this client now and then sends a wrong sequence.
		kgo.MaxVersions(kversion.V3_7_0()),
	)
	for i := range transactions {
		if i > 0 {
			must(s.t, client.EndTransaction(s.t.Context(), kgo.TryAbort))
		}
		must(s.t, client.BeginTransaction())
		must(s.t, client.ProduceSync(s.t.Context(), &kgo.Record{
			Topic: topic, Key: []byte(key), Value: []byte("abandoned"),
			Headers: []kgo.RecordHeader{{Key: "content-type", Value: []byte("application/cloudevents+json")}},
		}).FirstErr())
	}
}

// expire deletes the topic's records before an offset, or all for -1.
func (s *site) expire(before int64) {
	s.t.Helper()
	s.Leader(s.cfg.Topic) // refreshes what the admin client knows
	var offsets kadm.Offsets
	offsets.AddOffset(s.cfg.Topic, 0, before, -1)
	deleted, err := s.Admin().DeleteRecords(s.t.Context(), offsets)
	must(s.t, errors.Join(err, deleted.Error()))
}

func (s *site) exists(topic string) bool {
	topics, err := s.Admin().ListTopics(kadm.WithAuthorizedOps(s.t.Context()), topic)
	must(s.t, err)
	return topics.Has(topic)
}

// check returns the failures that Check reports.
func check(t *testing.T, sink checker, brokerCheckpoint bool) (failures error) {
	sink.Check(t.Context(), brokerCheckpoint, func(what string, err error) {
		t.Logf("%s: %v", what, err)
		failures = errors.Join(failures, err)
	})
	return failures
}

// together runs subtests side by side, however few processors there are. It is for those that mostly wait.
func together[T any](t *testing.T, cases map[string]T, test func(*testing.T, T)) {
	var running sync.WaitGroup
	for name, c := range cases {
		running.Go(func() { t.Run(name, func(t *testing.T) { test(t, c) }) })
	}
	running.Wait()
}

// A logbook collects what a sink logs.
type logbook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *site) logbook() *logbook {
	l := new(logbook)
	s.cfg.Logger = slog.New(slog.NewTextHandler(l, nil))
	return l
}

func (l *logbook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logbook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func wantOutage(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil || errors.Is(err, connector.ErrRefused) || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(err.Error(), w) }) {
		t.Fatalf("got %v, want an error to retry that says %q", err, words)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantRefusal(t *testing.T, err error, cure string) {
	t.Helper()
	if !errors.Is(err, connector.ErrRefused) || !strings.Contains(err.Error(), cure) {
		t.Fatalf("got %v, want a refusal that says %q", err, cure)
	}
}
