package route_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/route"
	"iggybridge/internal/test/feedtest"
	"iggybridge/internal/test/memfeed"
	"iggybridge/internal/test/promise"
	"iggybridge/internal/test/testbed"
)

// A store is an exactly-once destination in memory.
type store struct {
	maxBatch int

	mu     sync.Mutex
	saved  []byte
	lost   bool
	events [][]byte
	// history has each checkpoint, and how many events came before it.
	history []commit
	// stored, if set, is told how many events there are after each commit.
	stored func(events int)
}

type commit struct {
	checkpoint checkpoint.Checkpoint
	events     int
}

func (s *store) Look(context.Context) (checkpoint.Checkpoint, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.saved == nil {
		return checkpoint.Checkpoint{}, nil
	}
	return checkpoint.Decode(s.saved)
}

func (s *store) Acquire(ctx context.Context) (connector.Grant, error) {
	saved, err := s.Look(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	return connector.Grant{Checkpoint: saved, Lost: s.lost, MaxBatch: s.maxBatch}, err
}

func (s *store) Commit(_ context.Context, messages []connector.Message, next checkpoint.Checkpoint) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range messages {
		s.events = append(s.events, m.Body)
	}
	s.saved, s.lost, s.history = next.Encode(), false, append(s.history, commit{next, len(s.events)})
	if s.stored != nil {
		s.stored(len(s.events))
	}
	return nil
}

func (s *store) all() [][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.events)
}

func config(scope entity.Scope, start route.Start) route.Config {
	return route.Config{
		Name: "test", Scope: scope, Start: start, ExactlyOnce: true,
		Source: "/iggy", Instance: "here", Lease: 10 * time.Second, Logger: slog.New(slog.DiscardHandler),
	}
}

// run returns the route, and what stops it and waits for that.
func run(t *testing.T, feed *route.Feed, dest connector.Destination, cfg route.Config) (*route.Route, func()) {
	r := route.New(feed, dest, cfg)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := r.Run(ctx); err != nil {
			t.Errorf("the route ended: %v", err)
		}
	})
	stop := func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return r, stop
}

// A rig is a simulated Iggy with the stream "a", a feed that it fills on demand, and one route.
type rig struct {
	*iggytest.Server
	t      *testing.T
	bridge *feedtest.Bridge
	feed   *memfeed.Feed
	copied int

	cfg   route.Config
	store *store
	route *route.Route
	stop  func()
	// checked counts the route's events that a test has seen.
	checked int
}

func newRig(t *testing.T) *rig {
	r := newRigWithoutFeed(t)
	r.CreateStream("a")
	r.bridge.Start()
	r.publish()
	return r
}

// newRigWithoutFeed has an empty server, and has yet to start its bridge.
func newRigWithoutFeed(t *testing.T) *rig {
	t.Parallel()
	b := feedtest.New(t, iggytest.Options{ResourceCapacity: 50})
	return &rig{Server: b.Iggy, t: t, bridge: b, feed: new(memfeed.Feed), cfg: config(entity.Scope{}, route.Start{}), store: new(store)}
}

// publish brings the feed up to date.
func (r *rig) publish() {
	r.bridge.Settle()
	events := r.bridge.Events()
	r.feed.Append(events[r.copied:]...)
	r.copied = len(events)
}

func (r *rig) snapshot() {
	r.bridge.Settle()
	r.bridge.Rebuild()
	r.publish()
}

// loseHistory makes changes that the bridge never sees.
func (r *rig) loseHistory(change func()) {
	r.bridge.Stop()
	change()
	for range 60 {
		r.ChangePassword(0, iggytest.Password)
	}
	r.bridge.Start()
	r.publish()
}

func (r *rig) end() int64 {
	_, end, _ := r.feed.Offsets(r.t.Context())
	return end
}

func (r *rig) start() {
	r.route, r.stop = run(r.t, &route.Feed{Reader: r.feed}, r.store, r.cfg)
}

func (r *rig) settle() {
	r.t.Helper()
	testbed.Eventually(r.t, "the route has caught up", func() bool {
		s := r.route.Status()
		return s.Ready && s.Op == r.HeadOp()
	})
}

// expect requires that the route has caught up by sending these, besides what was expected before.
func (r *rig) expect(want ...string) {
	r.t.Helper()
	// A snapshot has the op of the change before it, so the status can be there before what it mends is stored.
	testbed.Eventually(r.t, fmt.Sprintf("the route has sent %q", want), func() bool { return len(r.store.all()) >= r.checked+len(want) })
	r.settle()
	var got []string
	for _, e := range r.news() {
		switch {
		case e.Gap != nil:
			got = append(got, fmt.Sprint("gap ", e.Gap.Reason, " ", e.Gap.Resync))
		case e.Synced != nil:
			got = append(got, "synced")
		default:
			got = append(got, fmt.Sprint(e.Change.Cause, " ", e.Change.Action, " ", e.Subject))
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Fatalf("-want +got:\n%s", diff)
	}
}

func (r *rig) news() (events []entity.Event) {
	for _, body := range r.store.all()[r.checked:] {
		envelope, err := event.Decode(body)
		e, parseErr := entity.Parse(envelope)
		if err != nil || parseErr != nil {
			r.t.Fatal(err, parseErr)
		}
		events, r.checked = append(events, e), r.checked+1
	}
	return events
}

func (r *rig) keepsPromise() {
	r.t.Helper()
	r.settle()
	if err := (promise.Route{}).Check(r.store.all(), r.Server); err != nil {
		r.t.Fatal(err)
	}
}
