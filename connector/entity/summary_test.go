package entity_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy/iggytest"
)

func TestEveryKindOfRecordHasASummary(t *testing.T) {
	s := newScript(t)
	s.snapshot(event.Initial, 0)
	user := s.As(iggytest.Root).CreateUser("deployer", iggytest.Global("manage_streams"))
	deployer := s.As(user)
	orders := deployer.CreateStream("orders")
	topic := deployer.CreateTopic(orders, "payments", 2)
	deployer.SetTopicOptions(orders, topic, iggytest.Option{Name: "tier", Value: "60"})
	deployer.SetTopicOptions(orders, topic, iggytest.Option{Name: "tier", Value: "1 day"})
	deployer.RenameTopic(orders, topic, "paid")
	group := deployer.CreateConsumerGroup(orders, topic, "billing")
	session := deployer.OpenSession()
	session.Join(orders, topic, group)
	deployer.SetPartitions(orders, topic, 1)
	s.Grant(user, iggytest.OnStream(orders, "read_stream"), iggytest.OnTopic(orders, topic, "poll_messages"))
	s.Revoke(user, iggytest.Global("manage_streams"))
	s.ChangePassword(user, "another")
	deployer.CreateToken("ci", time.Date(2099, 1, 2, 3, 4, 5, 0, time.UTC))
	deployer.ExpireToken("ci")
	deployer.DeleteStream(orders)
	deployer.RenameUser(user, "robot")
	deployer.DeleteUser(user)
	s.publish()
	expect(t, s.fold(entity.Scope{}), (*entity.Event).Summary,
		`"iggy" created user "deployer", with manage_streams on the whole server`,
		`"deployer" created stream "orders"`,
		`"deployer" created topic "payments" of stream "orders", with 2 partitions`,
		`"deployer" created the 2 partitions of topic "payments" of stream "orders"`,
		`"deployer" changed topic "payments" of stream "orders": tier set to 60`,
		`"deployer" changed topic "payments" of stream "orders": tier from 60 to "1 day"`,
		`"deployer" renamed topic "payments" of stream "orders" to "paid"`,
		`"deployer" created consumer group "billing" of topic "paid" of stream "orders"`,
		`"deployer" opened a session of user "deployer"`,
		`"deployer" added member 0 of consumer group "billing" of topic "paid" of stream "orders", holding partitions 0 and 1`,
		`"deployer" resized topic "paid" of stream "orders" from 2 to 1 partition`,
		`"deployer" moved member 0 of consumer group "billing" of topic "paid" of stream "orders" from partitions 0 and 1 to partition 0`,
		`"iggy" granted read_stream on stream "orders", and poll_messages on topic "paid" of stream "orders" to user "deployer"`,
		`"iggy" revoked manage_streams on the whole server from user "deployer"`,
		`"iggy" changed the password of user "deployer"`,
		`"deployer" created token "ci" of user "deployer", which expires at 2099-01-02T03:04:05Z`,
		`the server deleted token "ci" of user "deployer" (expired)`,
		`"deployer" deleted member 0 of consumer group "billing" of topic "paid" of stream "orders", along with its stream`,
		`"deployer" deleted consumer group "billing" of topic "paid" of stream "orders", along with its stream`,
		`"deployer" deleted the 1 partition of topic "paid" of stream "orders", along with its stream`,
		`"deployer" deleted topic "paid" of stream "orders", along with its stream`,
		`"deployer" deleted stream "orders", with 1 topic, 1 partition, 1 consumer group and 1 member`,
		`"deployer" revoked read_stream on stream "orders", and poll_messages on topic "paid" of stream "orders" from user "deployer" (a stream or topic was deleted)`,
		`"deployer" renamed user "deployer" to "robot"`,
		`"robot" deleted user "robot"`,
		`"robot" closed a session of user "robot" (revoked)`,
	)
}

func TestANameCannotForgeALine(t *testing.T) {
	s := newScript(t)
	s.snapshot(event.Initial, 0)
	const name = "x\" and\n\"root\" deleted\u2028\u202e\x1b[2J"
	actor := s.As(s.CreateUser(name))
	stream := actor.CreateStream(name)
	actor.SetStreamOptions(stream, iggytest.Option{Name: name, Value: name})
	actor.Grant(actor.CreateUser(name+"2"), iggytest.OnTopic(stream, actor.CreateTopic(stream, name, 1), "read_topic"))
	actor.CreateToken(name, time.Time{})
	actor.RenameStream(stream, name+"2")
	s.publish()
	for _, e := range s.fold(entity.Scope{}) {
		if line := e.Summary(); strings.ContainsAny(line, "\n\u2028\u202e\x1b") || strings.Contains(line, `"root"`) {
			t.Errorf("a name is not quoted in %s", line)
		}
	}
}

func TestADeleteIsEncodedExactly(t *testing.T) {
	s := newScript(t)
	deployer := s.As(s.CreateUser("deployer"))
	orders := s.CreateStream("orders")
	topic := s.CreateTopic(orders, "payments", 12)
	for i := range 3 {
		s.CreateConsumerGroup(orders, topic, fmt.Sprint(i))
	}
	before := s.State()["streams/0/topics/0"]
	s.snapshot(event.Initial, 0)
	deployer.DeleteTopic(orders, topic)
	s.publish()

	events, record := s.fold(entity.Scope{}), s.events[len(s.events)-1]
	got := events[len(events)-1].Envelope(nil)
	want := event.Event{
		ID: record.ID + "-4", Type: "iggy.entity.topics.deleted", Subject: "streams/0/topics/0", Time: record.Time, LogID: s.LogID(),
		Data: fmt.Appendf(nil, `{"group":"topics","action":"deleted","cause":"record","op":%d,"exact":true,"kind":"topic_deleted",`+
			`"actor":{"user_id":1,"username":"deployer"},"names":{"stream":"orders","topic":"payments"},"before":%s,"after":null,`+
			`"removed":{"consumer_groups":3,"partitions":1},`+
			`"summary":"\"deployer\" deleted topic \"payments\" of stream \"orders\", with 12 partitions and 3 consumer groups","record":%s}`,
			s.HeadOp(), before, record.Data),
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestAnUpdateSaysWhatDiffers(t *testing.T) {
	s := newScript(t)
	orders, user := s.CreateStream("orders"), s.As(iggytest.Root).CreateUser("ann", iggytest.Global("read_users"))
	topic := s.CreateTopic(orders, "payments", 1)
	s.SetStreamOptions(orders, iggytest.Option{Name: "a/b~", Value: "1"}, iggytest.Option{Name: "gone", Value: "x"})
	s.snapshot(event.Initial, 0)
	s.SetStreamOptions(orders, iggytest.Option{Name: "a/b~", Value: "2"})
	s.Grant(user, iggytest.OnTopic(orders, topic, "send_messages"))
	s.Revoke(user, iggytest.Global("read_users"))
	s.ChangePassword(user, "another")
	s.publish()
	expect(t, s.fold(entity.Scope{}), func(e *entity.Event) string {
		c := e.Change
		changes := slices.DeleteFunc(c.Changes, func(d entity.Difference) bool { return strings.HasPrefix(d.Path, "/permissions/streams") })
		shown, _ := json.Marshal([]any{changes, c.Granted, c.Revoked})
		return string(shown)
	},
		`[[{"path":"/options/a~1b~0/value","from":"1","to":"2"},{"path":"/options/gone","from":{"value":"x","kind":"string","explicit":true},"to":null}],null,null]`,
		`[[],[{"permission":"send_messages","stream_id":0,"topic_id":0,"stream":"orders","topic":"payments"}],null]`,
		`[[{"path":"/permissions/global/read_users","from":true,"to":false}],null,[{"permission":"read_users"}]]`,
		`[null,null,null]`,
	)
}
