package delivery_test

import (
	"errors"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/internal/delivery"
)

// An onlooker is a producer that reads the status in the middle of each look, as a probe may.
type onlooker struct {
	counter
	monitor   *delivery.Monitor
	objection error
	seen      []connector.Status
}

func (o *onlooker) Watch(checkpoint.Checkpoint, delivery.Liveness) error { return o.objection }

func (o *onlooker) Describe(p progress.Progress) delivery.Standing {
	o.seen = append(o.seen, o.monitor.Status())
	return o.counter.Describe(p)
}

// statusesOfAStandby returns what it shows in its first second beside a holder that has committed 100 events.
func statusesOfAStandby(t *testing.T, objection error) []connector.Status {
	b := new(broker)
	start(t, b, 100, nil)

	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	producer := &onlooker{monitor: delivery.NewMonitor("sink", log), objection: objection}
	cfg := delivery.Config{Source: "/iggy", Instance: "standby", Lease: lease, Logger: log}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		if err := delivery.NewHolder(&connection{broker: b}, producer, producer.monitor, cfg).Run(t.Context()); err != nil {
			t.Error(err)
		}
	})
	time.Sleep(time.Second)
	synctest.Wait()

	if role := producer.monitor.Status().Role; role != connector.Standby {
		t.Fatalf("its role is %s", role)
	}
	return producer.seen
}

func TestAStandbyThatObjectsIsNeverReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, s := range statusesOfAStandby(t, errors.New("the destination is another cluster's")) {
			if s.Ready {
				t.Errorf("it showed %+v", s)
			}
		}
	})
}

func TestALagThatWasNotMeasuredIsMarkedAsAssumed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := new(broker)
		holder := start(t, b, 100, nil)
		standby := start(t, b, 100, nil) // whose producer cannot tell the lag
		if s := holder.Status(); s.CompleteAtIsAssumed {
			t.Errorf("the holder shows %+v", s)
		}
		if s := standby.Status(); s.CompleteAt.IsZero() || !s.CompleteAtIsAssumed {
			t.Errorf("the standby shows %+v", s)
		}
	})
}

func TestAStandbyNeverShowsItsRoleWithoutTheHoldersPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, s := range statusesOfAStandby(t, nil) {
			if s.Role == connector.Standby && s.Op != 100 {
				t.Errorf("it showed %+v", s)
			}
		}
	})
}
