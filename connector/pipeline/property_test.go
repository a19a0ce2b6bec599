package pipeline_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
)

func TestAnyWorkloadGivesAnExactFeed(t *testing.T) {
	t.Parallel()
	for seed := range seeds(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, options := randomRig(t, seed)
			if seed%3 == 0 {
				r.cfg.From, options.Start = iggy.Earliest, judge.Earliest()
			}
			disturb(r, seed)
			if summary := r.judge(options); summary.Changes == 0 {
				t.Errorf("the feed held no change: %+v", summary)
			}
		})
	}
}

func TestAnyWorkloadLeavesAStateDestinationEqualToTheServer(t *testing.T) {
	t.Parallel()
	for seed := range seeds(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, options := randomRig(t, seed)
			r.keepState()
			disturb(r, seed)
			r.judgeState(options.Groups)
		})
	}
}

// seeds returns how many workloads to try.
func seeds(all uint64) uint64 {
	if testing.Short() {
		return 3
	}
	return all
}

func randomRig(t *testing.T, seed uint64) (*rig, judge.Options) {
	random := rand.New(rand.NewPCG(seed, 0))
	r := newRig(t, iggytest.Options{
		Seed: seed, FirstOp: 1 << (seed % 2 * 60), MaxPage: 8 + random.IntN(60), Drift: random.IntN(3),
		ResourceCapacity: 80 + random.IntN(300), ActivityCapacity: 40 + random.IntN(100),
	})
	r.sim.Churn(300)
	r.maxBatch, r.cfg.HeartbeatInterval = 1+random.IntN(50), 10*time.Millisecond
	var options judge.Options
	if groups := []iggy.Groups{0, 0, iggy.Resource, iggy.ConsumerGroupMembers, iggy.Sessions}[random.IntN(5)]; groups != 0 {
		r.cfg.Groups, options.Groups = groups, groups.Names()
	}
	return r, options
}

// disturb mixes changes with failed commits, lost acknowledgements, restarts, outages, requests and resets.
func disturb(r *rig, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 1))
	b := r.catchUp(r.start())
	for range 10 {
		countdown, store := random.IntN(6), random.IntN(2) == 0
		r.inject(func(messages []connector.Message) (bool, error) {
			countdown -= min(len(messages), 1)
			if countdown != 0 {
				return true, nil
			}
			countdown--
			return store, errInjected
		})
		r.sim.Churn(random.IntN(60))
		switch random.IntN(8) {
		case 0:
			_ = b.RequestRebuild() // refused between two terms
		case 1, 2:
			b.Stop()
			r.sim.ChurnActivity(random.IntN(200))
			r.sim.Churn(random.IntN(400))
			b = r.start()
		case 3:
			r.sim.Wipe()
			r.sim.Churn(50)
		default:
			r.catchUp(b)
		}
	}
	r.inject(nil)
	r.catchUp(b)
	r.sim.Churn(30)
	r.catchUp(b).Stop()
	r.deliver() // settles a request that was noted last
}
