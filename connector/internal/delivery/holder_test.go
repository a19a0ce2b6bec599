package delivery_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/internal/delivery"
	"iggybridge/internal/base/delay"
)

// These tests run on the clock of package synctest, so their sleeps take no time.

const lease = 10 * time.Second

var errInjected = errors.New("injected fault")

// A broker is an atomic, fenced destination in memory.
type broker struct {
	mu     sync.Mutex
	seqs   []uint64
	stored checkpoint.Checkpoint
}

func (b *broker) count() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.seqs)
}

// A connection passes each commit that has messages through network, which calls store unless the commit is lost.
type connection struct {
	*broker
	seen    uint64
	network func(messages []connector.Message, store func() error) error
}

func (c *connection) Look(context.Context) (checkpoint.Checkpoint, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seen = c.stored.Lease.Revision
	return c.stored, nil
}

func (c *connection) Acquire(ctx context.Context) (connector.Grant, error) {
	found, err := c.Look(ctx)
	return connector.Grant{Checkpoint: found}, err
}

func (c *connection) Commit(_ context.Context, messages []connector.Message, next checkpoint.Checkpoint) error {
	store := func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.stored.Lease.Revision != c.seen {
			return connector.ErrFenced
		}
		for _, m := range messages {
			c.seqs = append(c.seqs, m.Seq)
		}
		c.stored, c.seen = next, next.Lease.Revision
		return nil
	}
	if len(messages) == 0 || c.network == nil {
		return store()
	}
	return c.network(messages, store)
}

// A counter produces events of 500 bytes up to a last seq, and then idles.
type counter struct {
	last  uint64
	terms int
}

func (*counter) Probe(context.Context) error { return nil }

func (c *counter) Begin(_ context.Context, t delivery.Takeover) (progress.Progress, error) {
	c.terms++
	return t.Checkpoint.Progress, nil
}

func (*counter) CompleteAt(context.Context, progress.Progress) (time.Time, error) {
	return time.Time{}, nil
}

func (*counter) Describe(p progress.Progress) delivery.Standing {
	return delivery.Standing{Op: p.Feed.Seq}
}

func (c *counter) Produce(ctx context.Context, p progress.Progress, out *delivery.Queue) error {
	for p.Feed.Epoch = "only"; p.Feed.Seq < c.last && ctx.Err() == nil; {
		p.Feed.Seq++
		m := connector.Message{Type: event.TypePrefix + "change.unknown", ID: fmt.Sprint(p.Feed.Seq), Seq: p.Feed.Seq, Body: make([]byte, 500)}
		out.Put(delivery.Step{Message: m, After: p, AsOf: time.Now()})
	}
	out.Send()
	<-ctx.Done()
	return ctx.Err()
}

type bridge struct {
	*delivery.Monitor
	producer *counter
	result   chan error
}

func start(t *testing.T, b *broker, events uint64, network func([]connector.Message, func() error) error) bridge {
	return startOn(t, &connection{broker: b, network: network}, events)
}

func startOn(t *testing.T, dest connector.Destination, events uint64) bridge {
	producer := &counter{last: events}
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	br := bridge{delivery.NewMonitor("sink", log), producer, make(chan error, 1)}
	cfg := delivery.Config{Source: "/iggy", Instance: fmt.Sprintf("%p", producer), Lease: lease, Logger: log}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		br.result <- delivery.NewHolder(dest, producer, br.Monitor, cfg).Run(t.Context())
	})
	synctest.Wait()
	return br
}

func wantEachOnce(t *testing.T, b *broker, events int) {
	t.Helper()
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.seqs) != events || !slices.IsSorted(b.seqs) || len(slices.Compact(slices.Clone(b.seqs))) != events {
		t.Errorf("the broker holds %d events, want each of %d once and in order", len(b.seqs), events)
	}
}

// slowLink gives up on a commit after 4 s, as a sink with a fixed deadline does.
func slowLink(bytesPerSecond int, roundTrips time.Duration) func([]connector.Message, func() error) error {
	return func(messages []connector.Message, store func() error) error {
		took := roundTrips + time.Duration(len(messages)*500)*time.Second/time.Duration(bytesPerSecond)
		time.Sleep(min(took, 4*time.Second))
		if took > 4*time.Second {
			return errInjected
		}
		return store()
	}
}

func TestABacklogDrainsAtAboutTheSpeedOfTheLink(t *testing.T) {
	for name, c := range map[string]struct {
		rate       int
		roundTrips time.Duration
		within     time.Duration
	}{
		"1 Mbit/s":                 {125_000, 0, 20 * time.Second},
		"too slow for a first try": {5_000, 0, 450 * time.Second},
		"fast but far away":        {100e6, 2 * time.Second, 30 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := new(broker)
				start(t, b, 4000, slowLink(c.rate, c.roundTrips))
				standby := start(t, b, 4000, nil)
				time.Sleep(c.within)
				wantEachOnce(t, b, 4000)
				if s := standby.Status(); s.Commits > 0 {
					t.Errorf("the standby took over: %+v", s)
				}
			})
		})
	}
}

func TestATermOutlastsFailedCommitsAndLostAcknowledgements(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, commits := new(broker), 0
		br := start(t, b, 20_000, func(_ []connector.Message, store func() error) error {
			commits++
			switch commits % 8 {
			case 0:
				return errInjected
			case 4:
				return errors.Join(store(), errInjected)
			}
			return store()
		})
		time.Sleep(time.Minute)
		wantEachOnce(t, b, 20_000)
		if s := br.Status(); br.producer.terms != 1 || s.Errors[connector.CauseSink] < 4 || !s.Ready || s.Messages["change"] != 20_000 {
			t.Errorf("got %d terms and %+v, want one term that has counted every event", br.producer.terms, s)
		}
	})
}

func TestAHolderThatCannotDeliverLetsGoAfterThreeLeases(t *testing.T) {
	for name, failure := range map[string]error{
		"failing":   errInjected,
		"busy":      &connector.BusyError{Wait: time.Second, Err: errInjected},
		"too large": &connector.TooLargeError{Limit: 1, Setting: "the knob"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := new(broker)
				first := start(t, b, 100, func([]connector.Message, func() error) error { return failure })
				start(t, b, 100, nil)
				time.Sleep(3*lease - time.Second)
				if s := first.Status(); b.count() > 0 || s.Ready {
					t.Fatalf("before three leases, the broker holds %d events and the holder is %+v", b.count(), s)
				}
				time.Sleep(lease)
				wantEachOnce(t, b, 100)
				if s := first.Status(); s.Role != connector.Standby {
					t.Errorf("the first holder is %+v", s)
				}
			})
		})
	}
}

func TestAHolderThatIsDeposedDuringAFailureCountsAsFenced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := new(broker)
		first := start(t, b, 1, func([]connector.Message, func() error) error {
			time.Sleep(2 * lease)
			return errInjected
		})
		start(t, b, 1, nil)
		time.Sleep(3 * lease)
		if s := first.Status(); s.Role != connector.Standby || s.Errors[connector.CauseFenced] != 1 {
			t.Errorf("the first holder is %+v", s)
		}
	})
}

func TestAHolderThatLetsGoToNobodyKeepsItsTermAndItsProblem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, mended := new(broker), time.Now().Add(10*lease)
		br := start(t, b, 100, func(_ []connector.Message, store func() error) error {
			if time.Now().Before(mended) {
				return errInjected
			}
			return store()
		})
		for ; time.Now().Before(mended); time.Sleep(100 * time.Millisecond) {
			if s := br.Status(); s.Ready || !strings.Contains(s.Problem, errInjected.Error()) {
				t.Fatalf("while nothing is delivered, it is %+v", s)
			}
		}
		time.Sleep(5 * time.Second)
		wantEachOnce(t, b, 100)
		if br.producer.terms != 1 {
			t.Errorf("got %d terms", br.producer.terms)
		}
	})
}

func TestABusyDestinationIsLeftAloneWhileTheLeaseIsKept(t *testing.T) {
	for _, wait := range []time.Duration{2 * lease, 5 * lease} {
		synctest.Test(t, func(t *testing.T) {
			b, offers := new(broker), []time.Time{}
			br := start(t, b, 1, func(_ []connector.Message, store func() error) error {
				offers = append(offers, time.Now())
				if len(offers) == 1 {
					return &connector.BusyError{Wait: wait, Err: errors.New("over the quota")}
				}
				return store()
			})
			standby := start(t, b, 1, nil)
			if s := br.Status(); s.Ready || !strings.Contains(s.Problem, "over the quota") {
				t.Errorf("while it waits, it is %+v", s)
			}
			time.Sleep(wait + lease)
			wantEachOnce(t, b, 1)
			if len(offers) != 2 || offers[1].Sub(offers[0]) != wait || standby.Status().Role != connector.Standby {
				t.Errorf("with a wait of %s the offers came at %v, and the standby is %s", wait, offers, standby.Status().Role)
			}
		})
	}
}

func TestAWaitThatADestinationAsksForIsKeptWhenTheHolderLetsGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const wait = 4 * lease
		var mu sync.Mutex
		var offers []time.Time
		busy := func([]connector.Message, func() error) error {
			mu.Lock()
			defer mu.Unlock()
			offers = append(offers, time.Now())
			return &connector.BusyError{Wait: wait, Err: errInjected}
		}
		b := new(broker)
		start(t, b, 1, busy)
		standby := start(t, b, 1, busy)
		time.Sleep(2*wait + lease)
		if s := standby.Status(); s.Role != connector.Active {
			t.Errorf("after the second wait, the standby is %+v", s)
		}
		time.Sleep(wait)
		mu.Lock()
		defer mu.Unlock()
		if len(offers) != 4 {
			t.Errorf("got %d offers in three waits", len(offers))
		}
		for i := 1; i < len(offers); i++ {
			if after := offers[i].Sub(offers[i-1]); after < wait {
				t.Errorf("offer %d came %s after the one before", i, after)
			}
		}
	})
}

func TestASinkCanStopItsPipelineAndAFaultyOneIsNamed(t *testing.T) {
	for want, failure := range map[string]error{
		"it is gone": connector.Stop("it is gone"),
		"index 5":    &connector.TooLargeError{Index: 5},
		"index -1":   &connector.TooLargeError{Index: -1},
	} {
		synctest.Test(t, func(t *testing.T) {
			b := new(broker)
			br := start(t, b, 1, func([]connector.Message, func() error) error { return failure })
			if err := <-br.result; err == nil || !strings.Contains(err.Error(), want) || b.stored.Feed.Seq != 0 || b.stored.Lease.Holder != "" {
				t.Errorf("got %v and %+v, want an error that says %q and a free lease", err, b.stored, want)
			}
		})
	}
}

// A heartbeater sends one heartbeat.
type heartbeater struct{ counter }

func (*heartbeater) Produce(_ context.Context, p progress.Progress, out *delivery.Queue) error {
	out.Put(delivery.Step{Message: connector.Message{Type: event.TypePrefix + string(event.KindHeartbeat), Body: []byte("{}")}, After: p, AsOf: time.Now()})
	return out.Flush()
}

func TestAHeartbeatThatWaitedOutAFailureIsNotSent(t *testing.T) {
	for failures, want := range []int{1, 0} {
		synctest.Test(t, func(t *testing.T) {
			b, log := new(broker), slog.New(slog.DiscardHandler)
			dest := &connection{broker: b, network: func(_ []connector.Message, store func() error) error {
				failures--
				if failures >= 0 {
					return errInjected
				}
				return store()
			}}
			err := delivery.NewHolder(dest, new(heartbeater), delivery.NewMonitor("sink", log), delivery.Config{Source: "/iggy", Lease: lease, Logger: log}).Run(t.Context())
			if err != nil || b.count() != want {
				t.Errorf("got %v and %d heartbeats, want %d", err, b.count(), want)
			}
		})
	}
}

// A slowFence is like Kafka: a takeover fences at once, and shows in the checkpoint only when it is over.
type slowFence struct {
	connection
	takeovers *atomic.Int64
	own       int64
}

func (s *slowFence) Acquire(ctx context.Context) (connector.Grant, error) {
	s.own = s.takeovers.Add(1)
	for waited := time.Duration(0); waited < 3*lease; waited += lease / 10 {
		delay.Sleep(ctx, lease/10, nil)
		if s.takeovers.Load() != s.own {
			return connector.Grant{}, connector.ErrFenced
		}
	}
	return s.connection.Acquire(ctx)
}

func TestOneBridgeWinsAlthoughATakeoverOutlastsTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, takeovers := new(broker), new(atomic.Int64)
		for range 3 {
			startOn(t, &slowFence{connection: connection{broker: b}, takeovers: takeovers}, 100)
		}
		time.Sleep(20 * lease)
		wantEachOnce(t, b, 100)
	})
}
