// Package consumertest tests a consumer of the feed with no broker and no Iggy.
//
// A test makes changes in a simulated Iggy, and has them delivered to its
// handler. The messages come from the real bridge, so they are what a broker would hold.
package consumertest

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy/client"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/pipeline"
)

// A Feed carries the changes of a simulated Iggy to a handler. Use it from the test's goroutine.
type Feed struct {
	// Iggy is where a test makes its changes. At first it holds only the user root.
	Iggy *iggytest.Server

	t      testing.TB
	handle func(message []byte) error
	client *client.Client
	broker memory
}

// NewFeed starts a simulated Iggy, which ends with the test, and hands its first snapshot to handle.
func NewFeed(t testing.TB, handle func(message []byte) error) *Feed {
	t.Helper()
	server, err := iggytest.Start(iggytest.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	credentials := func() (client.Credentials, error) { return client.Credentials{Token: iggytest.Token}, nil }
	source, err := client.NewClient(client.Config{Nodes: server.URLs(), Credentials: credentials})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(source.Close)
	f := &Feed{Iggy: server, t: t, handle: handle, client: source}
	f.Deliver()
	return f
}

// Deliver hands the changes since the last delivery to the handler, on the
// caller's goroutine, and returns after the last. An error of the handler fails the test.
func (f *Feed) Deliver() {
	f.t.Helper()
	if err := f.runBridge(); err != nil {
		f.t.Fatal(err)
	}
	messages := f.broker.messages
	f.broker.messages = nil
	for _, m := range messages {
		if err := f.handle(m.Body); err != nil {
			f.t.Fatalf("the handler failed on %s: %v", m.Body, err)
		}
	}
}

// DeliverAfterLoss is like [Feed.Deliver] if Iggy has evicted those changes: the
// handler gets none of them, but a snapshot whose marker says that they were lost.
func (f *Feed) DeliverAfterLoss() {
	f.t.Helper()
	progress.Abandon(&f.broker.saved.Progress, event.Expired)
	f.Deliver()
}

// runBridge returns once the bridge has published all that Iggy has, and has stopped.
func (f *Feed) runBridge() error {
	cfg := pipeline.Config{Logger: slog.New(slog.DiscardHandler)}
	bridge, err := pipeline.New(f.client.Reader(), connector.AtLeastOnce(&f.broker, &f.broker), cfg)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(f.t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- bridge.Run(ctx) }()
	for !f.hasCaughtUp(bridge.Status()) {
		select {
		case err := <-ended:
			return err
		case <-time.After(time.Millisecond):
		}
	}
	stop()
	return <-ended
}

func (f *Feed) hasCaughtUp(s connector.Status) bool {
	isAtHead := s.LogID == f.Iggy.LogID() && s.Op == f.Iggy.HeadOp()
	return s.Ready && s.Rebuilding == "" && isAtHead
}

// A memory stands in for a broker. It is read only while no bridge runs.
type memory struct {
	messages []connector.Message
	saved    checkpoint.Checkpoint
}

func (m *memory) Publish(_ context.Context, messages []connector.Message) error {
	m.messages = append(m.messages, messages...)
	return nil
}

func (m *memory) Load() (checkpoint.Checkpoint, error) { return m.saved, nil }

func (m *memory) Save(c checkpoint.Checkpoint) error {
	m.saved = c
	return nil
}
