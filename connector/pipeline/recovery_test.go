package pipeline_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
)

// begin returns a bridge whose feed has a snapshot and some changes, and the snapshot's op.
func (r *rig) begin() (b *bridge, op uint64) {
	b, op = r.catchUp(r.start()), r.sim.HeadOp()
	r.sim.Churn(30)
	return r.catchUp(b), op
}

func (r *rig) wantNoChangeTwice() {
	r.t.Helper()
	seen := map[string]bool{}
	for _, m := range r.snapshot() {
		if seen[m.ID] {
			r.t.Errorf("%s is there twice", m.ID)
		}
		seen[m.ID] = true
	}
}

func TestNoChangeIsSkippedWhenTheCheckpointOrTheEventsAreLost(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*broker){
		"the checkpoint is deleted":  func(b *broker) { b.stored = nil },
		"the last events are gone":   func(b *broker) { b.messages = b.messages[:len(b.messages)-3] },
		"all the changes are gone":   func(b *broker) { b.messages = b.messages[:4] },
		"half the snapshot is gone":  func(b *broker) { b.messages = b.messages[:2] },
		"both lose their last parts": func(b *broker) { b.messages, b.stored = b.messages[:len(b.messages)-3], nil },
	} {
		for _, running := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", running ", running), func(t *testing.T) {
				r := newRig(t, iggytest.Options{MaxPage: 9})
				b, op := r.begin()
				if !running {
					b.Stop()
				}
				var last connector.Message
				r.tamper(func() {
					lose(r.broker)
					last, r.fault = r.messages[len(r.messages)-1], refuseAll // a running bridge notices at its next failure
				})
				r.sim.Churn(20)
				if running {
					b.await("a failure", failing(connector.CauseSink))
				} else {
					b = r.start()
				}
				r.inject(nil)
				r.catchUp(b)
				r.wantOutline("initial", "changes", "destination_lost all")
				r.wantEveryChangeAfter(op)
				r.wantNoChangeTwice()
				feed := r.snapshot()
				next := decode[event.Event](t, feed[slices.IndexFunc(feed, func(m connector.Message) bool { return m.Epoch != last.Epoch })].Body)
				if next.PrevEpoch != last.Epoch || next.PrevSeq != last.Seq {
					t.Errorf("the rescue follows %s/%d, want %s/%d", next.PrevEpoch, next.PrevSeq, last.Epoch, last.Seq)
				}
			})
		}
	}
}

func TestADeletedDestinationGetsTheChangesAfterItsCheckpoint(t *testing.T) {
	t.Parallel()
	for _, remembered := range []bool{true, false} {
		t.Run(fmt.Sprint("remembered ", remembered), func(t *testing.T) {
			r := newRig(t, iggytest.Options{})
			b, _ := r.begin()
			op := r.sim.HeadOp()
			if remembered {
				r.tamper(func() { r.messages, r.stored = nil, nil })
				r.sim.ChurnResources(5)
			} else {
				b.Stop()
				r.messages = nil
				r.sim.ChurnResources(5)
				b = r.start()
			}
			r.catchUp(b)
			r.wantOutline("changes", "destination_lost all")
			r.wantEveryChangeAfter(op)
			if first := decode[struct{ Data struct{ Op uint64 } }](t, r.snapshot()[0].Body); first.Data.Op != op+1 {
				t.Errorf("the feed begins at op %d, want %d", first.Data.Op, op+1)
			}
		})
	}
}

func TestWithNothingToGoByEverythingThatIggyHoldsIsRescued(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	r.sim.Churn(30)
	r.messages = []connector.Message{{Body: []byte("all that is left of an earlier feed")}}
	r.deliver()
	r.wantOutline("changes", "destination_lost all")
	r.wantEveryChangeAfter(0)
}

func TestEventsThatWereStoredWithoutTheirCheckpointContinueTheEpoch(t *testing.T) {
	r := newRig(t, iggytest.Options{MaxPage: 9})
	b, _ := r.begin()
	b.Stop()
	r.sim.Churn(100)
	halves := 0
	r.inject(func(messages []connector.Message) (bool, error) {
		if len(messages) < 2 || halves == 3 {
			return true, nil
		}
		r.messages, halves = append(r.messages, messages[:len(messages)/2]...), halves+1
		return false, errInjected
	})
	r.deliver()
	r.wantOutline("initial")
	r.judge(judge.Options{})
	if halves == 0 {
		t.Error("no batch was cut short")
	}
}

func TestACheckpointThatAloneWasRolledBackCausesNoRebuild(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	b, _ := r.begin()
	var older []byte
	r.tamper(func() { older = r.stored })
	r.sim.ChurnResources(5)
	r.catchUp(b)
	r.tamper(func() { r.stored = older })
	r.sim.ChurnResources(5)
	r.catchUp(b)
	r.wantOutline("initial")
	r.judge(judge.Options{})
}

func TestAChangeArrivesThatTookThePlaceOfOneBeyondTheCheckpoint(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	b, _ := r.begin()
	op := r.sim.HeadOp()
	stored := len(r.snapshot())
	r.inject(func(messages []connector.Message) (bool, error) {
		r.messages = append(r.messages, messages...)
		if len(r.messages) > stored {
			return false, connector.Stop("a crash")
		}
		return true, nil
	})
	r.sim.CreateStream("before the restore")
	b.wantStop("a crash")
	r.inject(nil)
	r.sim.Restore(op)
	r.sim.CreateStream("after the restore")
	r.deliver()
	r.wantOutline("initial", "changes", "destination_lost all")
	r.wantEveryChangeAfter(op)
}

func TestCommitsThatTheBrokerForgotWholeAreMadeAgain(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		meanwhile func(*rig, *bridge)
		want      []string
	}{
		"under the same numbers": {func(*rig, *bridge) {}, []string{"initial"}},
		"in a new epoch if they had one of their own": {
			func(r *rig, b *bridge) {
				must(r.t, b.RequestRebuild())
				b.await("the rebuild", func(s connector.Status) bool { return s.Rebuilds[event.Requested] == 1 })
			},
			[]string{"initial", "changes", "destination_lost all"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, iggytest.Options{})
			b, op := r.begin()
			var backup broker
			r.tamper(func() { backup.messages, backup.stored = slices.Clone(r.messages), r.stored })
			r.sim.ChurnResources(5)
			c.meanwhile(r, r.catchUp(b))
			r.tamper(func() { r.messages, r.stored = backup.messages, backup.stored })
			r.sim.ChurnResources(5)
			r.catchUp(b)
			r.wantOutline(c.want...)
			r.wantEveryChangeAfter(op)
			r.judge(judge.Options{})
		})
	}
}

func TestForgottenEventsAreNotMadeAgainFromARestoredHistory(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	b, _ := r.begin()
	b.Stop()
	op, backup := r.sim.HeadOp(), broker{messages: slices.Clone(r.messages), stored: r.stored}
	r.sim.ChurnResources(5)
	b = r.catchUp(r.start())
	r.inject(refuseAll)
	r.sim.CreateStream("read, and kept in memory")
	b.await("a failure", failing(connector.CauseSink))
	r.sim.Restore(op)
	r.sim.ChurnResources(20)
	r.tamper(func() { r.messages, r.stored, r.fault = backup.messages, backup.stored, nil })
	b.await("a marker", func(s connector.Status) bool { return s.Rebuilds[event.DestinationLost]+s.Rebuilds[event.Reset] > 0 })
	if feed := r.snapshot(); feed[len(backup.messages)].Seq != 1 {
		t.Errorf("the epoch went on with %s, under a seq that consumers have seen", feed[len(backup.messages)].ID)
	}
}

func TestAOneOffJobThatEndsInARescueAdmitsWhatItPassesOver(t *testing.T) {
	var seconds atomic.Int64
	r := newRig(t, iggytest.Options{ActivityCapacity: 5, Now: func() time.Time { return time.Unix(1_700_000_000+seconds.Load(), 0) }})
	r.cfg.From = iggy.Earliest
	r.deliver()
	r.sim.ChurnActivity(30)
	seconds.Add(2)
	r.sim.CreateStream("too late")
	r.cfg.Until = time.Unix(1_700_000_001, 0)
	must(t, r.start().result())
	r.wantOutline("changes", "expired all")
}

func TestAHalfPublishedPageGoesOnAlthoughItsCursorHasExpired(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	r.deliver()
	r.sim.ChurnActivity(10)
	r.sim.Append("200", "1", `"body":"AA=="`)
	r.sim.ChurnActivity(2)
	r.cfg.StopOnUnknown = true
	r.start().wantStop("does not understand")
	r.sim.Node(0).SetCapacity(100, 8)
	r.cfg.StopOnUnknown = false
	r.deliver()
	r.wantOutline("initial", "requested") // with no loss, for the unknown record
	r.judge(judge.Options{})
}

func TestABridgeOfAnotherClusterNeverTakesOver(t *testing.T) {
	prod := newRig(t, iggytest.Options{Seed: 1})
	prod.cfg.Lease = 300 * time.Millisecond
	holder := prod.catchUp(prod.start())

	staging := newRigBeside(t, iggytest.Options{Seed: 2}) // with the same instance name, too
	staging.broker, staging.cfg.Lease = prod.broker, time.Hour
	stranger := staging.start()
	objects := func(s connector.Status) bool { return !s.Ready && strings.Contains(s.Problem, "another Iggy cluster") }
	stranger.await("to object", objects)
	holder.Stop()
	looks := stranger.Status().Errors[connector.CauseSink]
	stranger.await("to go on objecting", func(s connector.Status) bool { return objects(s) && s.Errors[connector.CauseSink] > looks+3 })
	prod.wantOutline("initial")
}

func TestAStandbyTakesOverAfterItsOwnServerWasWiped(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	r.cfg.StopOnReset, r.cfg.Instance = true, "first"
	first := r.catchUp(r.start())
	r.cfg.StopOnReset, r.cfg.Instance = false, "second"
	second := r.start()
	second.await("the standby", is(connector.Standby))
	r.sim.Wipe()
	first.wantStop("BRIDGE_ON_RESET")
	r.catchUp(second)
	r.wantOutline("initial", "reset all")
}

func TestAStartSettingThatACheckpointOverridesIsReported(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	log := r.captureLog()
	r.cfg.From = iggy.Earliest
	for run, want := range []bool{false, true} {
		r.deliver()
		if strings.Contains(log.String(), "the checkpoint wins") != want {
			t.Errorf("run %d logged: %s", run, log)
		}
	}
}
