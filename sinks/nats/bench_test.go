package nats_test

import (
	"bytes"
	"slices"
	"strconv"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/checkpoint"
	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/internal/test/testbed"
	"iggybridge/sinks/nats"
)

// BenchmarkCommit compares full commits with a bare publisher of atomic batches.
func BenchmarkCommit(b *testing.B) {
	const size = 999
	body := bytes.Repeat([]byte("x"), 600)
	run := func(b *testing.B, commit func(n int)) {
		n := 0
		for ; b.Loop(); n++ {
			commit(n)
		}
		b.ReportMetric(float64(n*size)/b.Elapsed().Seconds(), "msgs/s")
	}
	for _, k := range kinds {
		b.Run(k.name, func(b *testing.B) {
			s := must(k.new(nats.Config{URL: testbed.NATS(b).DirectURL(), Retention: time.Hour}))
			defer s.Close()
			must(s.Look(b.Context()))
			messages := make([]connector.Message, size)
			run(b, func(n int) {
				for i := range messages {
					messages[i] = connector.Message{Subject: "streams/" + strconv.Itoa(n*size+i), Body: body}
					if k.name == events.name {
						messages[i].Type = "iggy.metadata.item.streams"
					}
				}
				ok(b, s.Commit(b.Context(), messages, checkpoint.Checkpoint{Source: "/iggy", Progress: progress.Progress{Groups: iggy.All}}))
			})
		})
	}
	b.Run("bare", func(b *testing.B) {
		js := testbed.NATS(b).JetStream()
		must(js.CreateStream(b.Context(), jetstream.StreamConfig{Name: "BARE", Subjects: []string{"iggy.>"}, MaxAge: time.Hour, AllowAtomicPublish: true}))
		run(b, func(n int) {
			for i := 1; i <= size; i++ {
				m := &natsgo.Msg{Subject: "iggy.metadata.item.streams", Data: body, Header: natsgo.Header{
					"Nats-Batch-Id": {strconv.Itoa(n)}, "Nats-Batch-Sequence": {strconv.Itoa(i)},
				}}
				if i < size {
					ok(b, js.Conn().PublishMsg(m))
				} else {
					m.Header.Set("Nats-Batch-Commit", "1")
					must(js.PublishMsg(b.Context(), m))
				}
			}
		})
	})
}

// BenchmarkReadFeed measures a long read, and one step of a search.
func BenchmarkReadFeed(b *testing.B) {
	const batches, size = 100, 999
	feed := must(nats.NewEvents(nats.Config{URL: testbed.NATS(b).DirectURL()}))
	defer feed.Close()
	must(feed.Look(b.Context()))
	messages := slices.Repeat([]connector.Message{{Type: "iggy.metadata.item.streams", Body: bytes.Repeat([]byte("x"), 600)}}, size)
	for range batches {
		ok(b, feed.Commit(b.Context(), messages, checkpoint.Checkpoint{Source: "/iggy", Progress: progress.Progress{Groups: iggy.All}}))
	}
	for name, length := range map[string]int64{"all": batches * (size + 1), "one": 1} {
		b.Run(name, func(b *testing.B) {
			read := 0
			for b.Loop() {
				ok(b, feed.ReadFeed(b.Context(), 1, 1+length, func(int64, []byte) error { read++; return nil }))
			}
			b.ReportMetric(float64(read)/b.Elapsed().Seconds(), "msgs/s")
		})
	}
}
