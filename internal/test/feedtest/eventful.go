package feedtest

import (
	"math/rand/v2"
	"testing"
	"time"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

// Eventful returns a stopped bridge whose feed has been through every mishap,
// in a seeded order, and ends with a mirror that is current. Its ops exceed 2^53.
func Eventful(t testing.TB, seed uint64) *Bridge {
	t.Helper()
	const resourceRing, activityRing = 300, 100
	b := New(t, iggytest.Options{Seed: seed, FirstOp: 1 << 60, ResourceCapacity: resourceRing, ActivityCapacity: activityRing, MaxPage: 40})
	b.Config.HeartbeatInterval = 20 * time.Millisecond
	whileStopped := func(do func()) func() {
		return func() {
			b.Stop()
			do()
			b.Start()
		}
	}
	crashAfter := func(messages int, cause func()) func() {
		return func() {
			b.CrashAfter(messages, cause)
			b.Start()
		}
	}
	mishaps := []func(){
		whileStopped(func() { // activity expires
			b.Iggy.ChurnResources(30)
			b.Iggy.ChurnActivity(2 * activityRing)
		}),
		whileStopped(func() { // resources expire
			b.Iggy.ChurnResources(2 * resourceRing)
		}),
		whileStopped(func() {
			b.Iggy.Wipe()
			b.Iggy.Churn(80)
		}),
		whileStopped(func() {
			b.Iggy.Restore(b.Iggy.HeadOp() - 40)
			b.Iggy.Churn(60)
		}),
		crashAfter(15, func() { b.Iggy.ChurnResources(30) }),
		crashAfter(6, b.RequestRebuild),
		b.Rebuild,
	}
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(mishaps), func(i, j int) { mishaps[i], mishaps[j] = mishaps[j], mishaps[i] })

	b.Iggy.Churn(150)
	b.Start()
	for _, mishap := range append(mishaps, func() {}) {
		b.Settle()
		b.Iggy.Churn(60)
		b.Settle()
		mishap()
	}
	last := len(b.Messages())
	testbed.Eventually(t, "there is a heartbeat", func() bool { return len(b.Messages()) > last })
	b.Stop()
	return b
}
