package judge_test

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
)

// eventful takes a feed through everything that a correct bridge may do, and calls atRest wherever the feed could end.
func eventful(f *feed, atRest func()) {
	for _, step := range []func(){
		func() { f.rebuild("initial") },
		func() { f.follow(300); f.heartbeat() },
		func() {
			f.sim.Append("quotas", "quota_set", `"limit": 5`)
			f.sim.Append("1", "9", `"body":"3q2+7w=="`)
			f.follow(0)
		},
		func() { f.interrupt("periodic"); f.newEpoch(); f.follow(20); f.rebuild("requested") },
		func() { f.newEpoch(); f.rescue(); f.rebuild("expired", activityGroups...) },
		func() {
			f.sim.Churn(20)
			f.sim.CreateStream("held")
			f.evict(1)
			f.newEpoch()
			f.publish(f.records()[len(f.records())-1])
			f.interrupt("expired", allGroups...)
			f.rebuild("reset", allGroups...)
		},
		func() { f.newEpoch(); f.follow(20); f.rebuild("destination_lost", allGroups...) },
		func() {
			backup := f.sim.HeadOp()
			f.follow(40)
			f.sim.Restore(backup)
			f.sim.Churn(20)
			f.rebuild("reset", allGroups...)
		},
		func() { f.follow(50); f.sim.Restore(f.sim.HeadOp()); f.follow(50) },
		func() { f.sim.Wipe(); f.sim.Churn(100); f.rebuild("reset", allGroups...) },
		func() {
			f.groups = []string{"streams", "topics"}
			f.follow(30)
			f.rebuild("groups_changed")
			f.follow(100)
		},
		func() { f.groups = append(f.groups, "users"); f.rebuild("groups_changed", "users"); f.follow(100) },
	} {
		step()
		atRest()
	}
}

func TestCorrectFeedsPass(t *testing.T) {
	for seed := range uint64(3) {
		f := newFeed(t, seed)
		eventful(f, func() {
			if _, err := judge.Feed(f.events, f.sim, judge.Options{Groups: f.groups}); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			if !judge.CaughtUp(f.events, f.sim, f.groups) {
				t.Fatalf("seed %d: not caught up after %d events", seed, len(f.events))
			}
		})
	}
}

func TestFoldingTheRecordsGivesTheSimulatorsState(t *testing.T) {
	for seed := range uint64(20) {
		f := newFeed(t, seed)
		f.rebuild("initial")
		f.follow(10 + 20*int(seed))
		if _, err := judge.Feed(f.events, f.sim, judge.Options{}); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

func TestSummaryCountsTheFeed(t *testing.T) {
	f := newFeed(t, 1)
	f.interrupt("initial")
	f.rebuild("initial")
	items := len(f.items())
	f.create("a")
	f.create("b")
	f.events = append(f.events, f.events[len(f.events)-1])
	f.heartbeat()
	f.rebuild("periodic")

	got, err := judge.Feed(f.events, f.sim, judge.Options{AtLeastOnce: true})
	want := judge.Summary{
		Changes: 2, Items: 2 + items + items + 2, Heartbeats: 1, Epochs: 3, Repeats: 1,
		Rebuilds: map[string]int{"initial": 1, "periodic": 1}, Interrupted: 1,
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

type damage struct {
	name  string
	spoil func(f *feed)
}

// expect applies each damage to a feed that has a snapshot and some changes.
func expect(t *testing.T, want error, opts judge.Options, damages []damage) {
	t.Helper()
	for _, d := range damages {
		t.Run(d.name, func(t *testing.T) {
			f := newFeed(t, 7)
			f.rebuild("initial")
			f.follow(20)
			d.spoil(f)
			if _, err := judge.Feed(f.events, f.sim, opts); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		})
	}
}

func TestMalformedEventsAreFound(t *testing.T) {
	inChange := func(from, to string) func(*feed) {
		return func(f *feed) { f.create("<a>"); f.spoil(from, to) }
	}
	expect(t, judge.ErrMalformed, judge.Options{}, []damage{
		{"not JSON", inChange("{", "")},
		{"specversion", inChange(`"1.0"`, `"0.3"`)},
		{"source", inChange("/iggy", "/other")},
		{"type", inChange("streams.stream_created", "streams.stream_updated")},
		{"id", inChange(`-0-`, `-1-`)},
		{"subject", inChange(`"subject":"streams/`, `"subject":"streams/1`)},
		{"time", inChange(`"time":"2`, `"time":"1`)},
		{"logid", inChange(`"logid":"`, `"logid":"0`)},
		{"data encoded again", inChange("<a>", `\u003ca\u003e`)},
		{"seq with a leading zero", inChange(`"seq":"`, `"seq":"0`)},
		{"prevepoch after seq 1", inChange(`"seq"`, `"prevepoch":"e0","prevseq":"1","seq"`)},
		{"marker with a subject", func(f *feed) { f.rebuild("periodic"); f.spoil(`"seq"`, `"subject":"streams/0","seq"`) }},
		{"lost is null", func(f *feed) { f.start("periodic"); f.spoil(`"lost":[]`, `"lost":null`) }},
		{"unknown reason", func(f *feed) { f.rebuild("boredom") }},
		{"voluntary rebuild with a loss", func(f *feed) { f.rebuild("periodic", "users") }},
		{"item of another group", func(f *feed) { f.interrupt("periodic"); f.spoil("item.streams", "item.users") }},
		{"id used again", func(f *feed) { f.heartbeat(); f.spoil(fmt.Sprintf(`"n%d"`, len(f.events)-1), `"n0"`) }},
		{"group not selected", func(f *feed) {
			f.groups = []string{"users"}
			f.rebuild("groups_changed")
			f.groups = nil
			f.create("a")
		}},
	})
}

func TestDisorderIsFound(t *testing.T) {
	expect(t, judge.ErrOrder, judge.Options{}, []damage{
		{"gap in seq", func(f *feed) { f.seq++; f.create("a") }},
		{"wrong prevseq", func(f *feed) { f.seq--; f.rebuild("periodic") }},
		{"no prevepoch", func(f *feed) { f.seq = 0; f.rebuild("periodic") }},
		{"head of the feed cut off", func(f *feed) { f.events = nil; f.rebuild("periodic") }},
		{"epoch used again", func(f *feed) { f.rebuild("periodic"); f.epochs = 0; f.rebuild("periodic") }},
		{"item outside a snapshot", func(f *feed) { f.stage(f.items()[:1]) }},
		{"change from before the snapshot", func(f *feed) { f.publish(f.records()[0]) }},
		{"snapshot older than a change", func(f *feed) {
			items, op := f.items(), f.op
			f.create("a")
			f.start("periodic")
			f.spoil(fmt.Sprint(f.op), fmt.Sprint(op))
			f.op = op
			f.finish(items)
		}},
	})
}

func TestRepeatsAreFound(t *testing.T) {
	again := func(f *feed) { f.publish(f.records()[len(f.records())-1]) }
	expect(t, judge.ErrRepeated, judge.Options{}, []damage{
		{"same epoch and seq", func(f *feed) { f.seq--; again(f) }},
		{"same change under the next seq", again},
		{"same change in the next epoch", func(f *feed) { f.newEpoch(); again(f) }},
	})
	expect(t, judge.ErrRepeated, judge.Options{AtLeastOnce: true}, []damage{
		{"one seq for two changes", func(f *feed) { f.seq--; f.create("a") }},
		{"two seqs for one change", again},
	})
}

func TestAtLeastOnceAllowsWhatACrashCauses(t *testing.T) {
	crashAfter := func(f *feed, unsaved func()) {
		seq, op := f.seq, f.op
		unsaved()
		f.seq, f.op = seq, op
	}
	crashes := []damage{
		{"epoch repeated from an earlier seq", func(f *feed) { crashAfter(f, func() { f.follow(10) }); f.follow(10) }},
		{"lower prevseq", func(f *feed) { crashAfter(f, func() { f.follow(10) }); f.rebuild("periodic") }},
		{"rescue repeats changes", func(f *feed) {
			crashAfter(f, func() { f.create("a") })
			f.newEpoch()
			f.rescue()
			f.rebuild("expired", activityGroups...)
		}},
		{"restore gives a seq to another change", func(f *feed) {
			crashAfter(f, func() { f.create("a") })
			f.sim.Restore(f.op)
			f.create("b")
		}},
	}
	expect(t, nil, judge.Options{AtLeastOnce: true}, crashes)
	expect(t, judge.ErrRepeated, judge.Options{}, []damage{crashes[0], crashes[3]})
	expect(t, judge.ErrOrder, judge.Options{}, crashes[1:3])
}

func TestSilentLossIsFound(t *testing.T) {
	skip := func(f *feed) { f.sim.CreateStream("skipped"); f.op = f.sim.HeadOp() }
	expect(t, judge.ErrIncomplete, judge.Options{}, []damage{
		{"inside an epoch", func(f *feed) { skip(f); f.create("a"); f.rebuild("expired", allGroups...) }},
		{"at the end", skip},
		{"before a voluntary rebuild", func(f *feed) { skip(f); f.rebuild("requested") }},
		{"of a group that lost omits", func(f *feed) { skip(f); f.rebuild("expired", activityGroups...) }},
		{"before a rescue", func(f *feed) { skip(f); f.newEpoch(); f.rescue(); f.rebuild("expired", activityGroups...) }},
		{"of a future group", func(f *feed) { f.sim.Append("quotas", "quota_set", ""); f.rebuild("periodic") }},
		{"rescue in the running epoch", func(f *feed) { f.rescue(); f.rebuild("expired", activityGroups...) }},
		{"rescue with no marker", func(f *feed) { f.newEpoch(); f.rescue() }},
		{"snapshot never finished", func(f *feed) { f.interrupt("periodic") }},
		{"after an interrupted snapshot", func(f *feed) { f.interrupt("periodic"); skip(f); f.rebuild("periodic") }},
		{"change in an open snapshot", func(f *feed) { f.interrupt("periodic"); f.create("a"); f.rebuild("periodic") }},
		{"lost not repeated", func(f *feed) { f.interrupt("expired", allGroups...); f.rebuild("expired", activityGroups...) }},
		{"reason made milder", func(f *feed) { f.interrupt("requested"); f.rebuild("periodic") }},
		{"reset that loses nothing", func(f *feed) { f.rebuild("reset") }},
		{"wipe passed off as routine", func(f *feed) { f.sim.Wipe(); f.rebuild("periodic") }},
		{"restore not noticed", func(f *feed) { f.create("a"); f.op--; f.sim.Restore(f.op); f.create("b") }},
		{"added group not in lost", func(f *feed) {
			f.groups = resourceGroups
			f.rebuild("groups_changed")
			f.groups = nil
			f.rebuild("groups_changed")
		}},
		{"fewer groups than asked for", func(f *feed) { f.groups = resourceGroups; f.rebuild("groups_changed") }},
		{"no events", func(f *feed) { f.events = nil }},
	})
}

func TestInexactSnapshotsAreFound(t *testing.T) {
	with := func(edit func(items []item) []item) func(*feed) {
		return func(f *feed) { f.start("periodic"); f.finish(edit(f.items())) }
	}
	expect(t, judge.ErrInexact, judge.Options{}, []damage{
		{"item missing", with(func(items []item) []item { return items[:len(items)-1] })},
		{"item twice", with(func(items []item) []item { return append(items, items[0]) })},
		{"item invented", with(func(items []item) []item { return append(items, item{"users", "users/99", "{}"}) })},
		{"children first", with(func(items []item) []item { slices.Reverse(items); return items })},
		{"wrong count", func(f *feed) { f.rebuild("periodic"); f.spoil(`"items":`, `"items":1`) }},
		{"state of a later op", func(f *feed) { f.start("periodic"); f.sim.CreateStream("a"); f.finish(f.items()) }},
	})
}

func TestDishonestHeartbeatsAreFound(t *testing.T) {
	expect(t, judge.ErrHeartbeat, judge.Options{}, []damage{
		{"ahead of the feed", func(f *feed) { f.sim.CreateStream("a"); f.heartbeat(); f.follow(0) }},
		{"ahead of the server", func(f *feed) { f.heartbeat(); f.spoil(`"op":`, `"op":1`) }},
		{"wrong last_seq", func(f *feed) { f.heartbeat(); f.spoil(`"last_seq":`, `"last_seq":1`) }},
		{"inside a snapshot", func(f *feed) { f.start("periodic"); f.heartbeat(); f.finish(f.items()) }},
		{"while a marker is owed", func(f *feed) { f.newEpoch(); f.rescue(); f.heartbeat(); f.rebuild("expired", activityGroups...) }},
	})
}

func TestAnUnfinishedFeedMayStopAnywhere(t *testing.T) {
	f := newFeed(t, 1)
	eventful(f, func() {})
	for n := 0; n < len(f.events); n += 97 {
		if _, err := judge.Feed(f.events[:n], f.sim, judge.Options{Unfinished: true}); err != nil {
			t.Fatalf("the first %d events: %v", n, err)
		}
	}
}

func TestAFeedMayStartWithChanges(t *testing.T) {
	f := newFeed(t, 1)
	began := f.sim.HeadOp()
	f.op = began
	f.newEpoch()
	f.create("a")
	f.follow(50)
	records := f.records()
	first := slices.IndexFunc(records, func(r iggytest.Record) bool { return r.Op > began })

	rescued := newFeed(t, 1)
	rescued.newEpoch()
	rescued.rescue()
	rescued.newEpoch()
	rescued.follow(50)

	for i, c := range []struct {
		f     *feed
		start judge.Start
		want  error
	}{
		{f, judge.AfterOp(began), nil},
		{f, judge.AfterRecord(records[first-1]), nil},
		{f, judge.Earliest(), nil},
		{f, judge.Start{}, judge.ErrIncomplete},
		{f, judge.AfterRecord(records[first-2]), judge.ErrIncomplete},
		{f, judge.AfterRecord(records[first]), judge.ErrOrder},
		{rescued, judge.Earliest(), nil},
		{rescued, judge.AfterOp(0), judge.ErrIncomplete},
	} {
		if _, err := judge.Feed(c.f.events, c.f.sim, judge.Options{Start: c.start}); !errors.Is(err, c.want) {
			t.Errorf("case %d: got %v, want %v", i, err, c.want)
		}
		if !judge.CaughtUp(c.f.events, c.f.sim, nil) {
			t.Errorf("case %d: not caught up", i)
		}
	}
}

func TestCaughtUpWaitsForWhatIsDue(t *testing.T) {
	for _, d := range []damage{
		{"a change", func(f *feed) { f.heartbeat(); f.sim.CreateStream("a") }},
		{"an end marker", func(f *feed) { f.interrupt("periodic") }},
		{"the marker after a rescue", func(f *feed) { f.newEpoch(); f.rescue() }},
		{"other groups", func(f *feed) { f.groups = resourceGroups; f.rebuild("groups_changed") }},
		{"a new log", func(f *feed) { f.sim.Wipe() }},
		{"a restore up to the same op", func(f *feed) {
			f.create("a")
			f.rebuild("periodic")
			f.sim.Restore(f.op - 1)
			f.sim.CreateStream("b")
		}},
	} {
		f := newFeed(t, 7)
		f.rebuild("initial")
		d.spoil(f)
		if judge.CaughtUp(f.events, f.sim, nil) {
			t.Errorf("did not wait for %s", d.name)
		}
	}
}

func TestStateComparesValuesExactly(t *testing.T) {
	f := newFeed(t, 1, "users", "sessions")
	f.sim.Wipe()
	f.sim.CreateStream("not selected")
	f.sim.ChurnActivity(1)
	exact := map[string][]byte{}
	for _, it := range f.items() {
		exact[it.subject] = []byte(strings.ReplaceAll(it.data, `,"`, `, "`))
	}
	if err := judge.State(exact, f.sim, []string{"sessions"}); err != nil {
		t.Fatal(err)
	}

	session := f.items()[1]
	for name, spoil := range map[string]func(got map[string][]byte){
		"missing":      func(got map[string][]byte) { delete(got, session.subject) },
		"left over":    func(got map[string][]byte) { got["users/9"] = got["users/0"] },
		"not selected": func(got map[string][]byte) { got["streams/0"] = f.sim.State()["streams/0"] },
		"rounded to a float": func(got map[string][]byte) {
			got[session.subject] = []byte(strings.Replace(session.data, "9007199254740995", "9007199254740996", 1))
		},
	} {
		got := maps.Clone(exact)
		spoil(got)
		if err := judge.State(got, f.sim, []string{"sessions"}); !errors.Is(err, judge.ErrInexact) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func BenchmarkFeed(b *testing.B) {
	f := newFeed(b, 1)
	f.rebuild("initial")
	for range 300 {
		f.follow(900)
		f.rebuild("periodic")
	}
	for b.Loop() {
		if _, err := judge.Feed(f.events, f.sim, judge.Options{}); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(len(f.events)), "events")
}
