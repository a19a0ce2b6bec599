// Package feedtest gives the tests of consumers real output: a pipeline from
// the simulator into memory.
package feedtest

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/iggy/client"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/pipeline"
	"iggybridge/connector/pipeline/pipetest"
	"iggybridge/internal/test/testbed"
)

// A Bridge is a simulated Iggy, a sink in memory, and a pipeline between them that can be stopped.
type Bridge struct {
	Iggy *iggytest.Server
	// Config is read by Start.
	Config pipeline.Config
	// KeepState makes Start write keys rather than events.
	KeepState bool

	t        testing.TB
	client   *client.Client
	sink     memory
	pipeline pipetest.Pipeline
}

// New starts the simulator but not the pipeline. Both end with the test.
func New(t testing.TB, opts iggytest.Options) *Bridge {
	t.Helper()
	quiet := slog.New(slog.DiscardHandler)
	sim, client := pipetest.Iggy(t, opts, quiet)
	return &Bridge{Iggy: sim, Config: pipeline.Config{PollInterval: 2 * time.Millisecond, Logger: quiet}, t: t, client: client}
}

// Source returns a new reader of the simulator.
func (b *Bridge) Source() connector.Source { return b.client.Reader() }

// Start runs the pipeline from its checkpoint.
func (b *Bridge) Start() {
	var sink connector.Sink = &b.sink
	if b.KeepState {
		sink = keys{&b.sink}
	}
	b.pipeline = pipetest.Start(b.t, b.Source(), connector.AtLeastOnce(sink, &b.sink.store), b.Config)
	b.t.Cleanup(b.pipeline.Stop)
}

// Stop returns once the pipeline has, if there is one.
func (b *Bridge) Stop() {
	if b.pipeline.Stop != nil {
		b.pipeline.Stop()
	}
}

// Settle waits until the sink has everything from a simulator at rest.
func (b *Bridge) Settle() {
	b.t.Helper()
	since := time.Now()
	testbed.Eventually(b.t, "the pipeline has caught up", func() bool {
		s := b.pipeline.Status()
		return pipetest.AtHead(s, b.Iggy) && s.CompleteAt.After(since)
	})
}

// Rebuild asks for a snapshot, and waits until it is in.
func (b *Bridge) Rebuild() {
	b.t.Helper()
	count := func() (n uint64) {
		for _, rebuilds := range b.pipeline.Status().Rebuilds {
			n += rebuilds
		}
		return n
	}
	before := count()
	b.RequestRebuild()
	testbed.Eventually(b.t, "the rebuild has ended", func() bool { return count() > before })
}

// RequestRebuild does not wait for the snapshot.
func (b *Bridge) RequestRebuild() {
	testbed.Eventually(b.t, "a rebuild is accepted", func() bool { return b.pipeline.RequestRebuild() == nil })
}

// CrashAfter calls cause, and stops the pipeline once the sink has stored so many more messages.
// The last of them are not acknowledged.
func (b *Bridge) CrashAfter(messages int, cause func()) {
	b.t.Helper()
	at := len(b.Messages()) + messages
	b.sink.setBreak(at)
	cause()
	testbed.Eventually(b.t, "the sink has broken", func() bool { return len(b.Messages()) == at })
	b.Stop()
	b.sink.setBreak(0)
}

// Messages returns what the sink holds.
func (b *Bridge) Messages() []connector.Message { return b.sink.all() }

// Events returns the body of each message.
func (b *Bridge) Events() (events [][]byte) {
	for _, m := range b.sink.all() {
		events = append(events, m.Body)
	}
	return events
}

type memory struct {
	store store

	mu       sync.Mutex
	messages []connector.Message
	// breakAt, if set, is the length at which the sink stops storing and acknowledging.
	breakAt int
}

func (s *memory) Publish(_ context.Context, messages []connector.Message) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.messages = append(s.messages, messages...)
	if s.breakAt > 0 && len(s.messages) >= s.breakAt {
		s.messages = s.messages[:s.breakAt]
		return errors.New("the sink is broken")
	}
	return nil
}

func (s *memory) all() []connector.Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.messages)
}

func (s *memory) setBreak(at int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.breakAt = at
}

type keys struct{ *memory }

func (k keys) Load(_ context.Context, visit func(connector.Message)) error {
	for _, m := range k.all() {
		visit(m)
	}
	return nil
}

type store struct{ saved checkpoint.Checkpoint }

func (s *store) Load() (checkpoint.Checkpoint, error) { return s.saved, nil }

func (s *store) Save(c checkpoint.Checkpoint) error {
	s.saved = c
	return nil
}
