package entity_test

import (
	"testing"

	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy/iggytest"
)

func TestASummaryGivesOptionsInTheirUnits(t *testing.T) {
	s := newScript(t)
	orders := s.CreateStream("orders")
	topic := s.CreateTopic(orders, "payments", 1)
	s.snapshot(event.Initial, 0)
	s.SetTopicOptions(orders, topic, iggytest.Option{Name: "message_expiry", Value: "604800000000"})
	s.SetTopicOptions(orders, topic, iggytest.Option{Name: "message_expiry", Value: "604800000001"})
	s.SetTopicOptions(orders, topic, iggytest.Option{Name: "max_topic_size", Value: "1073741824"})
	s.publish()
	const changed = `"iggy" changed topic "payments" of stream "orders": `
	expect(t, s.fold(entity.Scope{}), (*entity.Event).Summary,
		changed+"message_expiry from never to 7 days",
		changed+"message_expiry from 7 days to 7 days 1 microsecond",
		changed+"max_topic_size from unlimited to 1 GiB and message_expiry from 7 days 1 microsecond to never",
	)
}
