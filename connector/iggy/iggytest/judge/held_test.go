package judge_test

import (
	"slices"
	"testing"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
)

func TestAnAnnouncedLossOfWhatIggyStillHeldIsCaught(t *testing.T) {
	expect(t, judge.ErrSkipped, judge.Options{}, []damage{
		{"no rescue before destination_lost", func(f *feed) { f.sim.Churn(20); f.rebuild("destination_lost", allGroups...) }},
		{"no activity in the rescue before destination_lost", func(f *feed) {
			f.newEpoch()
			f.sim.Churn(20)
			f.publish(slices.DeleteFunc(f.pending(), func(r iggytest.Record) bool { return r.In(activityGroups) })...)
			f.rebuild("destination_lost", allGroups...)
		}},
		{"expired, with nothing evicted", func(f *feed) { f.sim.ChurnActivity(5); f.rebuild("expired", activityGroups...) }},
		{"a rescue that stops early", func(f *feed) {
			f.newEpoch()
			f.rescue()
			f.sim.CreateStream("held")
			f.rebuild("expired", allGroups...)
		}},
		{"a rescue that starts late", func(f *feed) {
			f.newEpoch()
			f.sim.CreateStream("evicted")
			f.sim.CreateStream("held")
			f.evict(1)
			f.op = f.sim.HeadOp()
			f.create("rescued")
			f.rebuild("expired", allGroups...)
		}},
		{"evicted only after the marker", func(f *feed) {
			f.sim.ChurnResources(5)
			f.rebuild("destination_lost", allGroups...)
			f.follow(20)
			f.evict(1)
		}},
	})
}
