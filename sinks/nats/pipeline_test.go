package nats_test

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
	"iggybridge/connector/pipeline"
	"iggybridge/connector/pipeline/pipetest"
	"iggybridge/internal/test/testbed"
)

// A bridge is a running pipeline.
type bridge struct{ pipetest.Pipeline }

func startBridge(t *testing.T, sim *iggytest.Server, dest connector.Destination) bridge {
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	p := pipetest.Start(t, pipetest.Connect(t, sim, log).Reader(), dest, pipeline.Config{Instance: "test", Logger: log})
	t.Cleanup(p.Stop)
	return bridge{p}
}

func (b bridge) awaitHead(t *testing.T, sim *iggytest.Server) {
	t.Helper()
	testbed.Eventually(t, "the bridge to catch up", func() bool { return pipetest.AtHead(b.Status(), sim) })
}

func startIggy(t *testing.T) *iggytest.Server {
	sim, _ := testbed.Iggy(t, iggytest.Options{Seed: 1})
	return sim
}

func bodies(t *testing.T, s sink) (all [][]byte) {
	for _, m := range must(scan(t.Context(), s)) {
		all = append(all, m.Body)
	}
	return all
}

func TestAnAccountThatFillsInsideABatchCostsNoChange(t *testing.T) {
	slow(t)
	t.Parallel()
	srv, sim := testbed.NATS(t), startIggy(t)
	srv.Limit(server.JetStreamAccountLimits{MaxStore: 100_000})
	s := events.open(t, config(t, srv))
	b := startBridge(t, sim, s)
	b.awaitHead(t, sim)
	sim.Churn(1000)
	testbed.Eventually(t, "the limit to be named", func() bool { return strings.Contains(fmt.Sprint(b.Status()), "max_file") })
	sim.Churn(100)
	srv.Limit(server.JetStreamAccountLimits{MaxStore: -1})
	b.awaitHead(t, sim)
	if summary, err := judge.Feed(bodies(t, s), sim, judge.Options{}); err != nil || summary.Epochs != 1 {
		t.Errorf("got %+v and %v: want one unbroken epoch", summary, err)
	}
}

// A fullDisk saves no progress while it is full.
type fullDisk struct {
	memory
	full atomic.Bool
}

func (d *fullDisk) Save(c checkpoint.Checkpoint) error {
	if d.full.Load() && c.Feed != d.saved.Feed {
		return errors.New("the disk is full")
	}
	return d.memory.Save(c)
}

func TestAChangeAfterARestoreIsNotTakenForOneThatWasNeverSaved(t *testing.T) {
	t.Parallel()
	cfg, sim, disk := config(t, testbed.NATS(t)), startIggy(t), new(fullDisk)
	s := events.open(t, cfg)
	holds := func(name string) bool { return strings.Contains(fmt.Sprintf("%s", bodies(t, s)), name) }
	b := startBridge(t, sim, connector.AtLeastOnce(s, disk))
	b.awaitHead(t, sim)
	backup := sim.HeadOp()
	disk.full.Store(true)
	sim.CreateStream("undone")
	testbed.Eventually(t, "the change to be stored", func() bool { return holds("undone") })
	b.Stop()

	disk.full.Store(false)
	sim.Restore(backup)
	sim.CreateStream("instead")
	b = startBridge(t, sim, connector.AtLeastOnce(s, disk))
	testbed.Eventually(t, "the new change", func() bool { return holds("instead") })
	b.awaitHead(t, sim)
	summary, err := judge.Feed(bodies(t, s), sim, judge.Options{AtLeastOnce: true})
	ok(t, err)
	isNewChange := func(m connector.Message) bool {
		return event.KindOf(m.Type) == event.KindChange && strings.Contains(string(m.Body), "instead")
	}
	if !slices.ContainsFunc(must(scan(t.Context(), s)), isNewChange) {
		t.Errorf("the change shows only in a snapshot: %+v", summary)
	}
}
