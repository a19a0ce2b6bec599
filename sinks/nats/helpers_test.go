package nats_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/internal/test/testbed"
	"iggybridge/sinks/nats"
)

func TestMain(m *testing.M) {
	// Many of these tests wait out a timeout, so more can run at once than there are cores.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	m.Run()
}

// slow marks a test that waits out a timeout, starts a cluster, or moves much data.
func slow(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it takes seconds")
	}
}

type sink interface {
	connector.Destination
	connector.AuditedSink
	Close()
	Check(ctx context.Context, brokerCheckpoint bool, report func(string, error))
	Scan(ctx context.Context, follow bool, visit func(connector.Message) error) error
}

type kind struct {
	name   string
	new    func(nats.Config) (sink, error)
	stream func(nats.Config) string
}

var (
	events = kind{"events", func(c nats.Config) (sink, error) { return nats.NewEvents(c) }, func(c nats.Config) string { return c.Stream }}
	state  = kind{"state", func(c nats.Config) (sink, error) { return nats.NewState(c) }, func(c nats.Config) string { return "KV_" + c.Bucket }}
	kinds  = []kind{events, state}
)

func (k kind) open(t *testing.T, cfg nats.Config) sink {
	t.Helper()
	s, err := k.new(cfg)
	ok(t, err)
	t.Cleanup(s.Close)
	return s
}

// A mode is where the checkpoint is.
type mode string

const (
	broker mode = "broker"
	file   mode = "file"
)

// each runs test for both kinds of sink in both modes, in parallel.
func each(t *testing.T, test func(*testing.T, kind, mode)) {
	for _, k := range kinds {
		for _, m := range []mode{broker, file} {
			t.Run(k.name+"/"+string(m), func(t *testing.T) {
				t.Parallel()
				test(t, k, m)
			})
		}
	}
}

// beginFeed starts a server, and a writer of events that keeps its checkpoint there.
func beginFeed(t *testing.T) (*testbed.NATSServer, nats.Config, *writer) {
	t.Helper()
	srv := testbed.NATS(t)
	cfg := config(t, srv)
	w := newWriter(t, events, broker, cfg)
	w.begin()
	return srv, cfg, w
}

func config(t *testing.T, server *testbed.NATSServer) nats.Config {
	name := testbed.Name(t)
	return nats.Config{
		URL: server.URL(), Stream: name, SubjectPrefix: "feed." + name, Bucket: name,
		Retention: time.Hour, Logger: slog.New(slog.DiscardHandler),
	}
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, cure string) {
	t.Helper()
	if !errors.Is(err, connector.ErrRefused) || !strings.Contains(err.Error(), cure) {
		t.Fatalf("got %v: want a refusal that names %q", err, cure)
	}
}

func scan(ctx context.Context, s sink) (messages []connector.Message, err error) {
	err = s.Scan(ctx, false, func(m connector.Message) error {
		messages = append(messages, m)
		return nil
	})
	return messages, err
}

func check(t *testing.T, s sink, m mode) (err error) {
	s.Check(t.Context(), m == broker, func(_ string, problem error) { err = errors.Join(err, problem) })
	return err
}

func createBucket(t *testing.T, server *testbed.NATSServer, cfg jetstream.KeyValueConfig) {
	t.Helper()
	testbed.Eventually(t, "a bucket", func() bool {
		_, err := server.JetStream().CreateKeyValue(t.Context(), cfg)
		return err == nil
	})
}

func streamOf(t *testing.T, server *testbed.NATSServer, name string) jetstream.Stream {
	t.Helper()
	stream, err := server.JetStream().Stream(t.Context(), name)
	ok(t, err)
	return stream
}

// A writer drives a sink as a pipeline would.
type writer struct {
	t    *testing.T
	kind kind
	sink sink
	dest connector.Destination
	last checkpoint.Checkpoint
}

type memory struct{ saved checkpoint.Checkpoint }

func (m *memory) Load() (checkpoint.Checkpoint, error) { return m.saved, nil }
func (m *memory) Save(c checkpoint.Checkpoint) error   { m.saved = c; return nil }

func newWriter(t *testing.T, k kind, m mode, cfg nats.Config) *writer {
	s := k.open(t, cfg)
	if m == file {
		return &writer{t: t, kind: k, sink: s, dest: connector.AtLeastOnce(s, new(memory))}
	}
	return &writer{t: t, kind: k, sink: s, dest: s}
}

// tryBegin looks, acquires and claims.
func (w *writer) tryBegin() (grant connector.Grant, err error) {
	if _, err = w.dest.Look(w.t.Context()); err != nil {
		return grant, err
	}
	if grant, err = w.dest.Acquire(w.t.Context()); err != nil {
		return grant, err
	}
	w.last = grant.Checkpoint
	w.last.Source, w.last.Groups, w.last.Feed.Epoch = "/iggy", iggy.All, "e"
	return grant, w.commit()
}

func (w *writer) begin() connector.Grant {
	w.t.Helper()
	grant, err := w.tryBegin()
	ok(w.t, err)
	return grant
}

// commit writes one message for each size of padding.
func (w *writer) commit(padding ...int) error {
	next := w.last
	next.Lease.Revision++
	var messages []connector.Message
	for _, n := range padding {
		next.Feed.Seq++
		e := event.Event{
			ID: "id", Type: event.TypePrefix + "item.streams", Epoch: "e", Seq: next.Feed.Seq,
			Subject: fmt.Sprint("streams/", next.Feed.Seq), Data: fmt.Appendf(nil, `"%s"`, strings.Repeat("x", n)),
		}
		m := connector.Message{Subject: e.Subject, Body: e.Encode()}
		if w.kind.name == events.name {
			m.Type, m.ID, m.Epoch, m.Seq = e.Type, e.ID, e.Epoch, e.Seq
		}
		messages = append(messages, m)
	}
	err := w.dest.Commit(w.t.Context(), messages, next)
	if err == nil {
		w.last = next
	}
	return err
}

// holds demands exactly the first n messages, in order.
func (w *writer) holds(n int) {
	w.t.Helper()
	messages, err := scan(w.t.Context(), w.sink)
	ok(w.t, err)
	for i, m := range messages {
		if want := fmt.Sprint("streams/", i+1); m.Subject != want {
			w.t.Fatalf("message %d is about %q: want %q", i, m.Subject, want)
		}
	}
	if len(messages) != n {
		w.t.Fatalf("it holds %d messages: want %d", len(messages), n)
	}
}
