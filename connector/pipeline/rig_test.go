package pipeline_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/client"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
	"iggybridge/connector/pipeline"
	"iggybridge/connector/pipeline/pipetest"
	"iggybridge/internal/test/testbed"
)

func TestMain(m *testing.M) {
	// The tests mostly wait for the pipeline's own timers. The command line overrides this.
	_ = flag.Set("test.parallel", "12")
	m.Run()
}

// slow marks a test that has to sit out seconds of the pipeline's own timers.
func slow(t *testing.T, waitsFor string) {
	t.Helper()
	if testing.Short() {
		t.Skip("it waits for " + waitsFor)
	}
}

// A broker is an atomic, fenced destination in memory.
type broker struct {
	mu        sync.Mutex
	messages  []connector.Message
	stored    []byte
	maxBatch  int
	retention time.Duration
	fault     fault
}

// A fault decides what becomes of a commit.
type fault func(messages []connector.Message) (store bool, err error)

var errInjected = errors.New("injected fault")

func (b *broker) inject(f fault) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fault = f
}

func (b *broker) snapshot() []connector.Message {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.messages)
}

// A session is one process's connection to a broker.
type session struct {
	*broker
	seen []byte
}

func (s *session) Look(context.Context) (checkpoint.Checkpoint, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen = s.stored
	return s.checkpoint()
}

func (s *session) checkpoint() (checkpoint.Checkpoint, error) {
	if s.seen == nil {
		return checkpoint.Checkpoint{}, nil
	}
	return checkpoint.Decode(s.seen)
}

func (s *session) Acquire(context.Context) (connector.Grant, error) {
	c, err := s.checkpoint()
	lost := c.Receipt.End != int64(len(s.snapshot()))
	return connector.Grant{Checkpoint: c, Lost: lost, MaxBatch: s.maxBatch, Retention: s.retention, Feed: s.broker}, err
}

func (b *broker) Offsets(context.Context) (first, end int64, err error) {
	return 0, int64(len(b.snapshot())), nil
}

func (b *broker) ReadFeed(_ context.Context, from, to int64, visit func(int64, []byte) error) error {
	for i, m := range b.snapshot()[from:to] {
		if err := visit(from+int64(i), m.Body); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) Commit(_ context.Context, messages []connector.Message, next checkpoint.Checkpoint) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	store := true
	if !slices.Equal(s.seen, s.stored) {
		return errors.New("the checkpoint has moved")
	} else if s.fault != nil {
		store, err = s.fault(messages)
	}
	if store {
		next.Receipt.End = int64(len(s.messages) + len(messages))
		s.messages, s.stored = append(s.messages, messages...), next.Encode()
		s.seen = s.stored
	}
	return err
}

type stateSession struct{ *session }

func (s stateSession) Load(_ context.Context, visit func(connector.Message)) error {
	for _, m := range s.snapshot() {
		visit(m)
	}
	return nil
}

// A rig is a simulated Iggy, a broker, and the settings of the next pipeline between them.
type rig struct {
	*broker
	t       *testing.T
	sim     *iggytest.Server
	client  *client.Client
	cfg     pipeline.Config
	buffer  int64
	connect func() connector.Destination
}

func newRig(t *testing.T, options iggytest.Options) *rig {
	t.Parallel()
	return newRigBeside(t, options)
}

// newRigBeside is for a test that has a rig already.
func newRigBeside(t *testing.T, options iggytest.Options) *rig {
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	sim, client := pipetest.Iggy(t, options, log)
	r := &rig{broker: &broker{maxBatch: 100}, t: t, sim: sim, client: client}
	r.cfg = pipeline.Config{PollInterval: 5 * time.Millisecond, Logger: log}
	r.connect = func() connector.Destination { return &session{broker: r.broker} }
	sim.CreateStream("first")
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A bridge is a running pipeline.
type bridge struct {
	pipetest.Pipeline
	t *testing.T
}

func (r *rig) start() *bridge {
	log := pipeline.NewSharedLog(func() connector.Source { return r.client.Reader() }, pipeline.SharedConfig{Buffer: r.buffer, PollInterval: r.cfg.PollInterval})
	return &bridge{pipetest.Start(r.t, log.Source(), r.connect(), r.cfg), r.t}
}

func (b *bridge) await(what string, holds func(connector.Status) bool) {
	b.t.Helper()
	testbed.Eventually(b.t, what, func() bool { return holds(b.Status()) })
}

// result waits for Run to return.
func (b *bridge) result() error {
	b.t.Helper()
	b.await("the pipeline to stop", func(s connector.Status) bool { return s.Role == connector.Stopped })
	return b.Wait()
}

func (b *bridge) wantStop(saying string) {
	b.t.Helper()
	if err := b.result(); err == nil || !strings.Contains(err.Error(), saying) {
		b.t.Fatalf("Run returned %v, want an error that says %q", err, saying)
	}
}

// catchUp waits until b has committed all that the server has now.
func (r *rig) catchUp(b *bridge) *bridge {
	r.t.Helper()
	b.await("the pipeline to be active", is(connector.Active))
	now := time.Now()
	b.await("the pipeline to catch up", func(s connector.Status) bool {
		return s.Ready && s.CompleteAt.After(now) && pipetest.AtHead(s, r.sim)
	})
	return b
}

// deliver runs a pipeline until it has caught up.
func (r *rig) deliver() {
	r.t.Helper()
	r.catchUp(r.start()).Stop()
}

func (r *rig) judge(options judge.Options) judge.Summary {
	r.t.Helper()
	var feed [][]byte
	for _, m := range r.snapshot() {
		feed = append(feed, m.Body)
	}
	summary, err := judge.Feed(feed, r.sim, options)
	must(r.t, err)
	return summary
}

// wantOutline compares the feed's epochs, each told as "changes" or as its marker's reason and lost groups.
func (r *rig) wantOutline(want ...string) {
	r.t.Helper()
	var got []string
	for _, m := range r.snapshot() {
		if m.Seq != 1 {
			continue
		}
		got = append(got, "changes")
		if event.KindOf(m.Type) == event.KindStarted {
			started := decode[struct{ Data event.Started }](r.t, m.Body).Data
			lost, _ := iggy.ParseGroups(strings.Join(started.Lost, ","))
			got[len(got)-1] = strings.TrimSpace(fmt.Sprint(started.Reason, " ", strings.NewReplacer(iggy.Known.String(), "all", iggy.Activity.String(), "activity").Replace(lost.String())))
		}
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("the epochs are %q, want %q", got, want)
	}
}

func decode[T any](t *testing.T, text []byte) (value T) {
	t.Helper()
	must(t, json.Unmarshal(text, &value))
	return value
}

// refuse fails every commit that holds a message of this kind.
func refuse(kind event.Kind) fault {
	return func(messages []connector.Message) (bool, error) {
		if slices.ContainsFunc(messages, func(m connector.Message) bool { return event.KindOf(m.Type) == kind }) {
			return false, errInjected
		}
		return true, nil
	}
}

func failing(cause connector.Cause) func(connector.Status) bool {
	return func(s connector.Status) bool { return s.Errors[cause] > 0 }
}

// refuseAll is a broker that takes only checkpoints.
func refuseAll(messages []connector.Message) (bool, error) {
	if len(messages) > 0 {
		return false, errInjected
	}
	return true, nil
}

// tamper changes what the broker holds.
func (b *broker) tamper(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
}

// wantEveryChangeAfter demands each of the server's records after op, whatever the markers announce.
func (r *rig) wantEveryChangeAfter(op uint64) {
	r.t.Helper()
	ids := map[string]bool{}
	for _, m := range r.snapshot() {
		ids[m.ID] = true
	}
	histories := r.sim.Histories()
	for _, record := range histories[len(histories)-1].Records {
		if record.Op > op && !ids[fmt.Sprintf("%d-%d-%s", record.Op, record.Ordinal, record.Checksum)] {
			r.t.Fatalf("the %s of op %d is missing", record.Kind, record.Op)
		}
	}
}

// outlastRings commits many times what rings of 50 hold, no faster than b reads it.
func (r *rig) outlastRings(b *bridge) {
	r.t.Helper()
	for range 40 {
		r.sim.Churn(5)
		head := r.sim.HeadOp()
		b.await("to read the log", func(s connector.Status) bool { return s.HeadOp >= head })
	}
}

// captureLog is for the pipelines that are started from now on. Read it once they have stopped.
func (r *rig) captureLog() *strings.Builder {
	log := new(strings.Builder)
	r.cfg.Logger = slog.New(slog.NewTextHandler(log, nil))
	return log
}
