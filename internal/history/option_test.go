package history_test

import (
	"strings"
	"testing"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/history"
)

func TestTheTreeListsDefaultOptionsOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{})
	stream := b.Iggy.CreateStream("shop")
	topic := b.Iggy.CreateTopic(stream, "orders", 2)
	b.Iggy.SetTopicOptions(stream, topic, iggytest.Option{Name: "message_expiry", Value: "604800000000"})
	feed := feedOf(b)

	const want = `stream "shop"
└─ topic "orders"  message_expiry=7 days
   └─ partitions: 2
`
	if got := text(t, feed, history.Show, history.Words{Stream: "shop"}); got != want {
		t.Errorf("the stream is shown as\n%s", got)
	}
	all := text(t, feed, history.Show, history.Words{Stream: "shop", All: true})
	if strings.Count(all, "=") != 1+11 || !strings.Contains(all, "max_topic_size=unlimited, message_expiry=7 days") {
		t.Errorf("with its defaults the stream is shown as\n%s", all)
	}
}

func TestUnreadableOptionsDoNotPassForDefaults(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{})
	b.Iggy.Append("streams", "stream_created",
		`"stream_id":0,"stream_created_op":2,"created_at":1,"name":"shop","options":null,"options_unreadable":true`)
	got := text(t, feedOf(b), history.Show, history.Words{Stream: "shop"})
	if got != `stream "shop"  options unreadable`+"\n" {
		t.Errorf("the stream is shown as\n%s", got)
	}
}
