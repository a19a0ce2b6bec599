package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/pipeline"
	"iggybridge/connector/route"
	"iggybridge/internal/admin"
	"iggybridge/internal/console"
)

// The made-up past, in times before now.
const (
	pastBegins   = 72 * time.Hour
	outageBegins = 10*time.Hour + 30*time.Minute
	outageEnds   = 9 * time.Hour
	// snapshotEvery is shorter than the bridge's default, so that a day's chart has some.
	snapshotEvery = 16 * time.Hour
)

// A clock shows the time that it was set to, or else the present.
type clock struct{ fixed atomic.Pointer[time.Time] }

func (c *clock) set(t time.Time) { c.fixed.Store(&t) }

func (c *clock) showPresent() { c.fixed.Store(nil) }

func (c *clock) now() time.Time {
	if t := c.fixed.Load(); t != nil {
		return *t
	}
	return time.Now()
}

// A backdated destination dates snapshots by the clock of the simulated Iggy, as if they had been sent then.
type backdated struct {
	connector.Destination
	clock *clock
}

func (d backdated) Commit(ctx context.Context, messages []connector.Message, next checkpoint.Checkpoint) error {
	for i, m := range messages {
		e, err := event.Decode(m.Body)
		if err == nil && e.Kind() != event.KindChange {
			e.Time = d.clock.now()
			messages[i].Body = e.Encode()
		}
	}
	return d.Destination.Commit(ctx, messages, next)
}

// A showcase is a bridge with some days of history, which goes on.
type showcase struct {
	clock   clock
	server  *iggytest.Server
	company *company
	broker  *broker
	bridge  *bridge
}

// keepRunning serves the console on a made-up company until ctx ends.
func keepRunning(ctx context.Context, out io.Writer) (err error) {
	now := time.Now()
	s := new(showcase)
	s.clock.set(now.AddDate(0, -2, 0))
	s.server, err = iggytest.Start(iggytest.Options{Now: s.clock.now})
	if err != nil {
		return err
	}
	defer s.server.Close()
	s.broker, err = startBroker()
	if err != nil {
		return err
	}
	defer s.broker.stop()
	defer func() { err = errors.Join(err, s.bridge.stop()) }()

	const someDays = 97*time.Hour + 43*time.Minute + 17*time.Second // uneven, so that the dates look real
	s.company = newCompany(s.server, func() { s.clock.set(s.clock.now().Add(someDays)) })
	if err := s.livePast(ctx, now); err != nil {
		return err
	}
	return s.livePresent(ctx, out)
}

// livePast goes through the days a minute at a time, as fast as it can.
func (s *showcase) livePast(ctx context.Context, now time.Time) error {
	defer s.clock.showPresent()
	random := s.company.random
	deeds := s.company.deeds(now)
	for ago := pastBegins; ago > 0; ago -= time.Minute {
		jitter := time.Duration(random.Int64N(int64(50 * time.Second)))
		s.clock.set(now.Add(-ago + jitter))
		var err error
		switch {
		case ago == pastBegins:
			err = s.startBridge(ctx)
		case ago == outageBegins:
			err = s.beginOutage()
		case ago == outageEnds:
			err = s.endOutage(ctx)
		case ago%snapshotEvery == 0:
			err = s.snapshot()
		case len(deeds) > 0 && deeds[0].ago == ago:
			deeds[0].do()
			deeds = deeds[1:]
		default:
			for random.Float64() < bustle(s.clock.now()) {
				s.company.work()
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *showcase) startBridge(ctx context.Context) (err error) {
	destination := backdated{Destination: s.broker.events, clock: &s.clock}
	cfg := pipeline.Config{HeartbeatInterval: 30 * time.Second, Logger: quiet}
	s.bridge, err = startBridge(ctx, destination, sourceOf(s.server), cfg)
	if err != nil {
		return err
	}
	return s.settle()
}

func (s *showcase) beginOutage() error {
	if err := s.settle(); err != nil {
		return err
	}
	return s.bridge.stop()
}

func (s *showcase) endOutage(ctx context.Context) error {
	node := s.server.Node(0)
	node.SetCapacity(2, 2) // so that Iggy has forgotten most of the outage
	defer node.SetCapacity(65_536, 16_384)
	return s.startBridge(ctx)
}

func (s *showcase) snapshot() error {
	before := s.bridge.pipeline.Status().Rebuilds[event.Requested]
	if err := s.bridge.pipeline.RequestRebuild(); err != nil {
		return err
	}
	return s.bridge.await(func(now connector.Status) bool { return now.Rebuilds[event.Requested] > before })
}

// settle waits until the bridge has published all that has happened.
func (s *showcase) settle() error {
	return s.bridge.await(func(now connector.Status) bool { return now.Op == s.server.HeadOp() && now.Rebuilding == "" })
}

// livePresent lets the company work on, with a route and the console, until ctx ends.
func (s *showcase) livePresent(ctx context.Context, out io.Writer) (err error) {
	if err := s.settle(); err != nil {
		return err
	}
	const deletedTopics = `cause == "record" && group == "topics" && action == "deleted"`
	alerts, err := startAlerts(ctx, s.broker, route.Start{Latest: true}, deletedTopics)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, alerts.stop()) }()

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	token := strings.ToLower(rand.Text())
	web := s.newAdminServer(alerts, token)
	go web.Serve(listener) //nolint:errcheck // it ends with Close
	defer web.Close()

	fmt.Fprintf(out, "\nAnother simulated Iggy now plays a web shop, with three days of made-up history.\n")
	fmt.Fprintf(out, "It is at %s (user %s, password %s), and changes every few seconds.\n", s.server.URLs()[0], iggytest.Username, iggytest.Password)
	fmt.Fprintf(out, "\n   The console:  http://%s/ui/\n   Its token:    %s\n\n", listener.Addr(), token)
	s.broker.describe(out, "log --since 1d --groups users", "access payments --at 12h", "tail")

	tick := time.Tick(5 * time.Second)
	for {
		select {
		case <-tick:
			s.company.work()
		case e := <-alerts.received:
			fmt.Fprintln(out, "   webhook:", e.Summary())
		case <-ctx.Done():
			return nil
		}
	}
}

// newAdminServer returns one that has the console, and takes no requests to rebuild.
func (s *showcase) newAdminServer(alerts *alertRoute, viewToken string) *http.Server {
	shown := admin.Bridge{
		Version:  "demo",
		Instance: "demo",
		Source:   "/iggy",
		Workers:  []admin.Worker{s.bridge.pipeline, alerts.route},
		Latency:  new(admin.Latency),
		Token:    func() (string, error) { return "", nil },
		Logger:   quiet,
	}
	shown.Pages = console.Pages(console.Config{
		Feed:     s.broker.events,
		Cluster:  "demo",
		FeedSink: s.bridge.pipeline.Status().Name,
		Status:   shown.Status,
		Token:    func() (string, error) { return viewToken, nil },
		Logger:   quiet,
	})
	return admin.NewServer(shown)
}
