package pipeline_test

import (
	"testing"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
	"iggybridge/connector/pipeline"
)

func (r *rig) keepState() {
	r.connect = func() connector.Destination { return stateSession{&session{broker: r.broker}} }
}

func (r *rig) judgeState(groups []string) {
	r.t.Helper()
	keys := map[string][]byte{}
	for _, m := range r.snapshot() {
		keys[m.Subject] = m.Body
		if m.Body == nil {
			delete(keys, m.Subject)
		}
	}
	if got := decode[connector.StateStatus](r.t, keys[connector.StatusKey]); got != (connector.StateStatus{LogID: r.sim.LogID(), Op: r.sim.HeadOp()}) {
		r.t.Errorf("the status is %+v at op %d", got, r.sim.HeadOp())
	}
	delete(keys, connector.StatusKey)
	must(r.t, judge.State(keys, r.sim, groups))
}

func TestARestartRewritesNoUnchangedKey(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	r.keepState()
	b := r.catchUp(r.start())
	r.sim.Churn(300)
	r.catchUp(b).Stop()
	r.messages = append(r.messages, connector.Message{Subject: "notes", Body: []byte("not ours")})
	before := len(r.messages)
	r.deliver()
	for _, m := range r.messages[before:] {
		if m.Subject != connector.StatusKey {
			t.Errorf("%s was written", m.Subject)
		}
	}
}

func TestAStateDestinationSurvivesUnknownRecordsAndFewerGroups(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	r.keepState()
	r.cfg.From = iggy.Latest
	r.sim.Churn(100)
	b := r.catchUp(r.start())
	r.sim.Append("streams", "stream_archived", `"stream_id":0`)
	r.sim.Churn(100)
	r.catchUp(b).Stop()
	r.judgeState(nil)

	r.cfg.Groups = iggy.Users
	r.deliver()
	r.judgeState(r.cfg.Groups.Names())
}

func TestARestartDoesNotGetAStateDestinationPastAStop(t *testing.T) {
	r := newRig(t, iggytest.Options{})
	r.keepState()
	r.cfg.StopOnReset = true
	for range 2 {
		r.sim.ChurnResources(10)
		r.deliver()
		r.judgeState(nil)
	}
	r.sim.Restore(5)
	r.sim.ChurnResources(30)
	r.start().wantStop("BRIDGE_ON_RESET")
	r.start().wantStop("BRIDGE_ON_RESET")
}

func TestASnapshotAdvancesToAnyLaterOp(t *testing.T) {
	r := newRig(t, iggytest.Options{MaxPage: 5, Drift: 2})
	r.sim.Churn(100)
	source := r.client.Reader()
	s, err := pipeline.TakeSnapshot(t.Context(), source, iggy.All)
	must(t, err)
	for range 10 {
		r.sim.Churn(30)
		must(t, s.Advance(t.Context(), source, s.Op+13))
		want := r.sim.Histories()[0].StateAt(s.Op)
		for item := range s.State.Items(iggy.Known, "") {
			if want[item.Subject] == nil {
				t.Errorf("%s is there at op %d", item.Subject, s.Op)
			}
		}
		if s.State.Len() != len(want) {
			t.Errorf("got %d items at op %d, want %d", s.State.Len(), s.Op, len(want))
		}
	}
	if s.Advance(t.Context(), source, s.Op-1) == nil {
		t.Error("it went back")
	}
}
