package entity_test

import (
	"fmt"
	"strings"
	"testing"

	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/iggytest"
)

// digested returns the lines of the feed's last event, for the changes that are selected.
func digested(s *script, scope entity.Scope, selects func(*entity.Change) bool) []*entity.Event {
	f := entity.NewFold(scope)
	last := len(s.events) - 1
	fold(f, s.events[:last])
	var d entity.Digest
	for _, e := range fold(f, s.events[last:]) {
		if e.Change != nil && selects(e.Change) {
			d.Add(e)
		}
	}
	return d.Lines()
}

func everything(*entity.Change) bool { return true }

func TestARecordGivesOneLineThatNamesWhatWasSelected(t *testing.T) {
	s := newScript(t)
	orders := s.CreateStream("orders")
	for _, name := range []string{"new", "paid", "sent"} {
		s.CreateConsumerGroup(orders, s.CreateTopic(orders, name, 2), "readers")
	}
	s.snapshot(event.Initial, 0)
	s.DeleteStream(orders)
	s.publish()
	lines := func(selects func(*entity.Change) bool, want ...string) {
		t.Helper()
		expect(t, digested(s, entity.Scope{}, selects), (*entity.Event).Summary, want...)
	}
	lines(everything, `"iggy" deleted stream "orders", with 3 topics, 6 partitions and 3 consumer groups`)
	lines(func(c *entity.Change) bool { return c.Names.Topic == "paid" },
		`"iggy" deleted topic "paid" of stream "orders", along with its stream`)
	lines(func(c *entity.Change) bool { return c.Group == "topics" },
		`"iggy" deleted topic "sent" of stream "orders", along with its stream; likewise topic "paid" and topic "new"`)
	lines(func(*entity.Change) bool { return false })
}

func TestARenameOutOfAScopeGivesOneLine(t *testing.T) {
	s := started(t)
	s.RenameStream(0, "secret")
	s.publish()
	expect(t, digested(s, entity.Scope{Streams: []string{"a"}}, everything), (*entity.Event).Summary,
		`stream "a" left this selection, since its stream was renamed`)
}

func TestARecordsLineAlsoNamesWhatItShowsToBeGone(t *testing.T) {
	s := started(t)
	s.DeleteTopic(0, 0)
	s.lose()
	s.rescue(event.Expired, iggy.Known)
	s.CreateTopic(0, "u", 1)
	s.publish()
	expect(t, digested(s, entity.Scope{}, everything), (*entity.Event).Summary,
		`user 0 created topic "u" of stream 0 (last known as "a"), with 1 partition; while history was lost, somebody deleted topic "t" of stream "a"`)
}

func TestWhatASnapshotMendsIsListedResourcesFirstAndThenCounted(t *testing.T) {
	s := started(t)
	mallory := s.CreateUser("mallory")
	s.snapshot(event.Periodic, 0)
	s.DeleteStream(0)
	s.Grant(mallory, iggytest.Global("manage_users"))
	for range 30 {
		s.OpenSession()
	}
	s.snapshot(event.Expired, iggy.Known)
	var got []string
	for _, e := range digested(s, entity.Scope{}, everything) {
		got = append(got, strings.TrimPrefix(e.Summary(), "while history was lost, somebody "))
	}
	want := fmt.Sprint([]string{
		`deleted stream "a"`, `granted manage_users on the whole server to user "mallory"`,
		strings.TrimSpace(strings.Repeat(`opened a session of user "iggy" `, 18)),
		"a snapshot shows 12 more that changed while history was lost: iggybridge log lists them",
	})
	if fmt.Sprint(got) != want {
		t.Errorf("got %q", got)
	}
}
