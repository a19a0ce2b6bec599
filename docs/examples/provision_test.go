package examples

import (
	"os"
	"testing"

	"iggybridge/connector/consumer/consumertest"
)

// TestProvision has a topic created, and then deleted while its changes are lost.
func TestProvision(t *testing.T) {
	dir := t.TempDir()
	feed := consumertest.NewFeed(t, Provision(dir))

	orders := feed.Iggy.CreateStream("orders")
	feed.Iggy.CreateTopic(orders, "paid", 3)
	feed.Deliver()
	if files, _ := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("got %v, want the topic's file", files)
	}

	feed.Iggy.DeleteStream(orders)
	feed.DeliverAfterLoss()
	if files, _ := os.ReadDir(dir); len(files) != 0 {
		t.Errorf("got %v, want none", files)
	}
}
