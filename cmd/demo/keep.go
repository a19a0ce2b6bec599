package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"iggybridge/connector/pipeline"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy/iggytest"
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
type clock struct{ set atomic.Pointer[time.Time] }

func (c *clock) now() time.Time {
	if t := c.set.Load(); t != nil {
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
		if e, err := event.Decode(m.Body); err == nil && e.Kind() != event.KindChange {
			e.Time = d.clock.now()
			messages[i].Body = e.Encode()
		}
	}
	return d.Destination.Commit(ctx, messages, next)
}

// A showcase is a bridge with some days of history, which goes on.
type showcase struct {
	*company
	clock  clock
	broker *broker
	bridge *bridge
}

// keepRunning serves the console on a made-up company until ctx ends.
func keepRunning(ctx context.Context, out io.Writer) (err error) {
	s, now := new(showcase), time.Now()
	s.clock.set.Store(new(now.AddDate(0, -2, 0)))
	server, err := iggytest.Start(iggytest.Options{Now: s.clock.now})
	if err != nil {
		return err
	}
	defer server.Close()
	if s.broker, err = startBroker(); err != nil {
		return err
	}
	defer s.broker.stop()
	defer func() { err = errors.Join(err, s.bridge.stop()) }()
	s.company = newCompany(server, func() { s.clock.set.Store(new(s.clock.now().Add(97*time.Hour + 43*time.Minute + 17*time.Second))) })
	if err := s.livePast(ctx, now); err != nil {
		return err
	}
	return s.livePresent(ctx, out)
}

// livePast goes through the days a minute at a time, as fast as it can.
func (s *showcase) livePast(ctx context.Context, now time.Time) (err error) {
	deeds := s.deeds(now)
	for ago := pastBegins; ago > 0 && err == nil; ago -= time.Minute {
		s.clock.set.Store(new(now.Add(-ago + time.Duration(s.random.Int64N(int64(50*time.Second))))))
		switch {
		case ago == pastBegins:
			err = s.startBridge(ctx)
		case ago == outageBegins:
			err = errors.Join(s.settle(), s.bridge.stop())
		case ago == outageEnds:
			s.server.Node(0).SetCapacity(2, 2) // so that Iggy has forgotten most of the outage
			err = s.startBridge(ctx)
			s.server.Node(0).SetCapacity(65_536, 16_384)
		case ago%snapshotEvery == 0:
			err = s.snapshot()
		case len(deeds) > 0 && deeds[0].ago == ago:
			deeds[0].do()
			deeds = deeds[1:]
		default:
			for s.random.Float64() < bustle(s.clock.now()) {
				s.work()
			}
		}
	}
	s.clock.set.Store(nil)
	return err
}

func (s *showcase) startBridge(ctx context.Context) (err error) {
	cfg := pipeline.Config{HeartbeatInterval: 30 * time.Second, Logger: quiet}
	if s.bridge, err = startBridge(ctx, backdated{s.broker.events, &s.clock}, sourceOf(s.server), cfg); err != nil {
		return err
	}
	return s.settle()
}

func (s *showcase) snapshot() error {
	before := s.bridge.Status().Rebuilds[event.Requested]
	if err := s.bridge.RequestRebuild(); err != nil {
		return err
	}
	return s.bridge.await(func(now connector.Status) bool { return now.Rebuilds[event.Requested] > before })
}

func (s *showcase) settle() error {
	return s.bridge.await(func(now connector.Status) bool { return now.Op == s.server.HeadOp() && now.Rebuilding == "" })
}

func (s *showcase) livePresent(ctx context.Context, out io.Writer) (err error) {
	if err := s.settle(); err != nil {
		return err
	}
	alerts, err := startAlerts(ctx, s.broker, route.Start{Latest: true}, `cause == "record" && group == "topics" && action == "deleted"`)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, alerts.stop()) }()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	token := strings.ToLower(rand.Text())
	shown := admin.Bridge{
		Version: "demo", Instance: "demo", Source: "/iggy", Workers: []admin.Worker{s.bridge, alerts},
		Latency: new(admin.Latency), Token: func() (string, error) { return "", nil }, Logger: quiet,
	}
	shown.Pages = console.Pages(console.Config{Feed: s.broker.events, Status: shown.Status, Token: func() (string, error) { return token, nil }, Logger: quiet})
	web := admin.NewServer(shown)
	go web.Serve(listener) //nolint:errcheck // it ends with Close
	defer web.Close()

	fmt.Fprintf(out, "\nAnother simulated Iggy now plays a web shop, with three days of made-up history.\n")
	fmt.Fprintf(out, "It is at %s (user %s, password %s), and changes every few seconds.\n", s.server.URLs()[0], iggytest.Username, iggytest.Password)
	fmt.Fprintf(out, "\n   The console:  http://%s/ui/\n   Its token:    %s\n\n", listener.Addr(), token)
	s.broker.describe(out, "log --since 1d --groups users", "access payments --at 12h", "tail")
	for tick := time.Tick(5 * time.Second); ; {
		select {
		case <-tick:
			s.work()
		case e := <-alerts.received:
			fmt.Fprintln(out, "   webhook:", e.Summary())
		case <-ctx.Done():
			return nil
		}
	}
}
