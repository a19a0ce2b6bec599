package consumer_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector/consumer"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/feedtest"
)

// A script numbers events as the bridge does, and notes what a mirror makes of them.
type script struct {
	t      *testing.T
	mirror consumer.Mirror
	feed   progress.Feed
	logID  string
	groups iggy.Groups
	op     uint64
	calls  []string
}

func newScript(t *testing.T, items ...string) *script {
	t.Parallel()
	s := &script{t: t, logID: "log", groups: iggy.Known}
	note := func(verb string, item consumer.Item) { s.calls = append(s.calls, verb+" "+item.Subject()) }
	consumer.Watch(&s.mirror, consumer.Callbacks[consumer.Item]{
		Added:   func(item consumer.Item) { note("add", item) },
		Updated: func(_, item consumer.Item) { note("update", item) },
		Deleted: func(item consumer.Item) { note("delete", item) },
	})
	s.send(s.rebuild(nil, items...)...)
	s.calls = nil
	return s
}

func stream(id, createdOp int, name string) string {
	return fmt.Sprintf(`{"group":"streams","stream_id":%d,"stream_created_op":%d,"name":%q}`, id, createdOp, name)
}

func (s *script) number(e event.Event) []byte {
	e.LogID = s.logID
	s.feed.Number(&e)
	return e.Encode()
}

func (s *script) rebuild(lost []string, items ...string) [][]byte {
	s.feed.Closed = true
	events := [][]byte{s.number(event.Started{Reason: event.Requested, LogID: s.logID, Op: s.op, Groups: s.groups.Names(), Lost: lost}.Event())}
	for _, item := range items {
		events = append(events, s.number(event.Item(must(iggy.ParseItem([]byte(item))))))
	}
	return append(events, s.number(event.Completed{LogID: s.logID, Op: s.op, Items: len(items)}.Event()))
}

func (s *script) change(kind, item string) []byte {
	s.op++
	raw := fmt.Sprintf(`{"op":%d,"ordinal":0,"checksum":"%032x","timestamp":1,"kind":%q,%s`, s.op, len(item), kind, item[1:])
	return s.number(event.Change(must(iggy.ParseRecord([]byte(raw)))))
}

func (s *script) heartbeat() []byte {
	s.feed.Open()
	return s.number(event.Heartbeat{LogID: s.logID, Op: s.op, LastSeq: s.feed.Seq}.Event())
}

func (s *script) send(events ...[]byte) {
	for _, e := range events {
		if err := s.mirror.Apply(e); err != nil && !errors.Is(s.mirror.View().Err(), err) {
			s.t.Errorf("Apply said %q, and the view does not", err)
		}
	}
}

// expect checks why the mirror is not current, and its callbacks since the last check.
func (s *script) expect(reason error, calls ...string) {
	s.t.Helper()
	if err := s.mirror.View().Err(); !errors.Is(err, reason) || s.mirror.Current() != (reason == nil) || !slices.Equal(s.calls, calls) {
		s.t.Fatalf("got %v and %q, want %v and %q", err, s.calls, reason, calls)
	}
	s.calls = nil
}

func TestTheZeroMirrorIsEmptyAndNotCurrent(t *testing.T) {
	t.Parallel()
	v := new(consumer.Mirror).View()
	if _, found := v.StreamNamed("a"); found || !errors.Is(v.Err(), consumer.ErrNoSnapshot) || len(slices.Collect(v.All())) > 0 {
		t.Errorf("got %+v", v)
	}
}

func TestRepeatsAreDroppedAcrossEpochs(t *testing.T) {
	s := newScript(t)
	old := [][]byte{s.change("stream_created", stream(1, 1, "a")), s.heartbeat(), s.change("stream_deleted", stream(1, 1, "a"))}
	old = append(old, s.rebuild(nil)...)
	s.send(old...)
	s.send(s.change("stream_created", stream(1, 3, "b")))
	s.expect(nil, "add streams/1", "delete streams/1", "add streams/1")
	s.send(old...)
	s.send(s.change("stream_updated", stream(1, 3, "c")))
	s.expect(nil, "update streams/1")
}

func TestAMirrorStopsAndRecoversAtTheNextRebuild(t *testing.T) {
	t.Parallel()
	created := stream(2, 1, "b")
	for name, c := range map[string]struct {
		reason error
		events func(s *script) [][]byte
	}{
		"a missing change": {consumer.ErrGap, func(s *script) [][]byte {
			s.change("stream_created", created)
			return nil
		}},
		"a missing change before a heartbeat": {consumer.ErrGap, func(s *script) [][]byte {
			s.change("stream_created", created)
			s.send(s.heartbeat())
			s.expect(consumer.ErrGap)
			return nil
		}},
		"a missing item":         {consumer.ErrGap, func(s *script) [][]byte { return slices.Delete(s.rebuild(nil, created), 1, 2) }},
		"a missing start marker": {consumer.ErrGap, func(s *script) [][]byte { return s.rebuild(nil, created)[1:] }},
		"a missing end marker":   {consumer.ErrGap, func(s *script) [][]byte { return s.rebuild(nil, created)[:2] }},
		"a wrong count of items": {consumer.ErrGap, func(s *script) [][]byte {
			events := s.rebuild(nil, created)
			return append(events[:2], []byte(strings.Replace(string(events[2]), `"items":1`, `"items":2`, 1)))
		}},
		"one seq for two changes": {consumer.ErrGap, func(s *script) [][]byte {
			s.send(s.change("user_password_changed", `{"group":"users","user_id":1}`))
			s.feed.Seq--
			return nil
		}},
		"another log without a marker": {consumer.ErrGap, func(s *script) [][]byte {
			s.logID = "other"
			s.send(s.heartbeat())
			s.logID = "log"
			return nil
		}},
		"an epoch that opens with a change": {consumer.ErrNoSnapshot, func(s *script) [][]byte {
			s.feed.Closed = true
			return nil
		}},
		"an epoch that opens with a heartbeat": {consumer.ErrNoSnapshot, func(s *script) [][]byte {
			s.feed.Closed = true
			return [][]byte{s.heartbeat()}
		}},
		"an interrupted snapshot": {consumer.ErrNoSnapshot, func(s *script) [][]byte {
			events := s.rebuild(nil, created)
			s.feed.Seq, s.feed.Closed = 2, true
			return events[:2]
		}},
		"an unknown kind": {consumer.ErrNotUnderstood, func(s *script) [][]byte { return [][]byte{s.change("stream_frozen", created)} }},
		"a field of another type": {consumer.ErrNotUnderstood, func(s *script) [][]byte {
			return [][]byte{s.change("stream_created", `{"group":"streams","stream_id":2,"name":2}`)}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, stream(1, 1, "a"))
			s.send(c.events(s)...)
			s.send(s.change("stream_deleted", stream(1, 1, "a")), s.heartbeat())
			s.expect(c.reason)
			if _, found := s.mirror.View().StreamNamed("a"); !found {
				t.Error("the last good state is gone")
			}
			s.send(s.rebuild(nil, stream(3, 1, "c"))...)
			s.expect(nil, "delete streams/1", "add streams/3")
		})
	}
}

func TestARebuildIsSwappedInWhole(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		lost      []string
		dropLast  bool
		meanwhile error
	}{
		"with no loss":         {},
		"after a stated loss":  {lost: []string{"sessions"}, meanwhile: consumer.ErrNoSnapshot},
		"after a missing tail": {dropLast: true, meanwhile: consumer.ErrNoSnapshot},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, stream(1, 1, "a"), stream(2, 2, "b"))
			if c.dropLast {
				s.change("stream_updated", stream(1, 1, "c"))
			}
			events := s.rebuild(c.lost, stream(1, 1, "b"), stream(2, 2, "a"))
			s.send(events[:3]...)
			s.expect(c.meanwhile)
			before := s.mirror.View()
			s.send(events[3])
			s.expect(nil, "update streams/1", "update streams/2")
			was, _ := before.StreamNamed("a")
			is, _ := s.mirror.View().StreamNamed("a")
			if was.StreamID != 1 || is.StreamID != 2 {
				t.Errorf("the name went from stream %d to %d, want from 1 to 2", was.StreamID, is.StreamID)
			}
		})
	}
}

func TestAReusedIDTakesItsChildrenAlong(t *testing.T) {
	const ids = `"stream_id":1,"topic_id":2,"group_id":3`
	member := `{"group":"consumer_group_members",` + ids + `,"member_id":4}`
	s := newScript(t, `{"group":"consumer_groups",`+ids+`,"name":"a"}`, member)
	s.send(s.rebuild(nil, `{"group":"consumer_groups",`+ids+`,"name":"b"}`, member)...)
	const group = "streams/1/topics/2/consumer_groups/3"
	s.expect(nil, "delete "+group+"/members/4", "delete "+group, "add "+group, "add "+group+"/members/4")
}

func TestNothingSurvivesAChangeOfLogID(t *testing.T) {
	s := newScript(t, stream(1, 1, "a"))
	s.send(s.rebuild(nil, stream(1, 1, "a"))...)
	s.expect(nil)
	s.logID = "other"
	s.send(s.rebuild(nil, stream(1, 1, "a"))...)
	s.expect(nil, "delete streams/1", "add streams/1")
}

func TestAGroupThatLeavesTheFeedIsNotDeleted(t *testing.T) {
	s := newScript(t, stream(1, 1, "a"))
	s.groups = iggy.Users
	s.send(s.rebuild(nil)...)
	s.expect(nil)
	if _, found := s.mirror.View().Stream(1); found {
		t.Error("the mirror keeps a stream that it no longer follows")
	}
}

func TestWhatANewerBridgeSendsIsPassedOver(t *testing.T) {
	s := newScript(t)
	s.send(s.rebuild(nil, `{"group":"quotas","bytes":1}`, stream(1, 1, "a"))...)
	s.send(s.number(event.Event{Type: event.TypePrefix + "notice", Data: []byte("{}")}))
	if s.mirror.Apply([]byte("<html>")) == nil {
		t.Error("a message that is no event was accepted")
	}
	s.send(s.change("stream_deleted", stream(1, 1, "a")))
	s.expect(nil, "add streams/1", "delete streams/1")
}

func TestCallbacksFollowACascadeAndMayReadTheMirror(t *testing.T) {
	t.Parallel()
	bridge := feedtest.New(t, iggytest.Options{})
	id := bridge.Iggy.CreateStream("orders")
	bridge.Iggy.CreateTopic(id, "paid", 3)
	bridge.Start()
	bridge.Settle()
	bridge.Iggy.DeleteStream(id)
	bridge.Settle()

	var m consumer.Mirror
	var calls []string
	note := func(topic consumer.Topic) {
		s, _ := m.View().Stream(topic.StreamID)
		calls = append(calls, s.Name+"/"+topic.Name)
	}
	events := bridge.Events()
	for i, message := range events {
		if i == len(events)-1 { // a late watcher is told what is there
			consumer.Watch(&m, consumer.Callbacks[consumer.Topic]{Added: note, Deleted: note})
		}
		if err := m.Apply(message); err != nil {
			t.Fatal(err)
		}
	}
	if want := []string{"orders/paid", "/paid"}; !slices.Equal(calls, want) {
		t.Errorf("got %q, want %q", calls, want)
	}
}
