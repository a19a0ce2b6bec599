package pipeline_test

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
	"iggybridge/connector/pipeline/pipetest"
)

func TestAnyStartDuringAnOutageGivesAnExactFeed(t *testing.T) {
	t.Parallel()
	for seed := range seeds(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 2))
			r, options := rigBeforeOutage(t, seed, random)
			started := r.sim.HeadOp()
			b, end := r.startInOutage()
			r.outlastRings(b)
			r.awaitPolls(b)

			mayLose := true
			switch random.IntN(8) {
			case 0:
				r.sim.Wipe()
				r.sim.Churn(50)
			case 1:
				r.sim.Restore(r.sim.HeadOp() - uint64(random.IntN(20)))
				r.sim.Churn(25)
			case 2, 3:
				r.crash(random.IntN(300), func() *bridge {
					end()
					return b
				})
				b = r.start()
			default:
				mayLose = r.buffer > 0
			}
			end()
			r.catchUp(b)
			r.sim.Churn(10)
			r.catchUp(b).Stop()
			r.judge(options)
			if !mayLose && options.Groups == nil {
				r.wantEveryChangeAfter(started)
			}
		})
	}
}

// rigBeforeOutage has a feed that is new, or that a bridge left at any point, some time ago.
func rigBeforeOutage(t *testing.T, seed uint64, random *rand.Rand) (*rig, judge.Options) {
	r := newRig(t, iggytest.Options{
		Seed: seed, MaxPage: 20 * random.IntN(4), Nodes: 1 + int(seed%2),
		ResourceCapacity: 80 + random.IntN(200), ActivityCapacity: 80 + random.IntN(40),
	})
	r.sim.Churn(random.IntN(300))
	r.maxBatch = 1 + random.IntN(50)
	r.cfg.Instance = "restarted"
	var options judge.Options
	if groups := []iggy.Groups{0, 0, 0, iggy.Resource, iggy.ConsumerGroupMembers, iggy.Sessions}[random.IntN(6)]; groups != 0 {
		r.cfg.Groups = groups
		options.Groups = groups.Names()
	}
	if random.IntN(4) == 0 {
		r.cfg.From = iggy.Earliest
		options.Start = judge.Earliest()
	}
	isNew := r.cfg.From == iggy.Earliest && random.IntN(2) == 0
	if !isNew {
		r.deliver()
		r.sim.Churn(random.IntN(2) * random.IntN(300))
		r.crash(random.IntN(40), r.start)
	}
	r.sim.ChurnActivity(random.IntN(2) * random.IntN(200))
	r.sim.Churn(random.IntN(2) * random.IntN(400))
	if random.IntN(6) == 0 {
		r.buffer = int64(1 + random.IntN(30_000))
	}
	return r, options
}

// crash lets the bridge that start returns store this many further events, and then ends it with no last commit.
func (r *rig) crash(events int, start func() *bridge) {
	r.t.Helper()
	var crashed atomic.Bool
	r.inject(func(messages []connector.Message) (bool, error) {
		events -= len(messages)
		if events < 0 {
			crashed.Store(true)
			return false, errInjected
		}
		return true, nil
	})
	b := start()
	b.await("to crash or catch up", func(s connector.Status) bool { return crashed.Load() || pipetest.AtHead(s, r.sim) })
	b.Stop()
	r.inject(nil)
}
