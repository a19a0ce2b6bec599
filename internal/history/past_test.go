package history_test

import (
	"encoding/json"
	"math/rand/v2"
	"testing"
	"time"

	"iggybridge/connector/event"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/feedtest"
	"iggybridge/internal/test/testbed"
)

// A fact is what the simulator held at a time of its own clock.
type fact struct {
	time  time.Time
	state map[string]json.RawMessage
	// provable means that the feed has all that it takes to show the resources then.
	provable bool
}

// A play puts a bridge through mishaps, and keeps the simulator's past.
type play struct {
	*feedtest.Bridge
	t     *testing.T
	skew  time.Duration
	now   func() time.Time
	facts []fact
}

func newPlay(t *testing.T, seed uint64, skew time.Duration) *play {
	tick := ticking()
	p := &play{t: t, skew: skew, now: func() time.Time { return tick().Add(skew) }}
	p.Bridge = feedtest.New(t, iggytest.Options{Seed: seed, Now: p.now})
	p.Config.HeartbeatInterval = 5 * time.Millisecond
	return p
}

func (p *play) note(at time.Time, provable bool) {
	p.facts = append(p.facts, fact{time: at, state: p.Iggy.State(), provable: provable})
}

// do commits one op.
func (p *play) do(provable bool, op func()) {
	op()
	histories := p.Iggy.Histories()
	records := histories[len(histories)-1].Records
	if last := records[len(records)-1]; last.Op == p.Iggy.HeadOp() { // some ops change nothing, and leave no record
		p.note(time.UnixMicro(int64(last.Timestamp)), provable)
	}
}

func (p *play) churn(ops int, provable bool) {
	for range ops {
		p.do(provable, func() { p.Iggy.ChurnResources(1) })
		p.do(provable, func() { p.Iggy.Churn(1) })
	}
}

// awaitHeartbeat waits for one that is later than all that has happened.
func (p *play) awaitHeartbeat() {
	since := time.Now()
	testbed.Eventually(p.t, "a heartbeat", func() bool {
		messages := p.Messages()
		last, _ := event.Decode(messages[len(messages)-1].Body)
		return last.Kind() == event.KindHeartbeat && last.Time.After(since)
	})
}

// idle notes a moment between two heartbeats.
func (p *play) idle(provable bool) {
	p.awaitHeartbeat()
	p.note(p.now().Truncate(time.Microsecond), provable)
	p.awaitHeartbeat()
}

func (p *play) live() {
	p.Settle()
	p.Iggy.Node(0).SetCapacity(10_000, 10_000)
	p.awaitHeartbeat()
	p.churn(4, true)
	p.Settle()
}

func (p *play) whileStopped(do func()) {
	p.Stop()
	do()
	p.Start()
}

func (p *play) expire() {
	p.idle(p.skew == 0)
	p.whileStopped(func() {
		p.churn(5, false)
		p.Iggy.Node(0).SetCapacity(2, 2)
	})
}

func (p *play) expireSessions() {
	p.whileStopped(func() {
		p.churn(2, true)
		for range 3 {
			p.do(true, func() { p.Iggy.OpenSession() })
		}
		p.do(true, func() { p.Iggy.ChurnResources(1) })
		p.Iggy.Node(0).SetCapacity(10_000, 1)
	})
}

func (p *play) restore() {
	p.whileStopped(func() {
		p.Iggy.Restore(p.Iggy.HeadOp() - 5)
		p.note(p.now().Truncate(time.Microsecond), false)
		p.churn(4, false)
	})
}

func (p *play) wipe() {
	p.whileStopped(func() {
		p.do(false, p.Iggy.Wipe)
		p.churn(4, false)
	})
}

// freeze loses changes while heartbeats go on.
func (p *play) freeze() {
	node := p.Iggy.Node(0)
	node.Freeze()
	p.churn(1, false)
	p.idle(false)
	p.churn(4, false)
	node.SetCapacity(2, 2)
	p.awaitHeartbeat()
	node.Thaw()
}

func (p *play) snapshot() {
	p.Rebuild()
	p.idle(p.skew == 0)
}

// eventful plays every mishap in a seeded order.
func (p *play) eventful(seed uint64) {
	mishaps := []func(){p.expire, p.expireSessions, p.restore, p.wipe, p.snapshot}
	if p.skew >= 0 { // a short freeze looks exactly like a clock that is behind
		mishaps = append(mishaps, p.freeze)
	}
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(mishaps), func(i, j int) { mishaps[i], mishaps[j] = mishaps[j], mishaps[i] })

	p.churn(8, false)
	p.Start()
	for _, mishap := range mishaps {
		p.live()
		mishap()
	}
	p.live()
	p.awaitHeartbeat()
	p.Stop()
}
