package wire

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/segmentio/kafka-go/compress"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// eventHeaders are as large as [RecordOverhead] allows for.
var eventHeaders = []Header{{Name: "content-type", Value: "application/cloudevents+json"}}

type pair struct {
	key   string
	value []byte
}

// batchOf returns one without its size prefix.
func batchOf(format Format, by Producer, pairs ...pair) []byte {
	e := newEncoder(format)
	data, _ := e.encode(func(yield func(string, []byte) bool) {
		for _, p := range pairs {
			yield(p.key, p.value)
		}
	}, by, 0)
	return data[sizePrefix:]
}

// answerWith wraps batches as an independent encoder does.
func answerWith(batches []byte) []byte {
	answer := kmsg.FetchResponse{Version: newestFetch, Topics: []kmsg.FetchResponseTopic{{
		Topic: "t",
		Partitions: []kmsg.FetchResponseTopicPartition{{
			RecordBatches:       batches,
			AbortedTransactions: []kmsg.FetchResponseTopicPartitionAbortedTransaction{{ProducerID: 7}},
		}},
	}}}
	return answer.AppendTo(make([]byte, 8))
}

func FuzzPage(f *testing.F) {
	batch := batchOf(Format{Headers: eventHeaders}, Producer{transactionalID: "id", id: 7}, pair{"a", []byte("1")}, pair{"b", nil})
	f.Add(answerWith(batch), batch[atRecords:])
	f.Add(answerWith(slices.Concat(batch, batch[:30])), []byte{0x80})
	f.Add(answerWith(nil), []byte{})
	f.Fuzz(func(t *testing.T, answer, records []byte) {
		// Random bytes never pass the CRC, so these records get a sound header.
		sound := slices.Concat(batch[:atRecords], records)
		binary.BigEndian.PutUint32(sound[atLength:], uint32(len(sound)-atLeaderEpoch))
		binary.BigEndian.PutUint32(sound[atCRC:], checksum(sound))
		for _, answer := range [][]byte{answer, answerWith(sound)} {
			p, err := parsePage(answer, newestFetch)
			if err != nil {
				continue
			}
			const from, to = 1, 100
			floor := int64(from)
			next, _ := p.each(from, to, func(r Record) error {
				if r.Offset < floor || r.Offset >= to {
					t.Fatalf("visited offset %d, want %d to %d", r.Offset, floor, to)
				}
				floor = r.Offset + 1
				return nil
			})
			if next < floor {
				t.Fatalf("the next fetch would start at %d, before %d", next, floor)
			}
		}
	})
}

func FuzzBatchRoundTrip(f *testing.F) {
	for compression := range uint8(compress.Zstd) + 1 {
		f.Add(compression, "streams/1", bytes.Repeat([]byte("body"), 100), uint16(70))
	}
	f.Fuzz(func(t *testing.T, compression uint8, key string, body []byte, damage uint16) {
		format := Format{Compression: compress.Compression(compression % (uint8(compress.Zstd) + 1)), Headers: eventHeaders}
		want := []pair{{key, body}, {key, nil}}
		batch := batchOf(format, Anonymous, want...)
		if bound := BatchOverhead + 2*(RecordOverhead+len(key)) + len(body); len(batch) > bound {
			t.Fatalf("the batch has %d bytes, above the estimate of %d", len(batch), bound)
		}
		var got []pair
		next, err := page{batches: batch}.each(0, math.MaxInt64, func(r Record) error {
			got = append(got, pair{string(r.Key), bytes.Clone(r.Value)})
			return nil
		})
		same := func(a, b pair) bool {
			return a.key == b.key && bytes.Equal(a.value, b.value) && (a.value == nil) == (b.value == nil)
		}
		if err != nil || next != 2 || !slices.EqualFunc(got, want, same) {
			t.Fatalf("got %+v up to %d, and %v", got, next, err)
		}
		batch[atCRC+int(damage)%(len(batch)-atCRC)]++
		if _, err := (page{batches: batch}).each(0, math.MaxInt64, nil); err == nil {
			t.Fatal("a damaged batch passed")
		}
	})
}
