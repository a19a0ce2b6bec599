package entity_test

import (
	"flag"
	"fmt"
	"strings"
	"sync"
	"testing"

	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/internal/test/truth"
)

const usualTruthSeeds = 16

var truthSeeds = flag.Uint64("truth-seeds", usualTruthSeeds, "how many random histories to judge against the simulator")

// feedGroups are the feeds' subsets, with their parents. The seeds take turns.
var feedGroups = [][]string{
	truth.AllGroups(),
	{"streams", "topics", "users"},
	truth.AllGroups(),
	{"streams", "topics", "partitions", "consumer_groups", "users", "personal_access_tokens"},
	truth.AllGroups(),
	{"streams", "topics", "partitions", "consumer_groups", "consumer_group_members"},
	{"streams", "topics", "users", "personal_access_tokens", "sessions"},
}

var truthScopes = []truth.Scope{
	{},
	{Streams: []string{"sales-*"}},
	{Streams: []string{"*a*"}, Groups: []string{"topics", "consumer_groups"}},
	{Groups: []string{"topics", "consumer_group_members", "personal_access_tokens", "sessions"}},
}

func TestNoEventSaysMoreThanIsKnown(t *testing.T) {
	fairness := &trial{met: map[string]int{}}
	t.Cleanup(func() { fairness.wantFair(t) })
	seeds := *truthSeeds
	if testing.Short() {
		seeds = 2
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed_", seed), func(t *testing.T) {
			t.Parallel()
			p := newPlay(t, seed, feedGroups[seed%uint64(len(feedGroups))])
			p.run()

			var report truth.Report
			report.JudgeFeed(&p.tape)
			for _, scope := range truthScopes {
				report.JudgeFold(&p.tape, scope, foldAsJSON(t, scope))
			}
			for _, fault := range report.Faults {
				t.Error(fault)
			}
			if t.Failed() {
				t.Logf("the feed carries %v, and went through:\n%s", p.tape.Groups, strings.Join(p.diary, "\n"))
			}
			fairness.add(p.happened, report.Met)
		})
	}
}

// A trial counts what the plays have met.
type trial struct {
	mu    sync.Mutex
	plays int
	met   map[string]int
}

func (tr *trial) add(happened []string, met map[truth.Situation]int) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.plays++
	for _, name := range happened {
		tr.met[name]++
	}
	for situation, count := range met {
		tr.met[string(situation)] += count
	}
}

// wantFair keeps the test from passing because its histories have become harmless.
func (tr *trial) wantFair(t *testing.T) {
	if tr.plays < usualTruthSeeds {
		return // single seeds were picked
	}
	const enough = 3
	situations := []string{fromSnapshotThenRestore, fromOpOne, fromOpOneWithoutActivity}
	for _, m := range mishaps {
		situations = append(situations, m.name)
	}
	for _, situation := range truth.Situations() {
		situations = append(situations, string(situation))
	}
	for _, situation := range situations {
		t.Logf("%5d times: %s", tr.met[situation], situation)
		if tr.met[situation] < enough {
			t.Errorf("too rare to be judged: %s", situation)
		}
	}
}

func groupsOf(t *testing.T, names []string) iggy.Groups {
	groups, err := iggy.ParseGroups(strings.Join(names, ","))
	if err != nil {
		t.Fatal(err)
	}
	return groups
}

func foldAsJSON(t *testing.T, scope truth.Scope) truth.Fold {
	f := entity.NewFold(entity.Scope{Streams: scope.Streams, Groups: groupsOf(t, scope.Groups)})
	return func(body []byte) (told [][]byte) {
		e, err := event.Decode(body)
		if err != nil {
			t.Fatal(err)
		}
		err = f.Apply(e, func(next *entity.Event) error {
			envelope := next.Envelope(nil)
			told = append(told, envelope.Encode())
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		return told
	}
}
