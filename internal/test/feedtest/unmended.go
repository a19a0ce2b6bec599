package feedtest

import (
	"bytes"
	"slices"

	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

// BeforeLastSnapshot returns the sink's messages as they were before its last start marker: a feed whose loss is
// not yet mended. The bridge itself has gone on. To have it meet a second loss first, use [Bridge.RunWithoutSnapshot].
func (b *Bridge) BeforeLastSnapshot() []connector.Message {
	messages := b.Messages()
	for i, m := range slices.Backward(messages) {
		if event.KindOf(m.Type) == event.KindStarted {
			return messages[:i]
		}
	}
	return messages
}

// RunWithoutSnapshot starts the pipeline while Iggy refuses to list its state, and stops it once it has
// published Iggy's last record, which must be one of a resource that it carries. So a loss stays unmended.
func (b *Bridge) RunWithoutSnapshot() {
	b.t.Helper()
	node := b.Iggy.Node(0)
	node.Intercept(iggytest.BusyForListings)
	defer node.Intercept(nil)

	b.Start()
	testbed.Eventually(b.t, "the changes have been rescued", b.committedLastRecord)
	b.Stop()
}

// committedLastRecord goes by the feed, since a status keeps its op while changes are being lost.
func (b *Bridge) committedLastRecord() bool {
	histories := b.Iggy.Histories()
	records := histories[len(histories)-1].Records
	events := b.Events()
	if len(events) == 0 {
		return false
	}
	last, err := event.Decode(events[len(events)-1])
	if err != nil {
		b.t.Fatal(err)
	}
	status := b.pipeline.Status()
	committed := status.Epoch == last.Epoch && status.Seq == last.Seq
	return committed && bytes.Equal(last.Data, records[len(records)-1].Raw)
}
