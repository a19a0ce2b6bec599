package feedtest

import (
	"bytes"
	"net/http"

	"iggybridge/connector/event"
	"iggybridge/internal/test/testbed"
)

// RunWithoutSnapshot starts the pipeline while Iggy refuses to list its state, and stops it once it has
// published Iggy's last record, which must be one of a resource that it carries. So a loss stays unmended.
func (b *Bridge) RunWithoutSnapshot() {
	b.t.Helper()
	node := b.Iggy.Node(0)
	node.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		listing := r.URL.Query().Get("from") == "current"
		if listing {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return listing
	})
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
