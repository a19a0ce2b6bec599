package iggytest

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"
)

func TestChurnIsVariedAndBounded(t *testing.T) {
	s := start(t, Options{Seed: 1})
	const ops = 3000
	s.Churn(ops)
	kinds, withRecords := map[string]bool{}, map[uint64]bool{}
	records := present(s).Records
	for _, r := range records {
		kinds[r.Kind], withRecords[r.Op] = true, true
		if !json.Valid(r.Raw) {
			t.Fatalf("not JSON: %s", r.Raw)
		}
	}
	if len(kinds) != 21 {
		t.Errorf("got %d kinds: %v", len(kinds), kinds)
	}
	if len(withRecords) == ops || len(withRecords) == len(records) {
		t.Errorf("%d ops left %d records: some should leave none, and some several", len(withRecords), len(records))
	}
	if items := len(s.State()); items < 20 || items > 200 {
		t.Errorf("the state has %d items", items)
	}
}

func TestChurnOfOneRingLeavesTheOtherAlone(t *testing.T) {
	s := start(t, Options{Seed: 1})
	s.Churn(300)
	for want, churn := range map[ring]func(int){resourceRing: s.ChurnResources, activityRing: s.ChurnActivity} {
		before := len(present(s).Records)
		churn(300)
		ops := map[uint64]bool{}
		for _, r := range present(s).Records[before:] {
			ops[r.Op] = true
			if r.group.ring() != want {
				t.Fatalf("churn of ring %d wrote %s", want, r.Kind)
			}
		}
		if len(ops) != 300 {
			t.Errorf("churn of ring %d left records for %d ops", want, len(ops))
		}
	}
}

func TestASeedRepeatsItsHistory(t *testing.T) {
	run := func(seed uint64) []Record {
		s := start(t, Options{Seed: seed, Now: func() time.Time { return time.Unix(1, 0) }})
		s.Churn(300)
		return present(s).Records
	}
	if first := run(1); !reflect.DeepEqual(first, run(1)) || reflect.DeepEqual(first, run(2)) {
		t.Error("the seed does not decide the history")
	}
}

func TestADeleteCascadesInSilenceAndFreesItsID(t *testing.T) {
	s := start(t, Options{})
	const items = 1000
	s.Populate(items)
	if got := len(s.State()) - 1; got != items && got != items+1 {
		t.Errorf("populated %d items", got)
	}
	before := len(present(s).Records)
	s.DeleteStream(1)
	s.DeleteTopic(0, 4)
	state := s.State()
	for _, subject := range []string{"streams/1", "streams/1/topics/7/partitions", "streams/0/topics/4/consumer_groups/0"} {
		if state[subject] != nil || present(s).StateAt(s.HeadOp() - 2)[subject] == nil {
			t.Errorf("%s should exist only before the deletes", subject)
		}
	}
	if got := len(present(s).Records) - before; got != 2 {
		t.Errorf("two deletes left %d records", got)
	}
	if stream, topic, next := s.CreateStream("a"), s.CreateTopic(0, "b", 1), s.CreateTopic(0, "c", 1); stream != 1 || topic != 4 || next != 100 {
		t.Errorf("got the ids %d, %d and %d", stream, topic, next)
	}
}

func TestReplayMovesBothWays(t *testing.T) {
	s := start(t, Options{Seed: 4})
	states := map[uint64]map[string]json.RawMessage{}
	for range 30 {
		states[s.HeadOp()] = s.State()
		s.Churn(20)
	}
	replay := present(s).Replay()
	for op, want := range states { // in random order
		if !sameItems(replay.StateAt(op), want) {
			t.Errorf("another state at op %d", op)
		}
	}
}
