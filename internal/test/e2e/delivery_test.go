package e2e

import (
	"bytes"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
	"iggybridge/internal/test/testbed"
)

// An event of large bytes does not fit under the limit small, which every other does.
const small, large = 100_000, 200_000

// killRepeatedly kills the bridge under load, each time after it has committed something, and every third time in a snapshot.
func (r *rig) killRepeatedly(kills, items int) judge.Summary {
	r.sim.Populate(items)
	stopLoad := r.load()
	interrupted := func() bool { return len(r.feed.scan().started) > len(r.feed.completed)+1 }
	for life := 0; life < kills || !interrupted(); life++ {
		if life > 10*kills {
			r.t.Fatal("no kill has interrupted a snapshot")
		}
		b := r.start(nil)
		b.await("to commit", func(s connector.Status) bool { return s.Commits > 0 })
		if life%3 == 2 {
			r.progress()
			r.sim.Populate(max(0, items-len(r.sim.State())))
			markers := len(r.feed.scan().started)
			b.requestRebuild()
			r.feed.awaitMarker(r.t, markers)
		} else {
			time.Sleep(rand.N(20 * time.Millisecond))
		}
		b.Kill()
	}
	b := r.start(nil)
	r.progress()
	stopLoad()
	b.await("to owe nothing", func(s connector.Status) bool { return s.Commits > 0 && s.Rebuilding == "" && s.Op == r.sim.HeadOp() })
	r.progress()

	rebuilds := r.feed.rebuilds()
	wantOnly(r.t, rebuilds, "initial", "requested")
	return r.verify(rebuilds...)
}

func TestEveryEventArrivesOnceAndInOrderThroughFiftyKills(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, broker broker) {
		const items = 1100 // more than one batch on NATS
		t.Logf("%+v", newRig(t, broker, iggytest.Options{}).killRepeatedly(50, items))
	})
}

func TestCursorStaysWhileTheSinkIsDown(t *testing.T) {
	on(t, ownBrokers, func(t *testing.T, broker broker) {
		r := newRig(t, broker, iggytest.Options{})
		b, delivered := r.begin(), r.sim.HeadOp()
		setDown(broker, true)
		r.sim.Churn(100)
		status := b.await("to read what it cannot deliver", func(s connector.Status) bool { return !s.Ready && s.HeadOp == r.sim.HeadOp() })
		if status.Op != delivered {
			t.Errorf("the bridge claims op %d, but delivered up to %d", status.Op, delivered)
		}
		setDown(broker, false)
		r.verify("initial")
		testbed.Eventually(t, "the bridge to be ready again", b.Ready)
	})
}

func TestLostAcknowledgementStoresNothingTwice(t *testing.T) {
	on(t, ownBrokers, func(t *testing.T, broker broker) {
		r := newRig(t, broker, iggytest.Options{})
		b, stopLoad := r.begin(), r.load()
		const losses = 4
		for range losses {
			loseAcknowledgement(t, broker)
			r.progress()
		}
		b.await("to have missed each", func(s connector.Status) bool { return s.Errors[connector.CauseSink] >= losses })
		stopLoad()
		r.verify("initial")
	})
}

func TestNoEventOvertakesOneThatTheBrokerRefused(t *testing.T) {
	inBothModes(t, func(t *testing.T, broker broker, r *rig) {
		b := r.begin()
		relent := broker.refuse(large)
		var refused uint64
		r.unseen(func() {
			r.sim.ChurnResources(5)
			r.sim.PadStream(r.sim.CreateStream("large"), large)
			refused = r.sim.HeadOp()
			r.sim.ChurnResources(5)
		})
		b.await("to be refused twice", func(s connector.Status) bool {
			return s.Errors[connector.CauseSink]+s.Errors[connector.CauseTooLarge] >= 2
		})
		if r.feed.reached(r.sim.LogID(), refused) {
			t.Error("the feed has passed the refused event")
		}
		relent()
		r.verify("initial")
	})
}

func TestOversizeEventHoldsTheSinkUntilTheLimitIsRaised(t *testing.T) {
	inBothModes(t, func(t *testing.T, broker broker, r *rig) {
		r.begin().stop()
		broker.limitMessages(small)
		stream := r.sim.CreateStream("large")
		before := r.sim.HeadOp()
		r.sim.PadStream(stream, large)
		r.sim.ChurnResources(10)

		began := time.Now()
		b := r.start(nil)
		status := b.awaitTrouble(connector.CauseTooLarge, 2)
		testbed.MustHold(t, status.Problem, "stream_updated", "100000", "raise")
		if tries, took := status.Errors[connector.CauseTooLarge], time.Since(began); float64(tries) > 2+10*took.Seconds() {
			t.Errorf("the event was offered %d times in %s", tries, took)
		}
		testbed.Eventually(t, "everything before the event", func() bool { return r.feed.reached(r.sim.LogID(), before) })
		if r.feed.reached(r.sim.LogID(), before+1) {
			t.Error("the feed has passed the event")
		}
		broker.limitMessages(2 * large)
		r.verify("initial")
		testbed.Eventually(t, "the bridge to be ready again", b.Ready)
	})
}

func TestLeaderChangeUnderLoadLeavesNoGapOrRepeat(t *testing.T) {
	on(t, clusters, func(t *testing.T, broker broker) {
		r := newRig(t, broker, iggytest.Options{})
		r.begin()
		stopLoad := r.load()
		for range 2 {
			r.progress()
			restart := broker.killLeader()
			r.progress()
			restart()
		}
		stopLoad()
		r.verify("initial")
	})
}

func TestIdlingPastTheRetentionCausesNoRebuild(t *testing.T) {
	inBothModes(t, func(t *testing.T, broker broker, r *rig) {
		r.env["BRIDGE_REBUILD_INTERVAL"] = "0" // or else one would be due after half the retention
		b := r.begin()
		before := b.awaitActive()
		b.stop()
		broker.ageOut()
		r.sim.CreateStream("after the silence")
		// The event may age out before a consumer reads it, so the bridge is asked.
		after := r.start(nil).await("to deliver", func(s connector.Status) bool { return s.Op == r.sim.HeadOp() })
		if after.Epoch != before.Epoch || after.Seq != before.Seq+1 {
			t.Errorf("the feed went from %s/%d to %s/%d", before.Epoch, before.Seq, after.Epoch, after.Seq)
		}
	})
}

func TestStopWhileTheBrokerIsDownIsCleanAndLosesNothing(t *testing.T) {
	on(t, ownBrokers, func(t *testing.T, broker broker) {
		r := newRig(t, broker, iggytest.Options{})
		b, stopLoad := r.begin(), r.load()
		r.progress()
		setDown(broker, true)
		b.awaitTrouble(connector.CauseSink, 1)
		b.stop()
		setDown(broker, false)
		stopLoad()
		r.start(nil)
		r.verify("initial")
	})
}

func TestSinkThatIsDownHoldsNoOtherBack(t *testing.T) {
	t.Parallel()
	for name, starters := range map[string][2]starter{"nats down": {oneNATS, sharedKafka}, "kafka down": {ownKafka, oneNATS}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broken, healthy := starters[0](t), starters[1](t)
			r, waiting := newRig(t, healthy, iggytest.Options{}), &feed{Reader: broken.readEvents()}
			r.env = r.env.With(broken.env()).With(testbed.Env{"BRIDGE_SINKS": "nats,kafka", "BRIDGE_BUFFER": "64KiB"})
			b := r.begin()
			waiting.verify(t, r.sim, r.opts, "initial")

			setDown(broken, true)
			b.awaitTrouble(connector.CauseSink, 1)
			for range 5 {
				r.sim.ChurnActivity(1000) // more than the buffer holds
				r.progress()
			}
			r.evict(roomy, 10)
			setDown(broken, false)
			waiting.verify(t, r.sim, r.opts, "initial", "expired")
			r.progress()
			r.verify("initial")
		})
	}
}

func TestKcatReadsEveryEventOnce(t *testing.T) {
	t.Parallel()
	kafka := sharedKafka(t).(*kafkaBroker)
	if !kafka.Real() {
		t.Skip("set KAFKA_LIBS, and install kcat")
	}
	if _, err := exec.LookPath("kcat"); err != nil {
		t.Skip("install kcat")
	}
	r := newRig(t, kafka, iggytest.Options{})
	want := r.killRepeatedly(10, 1000)

	kcat := exec.CommandContext(t.Context(), "kcat", "-C", "-e", "-q", "-p", "0", "-t", kafka.topic,
		"-b", strings.Join(kafka.DirectBrokers(), ","), "-X", "isolation.level=read_committed")
	output, err := kcat.Output()
	must(t, err)
	got, err := judge.Feed(bytes.Split(bytes.TrimSpace(output), []byte("\n")), r.sim, r.opts)
	if err != nil || got.Changes != want.Changes || got.Items != want.Items {
		t.Errorf("kcat saw %+v (%v), and franz-go %+v", got, err, want)
	}
}
