package consumertest_test

import (
	"slices"
	"strings"
	"testing"

	"iggybridge/connector/consumer"
	"iggybridge/connector/consumer/consumertest"
	"iggybridge/connector/event"
)

func TestEachDeliveryHoldsWhatIsNewAndALossHoldsOnlyASnapshot(t *testing.T) {
	var got []string
	feed := consumertest.NewFeed(t, func(message []byte) error {
		e, err := consumer.Decode(message)
		got = append(got, strings.TrimPrefix(e.Type, event.TypePrefix))
		if e.Started != nil && len(e.Started.Lost) > 0 {
			got = append(got, string(e.Started.Reason))
		}
		return err
	})
	expect := func(want ...string) {
		t.Helper()
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
		got = nil
	}
	expect("rebuild.started", "item.users", "rebuild.completed")
	feed.Deliver()
	expect()
	orders := feed.Iggy.CreateStream("orders")
	feed.Deliver()
	expect("change.streams.stream_created")
	feed.Iggy.DeleteStream(orders)
	feed.DeliverAfterLoss()
	expect("rebuild.started", "expired", "item.users", "rebuild.completed")
	feed.Iggy.Wipe()
	feed.Deliver()
	expect("rebuild.started", "reset", "item.users", "rebuild.completed")
}
