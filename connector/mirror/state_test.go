package mirror_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
	"iggybridge/connector/mirror"
)

func simulate(t *testing.T, seed uint64) *iggytest.Server {
	sim, err := iggytest.Start(iggytest.Options{Seed: seed})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(sim.Close)
	return sim
}

// keys is a key-value store that objects to an entity without its parent.
type keys map[string][]byte

func (k keys) write(t *testing.T, c mirror.Change) {
	t.Helper()
	if k[c.Subject] = c.After; c.After == nil {
		delete(k, c.Subject)
	}
	for subject := range k {
		for i := range subject {
			if parent := subject[:i]; subject[i] == '/' && k[parent] == nil && iggy.GroupOf(parent) != 0 {
				t.Fatalf("after the write to %s, %s has no parent", c.Subject, subject)
			}
		}
	}
}

func TestTheFoldAndItsChangesEqualTheServer(t *testing.T) {
	for seed, groups := range []iggy.Groups{iggy.Known, iggy.Resource, iggy.Topics, iggy.ConsumerGroupMembers, iggy.Sessions} {
		sim, groups := simulate(t, uint64(seed)), groups.WithParents()
		state, applied, diffed, folded := mirror.New(groups), keys{}, keys{}, 0
		for range 10 {
			sim.Churn(150)
			before, records := state.Clone(), sim.Histories()[0].Records[folded:]
			folded += len(records)
			for _, raw := range records {
				r, _ := iggy.ParseRecord(raw.Raw)
				changes, err := state.Apply(r)
				if err != nil {
					t.Fatal(err)
				}
				for _, c := range changes {
					applied.write(t, c)
				}
			}
			for c := range mirror.Diff(before, state) {
				diffed.write(t, c)
			}
			if err := errors.Join(judge.State(applied, sim, groups.Names()), judge.State(diffed, sim, groups.Names())); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
	}
}

func record(group, kind, fields string) iggy.Record {
	r, _ := iggy.ParseRecord(fmt.Appendf(nil, `{"op":1,"ordinal":0,"checksum":"%032d","timestamp":1,"group":%q,"kind":%q,%s}`, 0, group, kind, fields))
	return r
}

func TestARecordThatCannotBeFoldedChangesNothing(t *testing.T) {
	state := mirror.New(iggy.Known)
	for _, r := range []iggy.Record{
		record("streams", "stream_archived", `"stream_id":1`),
		record("200", "1", `"body":"AA=="`),
		record("partitions", "partitions_changed", `"stream_id":1,"topic_id":1,"removed_partition_ids":"all"`),
	} {
		if _, err := state.Apply(r); !errors.Is(err, mirror.ErrNotUnderstood) || state.Len() > 0 {
			t.Errorf("%s gave %v, and %d entities", r.Raw, err, state.Len())
		}
	}
}

func TestUnknownFieldsGoToTheRecordsOwnGroup(t *testing.T) {
	changes, err := mirror.New(iggy.Known).Apply(record("topics", "topic_created", `"stream_id":1,"topic_id":2,"partitions_count":3,"quota":18446744073709551615`))
	if err != nil || len(changes) != 2 ||
		string(changes[0].After) != `{"group":"topics","stream_id":1,"topic_id":2,"quota":18446744073709551615}` ||
		string(changes[1].After) != `{"group":"partitions","stream_id":1,"topic_id":2,"partitions_count":3}` {
		t.Errorf("got %q, %v", changes, err)
	}
}

func TestDiffComparesJSONValuesToTheLastDigit(t *testing.T) {
	holding := func(raw string) *mirror.State {
		s := mirror.New(iggy.Known)
		s.Set(iggy.Users, "users/1", []byte(raw))
		return s
	}
	from := holding(`{"a":"é","b":9007199254740992}`)
	for raw, want := range map[string]int{`{"b":9007199254740992, "a":"\u00e9"}`: 0, `{"a":"é","b":9007199254740993}`: 1} {
		if got := len(slices.Collect(mirror.Diff(from, holding(raw)))); got != want {
			t.Errorf("%s gave %d changes, want %d", raw, got, want)
		}
	}
}

func BenchmarkDeleteStream(b *testing.B) {
	for _, size := range []struct{ items, children int }{{10_000, 100}, {1_000_000, 100}, {1_000_000, 1000}} {
		b.Run(fmt.Sprintf("items=%d/children=%d", size.items, size.children), func(b *testing.B) {
			state := mirror.New(iggy.Known)
			for i := range size.items {
				state.Set(iggy.Topics, fmt.Sprintf("streams/%d/topics/%d", i/size.children, i%size.children), []byte("{}"))
			}
			deleted := record("streams", "stream_deleted", `"stream_id":1`)
			for b.Loop() {
				changes, _ := state.Apply(deleted)
				b.StopTimer()
				if len(changes) != size.children {
					b.Fatalf("got %d changes", len(changes))
				}
				for _, c := range changes {
					state.Set(c.Group, c.Subject, c.Before)
				}
				b.StartTimer()
			}
		})
	}
}

func ExampleState_Apply() {
	state := mirror.New(iggy.Known)
	for _, r := range []iggy.Record{
		record("streams", "stream_created", `"stream_id":3`),
		record("topics", "topic_created", `"stream_id":3,"topic_id":0,"partitions_count":2`),
		record("streams", "stream_deleted", `"stream_id":3`),
	} {
		changes, _ := state.Apply(r)
		for _, c := range changes {
			fmt.Println(c.Subject, "exists:", c.After != nil)
		}
	}
	// Output:
	// streams/3 exists: true
	// streams/3/topics/0 exists: true
	// streams/3/topics/0/partitions exists: true
	// streams/3/topics/0/partitions exists: false
	// streams/3/topics/0 exists: false
	// streams/3 exists: false
}
