package entity_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/feedtest"
	"iggybridge/internal/test/truth"
)

// A play takes the real pipeline through a random history, and tapes its feed.
type play struct {
	t      *testing.T
	seed   uint64
	rng    *rand.Rand
	bridge *feedtest.Bridge
	sim    *iggytest.Server
	staff  *staff

	tape truth.Tape
	// loss is the gravest one that no snapshot has mended.
	loss truth.Loss
	// happened names the start and the mishaps, and diary adds their ops for whoever reads a failure.
	happened, diary []string
}

const (
	fromSnapshot             = "the feed begins with a snapshot"
	fromSnapshotThenRestore  = "the feed begins with a snapshot, and a restore that looks like an expiry follows at once"
	fromOpOne                = "the feed begins at op 1"
	fromOpOneWithoutActivity = "the feed begins at op 1, without the early activity"
)

// mishaps happen while the bridge is stopped.
var mishaps = []struct {
	name string
	do   func(*play)
}{
	{"activity alone is lost", (*play).loseActivity},
	{"everything is lost", (*play).loseEverything},
	{"activity is lost, and then everything", func(p *play) { p.loseTwice(p.loseActivity, p.loseEverything) }},
	{"everything is lost, and then activity", func(p *play) { p.loseTwice(p.loseEverything, p.loseActivity) }},
	{"everything is lost twice", func(p *play) { p.loseTwice(p.loseEverything, p.loseEverything) }},
	{"Iggy is restored", (*play).restore},
	{"a restore looks like an expiry of activity", (*play).restoreAndExpireActivity},
	{"a restore looks like an expiry of everything", (*play).restoreAndExpireEverything},
	{"Iggy is wiped", (*play).wipe},
}

func newPlay(t *testing.T, seed uint64, groups []string) *play {
	bridge := feedtest.New(t, iggytest.Options{Seed: seed})
	bridge.Config.Groups = groupsOf(t, groups)
	rng := rand.New(rand.NewPCG(seed, 3))
	return &play{
		t: t, seed: seed, rng: rng, bridge: bridge, sim: bridge.Iggy,
		staff: &staff{sim: bridge.Iggy, rng: rng},
		tape:  truth.Tape{Groups: groups},
	}
}

func (p *play) run() {
	const mishapsInAPlay = 5
	p.begin()
	for _, i := range p.rng.Perm(len(mishaps))[:mishapsInAPlay] {
		// Without changes in between, a mishap meets a bridge that has published nothing since its snapshot.
		if p.rng.IntN(3) > 0 {
			p.staff.work(15)
			p.settle()
		}
		if p.rng.IntN(6) == 0 {
			p.bridge.Rebuild()
			p.settle()
		}
		p.bridge.Stop()
		p.note(mishaps[i].name)
		mishaps[i].do(p)
		p.bridge.Start()
		p.settle()
	}
	p.staff.work(15)
	p.settle()
	p.bridge.Stop()
}

func (p *play) begin() {
	p.staff.work(40)
	switch p.seed % 4 {
	case 1:
		p.note(fromOpOne)
		p.bridge.Config.From = iggy.Earliest
		p.bridge.Start()
	case 2:
		p.note(fromOpOneWithoutActivity)
		p.bridge.Config.From = iggy.Earliest
		p.loseActivity()
		p.staff.work(20)
		p.bridge.Start()
		p.bridge.Settle()
		p.bridge.Rebuild()
	case 3:
		p.note(fromSnapshotThenRestore)
		p.sim.ChurnActivity(1) // so that the cursor is on a record that will be evicted
		p.bridge.Start()
		p.settle()
		p.bridge.Stop()
		p.restoreAndExpireActivity()
		p.bridge.Start()
	default:
		p.note(fromSnapshot)
		p.bridge.Start()
	}
	p.settle()
}

func (p *play) note(what string) {
	p.happened = append(p.happened, what)
	p.diary = append(p.diary, fmt.Sprintf("after op %d: %s", p.sim.HeadOp(), what))
}

// settle waits until the feed lacks nothing, and tapes it.
func (p *play) settle() {
	p.bridge.Settle()
	p.extendTape(truth.Stretch{Loss: p.loss, Settled: true})
	p.loss = truth.NoLoss
}

func (p *play) extendTape(stretch truth.Stretch) {
	if err := p.tape.Extend(p.bridge.Events(), p.sim, stretch); err != nil {
		p.t.Fatal(err)
	}
}

func (p *play) loseActivity() {
	p.staff.work(15)
	p.expireActivity()
}

func (p *play) loseEverything() {
	p.staff.work(20)
	lastLost := p.sim.HeadOp()
	p.staff.work(20)
	p.expireActivity()
	p.expireResourcesUpTo(lastLost)
}

// loseTwice has the second loss come after the first one's rescue, and before its snapshot.
func (p *play) loseTwice(first, second func()) {
	first()
	p.staff.createTopic()
	p.bridge.RunWithoutSnapshot()
	p.extendTape(truth.Stretch{Loss: p.loss})
	second()
}

func (p *play) restore() {
	head := p.sim.HeadOp()
	p.sim.Restore(head - 1 - p.rng.Uint64N(min(head-1, 25)))
	for p.sim.HeadOp() < head { // until then the server is only behind
		p.staff.work(1)
	}
	p.staff.work(10)
	p.loss = truth.AnythingLost
}

func (p *play) restoreAndExpireActivity() {
	head := p.sim.HeadOp()
	p.sim.Restore(head - 1 - p.rng.Uint64N(min(head-1, 25)))
	for p.sim.HeadOp()+5 < head {
		p.staff.work(1)
	}
	// No record that the server still holds is at the cursor, where its checksum would give the restore away.
	for p.sim.HeadOp() <= head {
		p.sim.ChurnActivity(1)
	}
	p.loseActivity()
	p.loss = truth.AnythingLost
}

func (p *play) restoreAndExpireEverything() {
	p.restore()
	p.loseEverything()
}

func (p *play) wipe() {
	p.sim.Wipe()
	p.staff.work(30)
	p.loss = truth.AnythingLost
}

// boundless is a ring that no play fills.
const boundless = 1 << 20

func (p *play) expireActivity() {
	p.sim.ChurnActivity(2)
	p.shrinkRings(boundless, 1)
	p.loss = max(p.loss, truth.ActivityLost)
}

func (p *play) expireResourcesUpTo(op uint64) {
	histories := p.sim.Histories()
	kept := 0
	for _, r := range histories[len(histories)-1].Records {
		if r.Op > op && !r.In([]string{"consumer_group_members", "sessions"}) {
			kept++
		}
	}
	p.shrinkRings(kept, boundless)
	p.loss = truth.AnythingLost
}

func (p *play) shrinkRings(resource, activity int) {
	p.sim.Node(0).SetCapacity(resource, activity)
	p.sim.Node(0).SetCapacity(boundless, boundless)
}
