package consumer_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"iggybridge/connector/consumer"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
	"iggybridge/internal/test/feedtest"
)

// A shadow knows only what the callbacks told it, and fails at any that makes no sense.
type shadow map[string]consumer.Item

func watchAll(t *testing.T, m *consumer.Mirror) shadow {
	s := shadow{}
	expect := func(ok bool, problem string, item consumer.Item) {
		if !ok {
			t.Fatalf("%s: %+v", problem, item)
		}
	}
	consumer.Watch(m, consumer.Callbacks[consumer.Item]{
		Added: func(item consumer.Item) {
			parent := path.Dir(path.Dir(item.Subject()))
			expect(s[item.Subject()] == nil, "added twice", item)
			expect(parent == "." || strings.HasSuffix(parent, "/topics") || s[parent] != nil, "added before its parent", item)
			s[item.Subject()] = item
		},
		Updated: func(before, after consumer.Item) {
			expect(reflect.DeepEqual(s[after.Subject()], before), "updated from a value that it did not have", before)
			expect(!reflect.DeepEqual(before, after), "updated to the same", after)
			was, is := valueOf(before), valueOf(after)
			for _, field := range []string{"stream_created_op", "topic_created_op", "created_at", "user_created_at", "client_id"} {
				expect(was[field] == is[field], "a reused id passed for an update", after)
			}
			s[after.Subject()] = after
		},
		Deleted: func(item consumer.Item) {
			expect(reflect.DeepEqual(s[item.Subject()], item), "deleted with a value that it did not have", item)
			delete(s, item.Subject())
			for subject := range s {
				expect(!strings.HasPrefix(subject, item.Subject()+"/"), "deleted before its child", item)
			}
		},
	})
	return s
}

// exact reports whether v is the state at its op in one of the simulator's histories.
func exact(v consumer.View, sim *iggytest.Server) bool {
	return slices.ContainsFunc(sim.Histories(), func(h iggytest.History) bool {
		if h.LogID != v.LogID() || h.HeadOp < v.Op() {
			return false
		}
		want := h.StateAt(v.Op())
		for item := range v.Raw() {
			raw := want[item.Subject]
			if raw == nil || string(raw) != string(item.Raw) && !reflect.DeepEqual(valueOf(raw), valueOf(json.RawMessage(item.Raw))) {
				return false
			}
			delete(want, item.Subject)
		}
		return len(want) == 0
	})
}

// mangle drops some events and delivers runs of others again.
func mangle(events [][]byte, random *rand.Rand) (mangled [][]byte) {
	for i, e := range events {
		if random.IntN(250) > 0 {
			mangled = append(mangled, e)
		}
		if random.IntN(100) == 0 {
			mangled = append(mangled, events[max(0, i-random.IntN(120)):i+1]...)
		}
	}
	return mangled
}

func TestAMirrorThatSaysItIsCurrentIsExact(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			bridge := feedtest.Eventful(t, seed)
			if s, err := judge.Feed(bridge.Events(), bridge.Iggy, judge.Options{AtLeastOnce: true}); err != nil ||
				min(s.Repeats, s.Interrupted, s.Rebuilds["expired"], s.Rebuilds["reset"]) == 0 {
				t.Fatalf("the feed is not a fair test: %+v, %v", s, err)
			}
			m, gaps := replay(t, bridge, bridge.Events())
			if v := m.View(); gaps > 0 || !v.Current() || !exact(v, bridge.Iggy) || v.LogID() != bridge.Iggy.LogID() {
				t.Fatalf("the whole feed gave %d gaps, and ended at op %d with %v", gaps, v.Op(), v.Err())
			}
			checkLookups(t, m.View())

			for round := range uint64(3) {
				_, n := replay(t, bridge, mangle(bridge.Events(), rand.New(rand.NewPCG(seed, round))))
				gaps += n
			}
			if gaps == 0 {
				t.Error("no dropped event was noticed")
			}
		})
	}
}

func replay(t *testing.T, bridge *feedtest.Bridge, events [][]byte) (m *consumer.Mirror, gaps int) {
	m = new(consumer.Mirror)
	told, checks := watchAll(t, m), 0
	for i, message := range events {
		before := m.View()
		if err := m.Apply(message); errors.Is(err, consumer.ErrGap) {
			gaps++
		} else if err != nil {
			t.Fatal(err)
		}
		// An op is whole at an end marker, and once the next one has begun.
		whole, kind := m.View(), must(event.Decode(message)).Type
		switch {
		case !whole.Current() || whole.Op() == before.Op() && before.Current():
			continue
		case event.KindOf(kind) == event.KindCompleted:
			for item := range whole.All() {
				if !reflect.DeepEqual(item, told[item.Subject()]) {
					t.Fatalf("event %d: the mirror has %+v, and its callbacks said %+v", i, item, told[item.Subject()])
				}
			}
			if n := len(slices.Collect(whole.Raw())); n != len(told) {
				t.Fatalf("event %d: the mirror has %d entities, and its callbacks said %d", i, n, len(told))
			}
		case i%8 == 0:
			whole = before
		default:
			continue
		}
		if checks++; !exact(whole, bridge.Iggy) {
			t.Fatalf("event %d: the mirror is current at op %d, but is not the server's state", i, whole.Op())
		}
	}
	if checks == 0 {
		t.Fatal("the mirror was never current")
	}
	return m, gaps
}

func checkLookups(t *testing.T, v consumer.View) {
	var walked []string
	same := func(want consumer.Item) func(consumer.Item, bool) {
		walked = append(walked, want.Subject())
		return func(got consumer.Item, found bool) {
			if !found || !reflect.DeepEqual(got, want) {
				t.Errorf("looked up %+v and got %+v", want, got)
			}
		}
	}
	namesake := func(want consumer.Item) func(consumer.Item, bool) { // the simulator lets siblings share a name
		return func(got consumer.Item, found bool) {
			a, b := valueOf(want), valueOf(got)
			if !found || path.Dir(got.Subject()) != path.Dir(want.Subject()) || a["name"] != b["name"] || a["username"] != b["username"] {
				t.Errorf("looked up the name of %+v and got %+v", want, got)
			}
		}
	}
	for s := range v.Streams() {
		same(s)(v.Stream(s.StreamID))
		namesake(s)(v.StreamNamed(s.Name))
		for topic := range v.Topics(s.StreamID) {
			same(topic)(v.Topic(s.StreamID, topic.TopicID))
			namesake(topic)(v.TopicNamed(s.StreamID, topic.Name))
			if p, found := v.Partitions(s.StreamID, topic.TopicID); found && p.TopicRef == topic.TopicRef {
				walked = append(walked, p.Subject())
			}
			for g := range v.ConsumerGroups(s.StreamID, topic.TopicID) {
				same(g)(v.ConsumerGroup(s.StreamID, topic.TopicID, g.GroupID))
				namesake(g)(v.ConsumerGroupNamed(s.StreamID, topic.TopicID, g.Name))
				for member := range v.Members(s.StreamID, topic.TopicID, g.GroupID) {
					same(member)(v.Member(s.StreamID, topic.TopicID, g.GroupID, member.MemberID))
				}
			}
		}
	}
	for u := range v.Users() {
		same(u)(v.User(u.UserID))
		namesake(u)(v.UserNamed(u.Username))
		for token := range v.Tokens(u.UserID) {
			same(token)(v.Token(u.UserID, token.Name))
		}
	}
	for s := range v.Sessions() {
		same(s)(v.Session(s.ClientID))
	}
	for item := range v.All() {
		if !slices.Contains(walked, item.Subject()) {
			t.Errorf("no list holds %s", item.Subject())
		}
	}
}

func TestReadersSeeWholeStatesWhileItIsFed(t *testing.T) {
	t.Parallel()
	var m consumer.Mirror
	var readers sync.WaitGroup
	events, views := feedtest.Eventful(t, 7).Events(), make(chan struct{}, 2)
	for range cap(views) {
		readers.Go(func() {
			for range views {
				checkLookups(t, m.View())
			}
		})
	}
	for i, message := range events {
		if i%40 == 0 {
			views <- struct{}{}
		}
		if err := m.Apply(message); err != nil {
			t.Error(err)
		}
	}
	close(views)
	readers.Wait()
}
