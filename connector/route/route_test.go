package route_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/entity"
	"iggybridge/connector/entity/where"
	"iggybridge/connector/iggy"
	"iggybridge/connector/route"
	"iggybridge/internal/test/testbed"
)

const (
	initialA    = "initial created streams/0"
	initialB    = "initial created streams/1"
	initialRoot = "initial created users/0"
	createdB    = "record created streams/1"
	createdC    = "record created streams/2"
)

func TestARouteBeginsWhereItsStartSays(t *testing.T) {
	for name, want := range map[string][]string{
		"current":             {initialA, initialB, "initial created streams/2", initialRoot, "synced"},
		"latest":              nil,
		"earliest":            {initialA, initialRoot, "synced", createdB, createdC},
		"at a change":         {initialA, initialB, initialRoot, "synced", createdC},
		"before the snapshot": {initialA, initialRoot, "synced", createdB, createdC},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.CreateStream("b")
			r.snapshot()
			r.CreateStream("c")
			r.publish()
			records := r.Histories()[0].Records
			r.cfg.Start = map[string]route.Start{
				"latest": {Latest: true}, "earliest": {Earliest: true}, "before the snapshot": {Since: time.Unix(1, 0)},
				"at a change": {Since: time.UnixMicro(int64(records[len(records)-1].Timestamp))},
			}[name]
			r.start()
			r.expect(want...)
			r.DeleteStream(0)
			r.snapshot()
			r.expect("record deleted streams/0")
		})
	}
}

func TestARouteThatIsDownForLessThanTheRetentionLosesNothing(t *testing.T) {
	r := newRig(t)
	r.snapshot()
	base := r.end()
	r.snapshot()
	r.start()
	r.expect(initialA, initialRoot, "synced")
	r.stop()
	r.feed.Expire(base)
	r.CreateStream("b")
	r.snapshot()
	r.CreateStream("c")
	r.publish()
	r.start()
	r.expect(createdB, createdC)
}

func TestARouteThatRetentionOvertakesStartsAfresh(t *testing.T) {
	for name, latest := range map[string]bool{"while it is stopped": false, "while it cannot read": false, "from latest": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.cfg.Start.Latest = latest
			r.start()
			r.settle()
			r.news()
			running := name == "while it cannot read"
			if r.feed.Fail(errors.New("unreachable")); !running {
				r.stop()
			}
			r.CreateStream("b")
			r.publish()
			expired := int64(r.copied)
			r.snapshot()
			r.CreateStream("c")
			r.publish()
			r.feed.Expire(expired)
			if r.feed.Fail(nil); !running {
				r.start()
			}
			if latest {
				r.expect("gap feed_expired true", createdC)
			} else {
				r.expect("gap feed_expired true", initialA, initialB, initialRoot, "synced", createdC)
				r.keepsPromise()
			}
		})
	}
}

func TestARouteThatLosesItsPlaceSendsNoRecordTwice(t *testing.T) {
	r := newRig(t)
	r.start()
	r.CreateStream("b")
	r.publish()
	r.settle()
	r.news()
	r.stop()
	r.feed.Reset()
	r.feed.Append(nil) // the same events, as after a copy to another broker, at other offsets
	r.copied = 0
	r.CreateStream("c")
	r.publish()
	r.start()
	r.expect("gap feed_expired true", initialA, initialB, initialRoot, "synced", createdC)
}

func TestARunningRouteGoesOnInAFeedThatWasMadeAnew(t *testing.T) {
	r := newRig(t)
	r.start()
	r.expect(initialA, initialRoot, "synced")
	r.feed.Fail(errors.New("deleted"))
	testbed.Eventually(t, "the route says that it cannot read", func() bool {
		s := r.route.Status()
		return !s.Ready && strings.Contains(s.Problem, "cannot read the feed: deleted")
	})
	r.feed.Reset()
	r.snapshot()
	r.CreateStream("b")
	r.publish()
	r.feed.Fail(nil)
	r.expect(createdB)
}

func TestAnotherSelectionStartsAfreshAndLosesNoChange(t *testing.T) {
	r := newRig(t)
	r.cfg.Scope.Groups = iggy.Users
	r.start()
	r.expect(initialRoot, "synced")
	r.stop()
	r.CreateStream("b")
	r.publish()
	r.cfg.Scope = entity.Scope{Streams: []string{"*"}}
	r.start()
	r.expect("gap filter_changed true", initialA, "synced", createdB)
}

func TestConsumersAreToldOfALostDestinationOrCheckpoint(t *testing.T) {
	for reason, lose := range map[string]func(*rig){
		"destination_lost": func(r *rig) { r.store.lost = true },
		"checkpoint_reset": func(r *rig) { r.store.lost, r.store.saved = true, nil },
		"checkpoint_reset where the destination cannot tell": func(r *rig) {
			r.store.saved = r.cfg.AfterReset().Encode()
		},
	} {
		t.Run(reason, func(t *testing.T) {
			r := newRig(t)
			r.start()
			r.expect(initialA, initialRoot, "synced")
			r.stop()
			lose(r)
			r.start()
			r.expect("gap "+strings.Fields(reason)[0]+" true", initialA, initialRoot, "synced")
			r.keepsPromise()
		})
	}
}

func TestWhereFiltersAndItsFailuresAreCounted(t *testing.T) {
	r := newRig(t)
	r.cfg.Where, _ = where.Compile(`after.name != "b"`)
	r.start()
	r.CreateStream("b")
	r.publish()
	r.expect(initialA, "synced")
	if s := r.route.Status(); s.Errors[connector.CauseWhere] != 1 || s.Seq != 2 || s.Problem != "" {
		t.Errorf("root has no name, and the status is %+v", s)
	}
	r.stop()
	r.cfg.Where = nil
	r.CreateStream("c")
	r.publish()
	r.start()
	r.expect(createdC)
}

func TestADigestHasALineForARecordAndNamesWhatASnapshotMends(t *testing.T) {
	r := newRig(t)
	r.cfg.Digest, r.cfg.Start.Latest = true, true
	r.cfg.Scope.Streams = []string{"*"}
	r.start()
	r.settle()
	r.CreateTopic(0, "t", 1)
	r.publish()
	r.expect("record created streams/0/topics/0")
	r.loseHistory(func() { r.DeleteTopic(0, 0); r.CreateStream("b") })
	r.expect("gap expired false", "snapshot deleted streams/0/topics/0", "snapshot created streams/1")
}

// An idleWriter has nothing to do, and counts the requests for a snapshot.
type idleWriter struct{ requests, mends atomic.Int64 }

func (*idleWriter) Status() connector.Status {
	return connector.Status{Role: connector.Active, Ready: true}
}

func (w *idleWriter) RequestRebuild() error {
	w.requests.Add(1)
	return nil
}

func (w *idleWriter) RequestMend() error {
	w.mends.Add(1)
	return nil
}

func TestARouteWaitsForASnapshotAndItsStandbyAsksForOne(t *testing.T) {
	r := newRig(t)
	r.feed.Expire(1)
	r.start()
	testbed.Eventually(t, "the route says what it waits for", func() bool {
		s := r.route.Status()
		return !s.Ready && strings.Contains(s.Problem, "waiting for a snapshot")
	})
	var writer idleWriter
	standby := r.cfg
	standby.Instance = "elsewhere"
	run(t, &route.Feed{Reader: r.feed, Writer: &writer}, r.store, standby)
	testbed.Eventually(t, "the feed's writer is asked", func() bool { return writer.requests.Load() == 1 })
	r.bridge.Rebuild()
	r.CreateStream("b")
	r.publish()
	r.expect(initialA, initialRoot, "synced", createdB)
}

func TestAnIdleRouteHasNoLag(t *testing.T) {
	r := newRig(t)
	r.start()
	r.settle()
	since := time.Now()
	testbed.Eventually(t, "the route is known to lack nothing", func() bool { return r.route.Status().CompleteAt.After(since) })
}

func TestTheCheckpointOfAFeedIsRefused(t *testing.T) {
	r := newRig(t)
	r.store.saved = []byte(`{"version":1,"source":"/iggy","groups":"all","lease":{"revision":1}}`)
	err := route.New(&route.Feed{Reader: r.feed}, r.store, r.cfg).Run(t.Context())
	if err == nil || !strings.Contains(err.Error(), "of a sink") || len(r.store.history) > 0 {
		t.Errorf("got %v, after %d commits", err, len(r.store.history))
	}
}

func TestANewWhereOpensAnEpochIfEventsMayHaveGoneOutUnsaved(t *testing.T) {
	r := newRig(t)
	r.cfg.ExactlyOnce = false
	var epochs []string
	for _, expression := range []string{"", `group != "users"`, `group != "users"`} {
		r.cfg.Where, _ = where.Compile(expression)
		r.start()
		r.settle()
		epochs = append(epochs, r.route.Status().Epoch)
		r.stop()
	}
	if r.checked = len(r.store.all()); epochs[0] == epochs[1] || epochs[1] != epochs[2] || r.checked != 3 {
		t.Errorf("got the epochs %q and %d events, want one new epoch and no resync", epochs, r.checked)
	}
}
