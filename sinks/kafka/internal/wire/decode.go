package wire

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/segmentio/kafka-go/protocol"
)

// A Record is one that was read. Its bytes are valid only during its visit.
type Record struct {
	Offset int64
	Key    []byte
	// Value is nil for a tombstone.
	Value []byte
	// Hidden is set for what no consumer sees: an aborted record, or a transaction's marker.
	Hidden bool

	producer int64
	headers  []byte // still encoded
}

// Header returns the value of the first header with this name, or "".
func (r Record) Header(name string) string {
	f := fieldReader{rest: r.headers}
	for n := f.varint(); n > 0 && f.err == nil; n-- {
		key := f.field()
		value := f.field()
		if string(key) == name {
			return string(value)
		}
	}
	return ""
}

// A page is the answer to a fetch from one partition. We parse it ourselves
// because kafka-go takes 64 KiB for each batch, however small, and hides
// where a compacted batch ends.
type page struct {
	aborted  []abortedTransaction // by first offset
	batches  []byte
	throttle time.Duration
}

type abortedTransaction struct{ producer, first int64 }

func parsePage(answer []byte, version int16) (page, error) {
	var p page
	f := fieldReader{rest: answer}
	f.skip(answerHeader)
	p.throttle = milliseconds(f.fixed(4))
	if version >= 7 {
		if err := f.errorCode(); err != nil {
			return p, err
		}
		f.skip(4) // session
	}
	topics := f.fixed(4)
	if topics == 0 { // the client is being throttled
		return p, f.err
	}
	nameSize := f.fixed(2)
	f.skip(nameSize + 8) // topic, number of partitions, partition
	if err := f.errorCode(); err != nil {
		return p, err
	}
	f.skip(16) // end and stable offsets
	if version >= 5 {
		f.skip(8) // start offset
	}
	for n := f.fixed(4); n > 0 && f.err == nil; n-- {
		producer := f.fixed(8)
		first := f.fixed(8)
		p.aborted = append(p.aborted, abortedTransaction{producer: producer, first: first})
	}
	slices.SortFunc(p.aborted, func(a, b abortedTransaction) int { return cmp.Compare(a.first, b.first) })
	if version >= 11 {
		f.skip(4) // preferred replica
	}
	size := f.fixed(4)
	p.batches = f.take(max(size, 0)) // a null is empty
	return p, f.err
}

// each visits the records from one offset up to another, and returns where the next fetch starts.
func (p page) each(from, to int64, visit func(Record) error) (next int64, err error) {
	aborts := abortTracker{ahead: p.aborted, current: map[int64]bool{}}
	rest := p.batches
	next = from
	for next < to {
		batch, whole := firstBatch(rest)
		if !whole {
			break // the broker cuts the last batch where the page is full
		}
		rest = rest[len(batch):]
		if batch.hasOldLayout() {
			next = max(next, batch.base()+1)
			continue
		}
		if !batch.isSound() {
			return next, fmt.Errorf("%w: the batch at offset %d is damaged", errMalformed, batch.base())
		}
		hidden := aborts.advance(batch)
		next, err = batch.each(next, to, func(r Record) error {
			r.Hidden = hidden
			return visit(r)
		})
		if err != nil {
			return next, err
		}
		// Compaction may have taken the batch's last records.
		next = max(next, min(batch.last()+1, to))
	}
	return next, nil
}

// An abortTracker tells which batches of a page belong to aborted transactions.
type abortTracker struct {
	// ahead are those that begin after the batches seen so far.
	ahead []abortedTransaction
	// current has the producers whose aborted transaction has begun, and not yet reached its marker.
	current map[int64]bool
}

// advance takes the page's next batch, and reports whether it is hidden from consumers.
func (t *abortTracker) advance(batch storedBatch) (hidden bool) {
	for len(t.ahead) > 0 && t.ahead[0].first <= batch.last() {
		t.current[t.ahead[0].producer] = true
		t.ahead = t.ahead[1:]
	}
	if isMarker := batch.attributes().Control(); isMarker {
		delete(t.current, batch.producer())
		return true
	}
	return batch.attributes().Transactional() && t.current[batch.producer()]
}

// A storedBatch is the bytes of one batch, as a broker returns them.
type storedBatch []byte

func firstBatch(batches []byte) (batch storedBatch, whole bool) {
	if len(batches) <= atVersion {
		return nil, false
	}
	size := atLeaderEpoch + int64(binary.BigEndian.Uint32(batches[atLength:]))
	if size > int64(len(batches)) {
		return nil, false
	}
	return batches[:size], true
}

func (b storedBatch) base() int64 { return int64(binary.BigEndian.Uint64(b)) }

// hasOldLayout is true for records from before Kafka 0.11, which this client cannot have written.
func (b storedBatch) hasOldLayout() bool { return len(b) > atVersion && b[atVersion] < batchVersion }

// isSound must hold before any of the methods below is called.
func (b storedBatch) isSound() bool {
	if len(b) < atRecords || b[atVersion] != batchVersion {
		return false
	}
	return binary.BigEndian.Uint32(b[atCRC:]) == checksum(b)
}

func (b storedBatch) last() int64 { return b.base() + int64(binary.BigEndian.Uint32(b[atLastDelta:])) }

func (b storedBatch) producer() int64 { return int64(binary.BigEndian.Uint64(b[atProducer:])) }

func (b storedBatch) attributes() protocol.Attributes {
	return protocol.Attributes(binary.BigEndian.Uint16(b[atAttributes:]))
}

// each visits the records from one offset up to another, and returns the offset after the last that it visited.
func (b storedBatch) each(from, to int64, visit func(Record) error) (next int64, err error) {
	next = from
	records, err := b.decompress()
	if err != nil {
		return next, err
	}
	f := fieldReader{rest: records}
	for len(f.rest) > 0 {
		r, err := b.parseRecord(f.field())
		if err != nil {
			return next, err
		}
		if r.Offset < next || r.Offset >= to {
			continue
		}
		next = r.Offset + 1
		if err := visit(r); err != nil {
			return next, err
		}
	}
	return next, nil
}

func (b storedBatch) parseRecord(data []byte) (Record, error) {
	r := Record{producer: b.producer()}
	f := fieldReader{rest: data}
	f.skip(1)  // attributes
	f.varint() // time
	r.Offset = b.base() + f.varint()
	r.Key = f.field()
	r.Value = f.field()
	r.headers = f.rest
	return r, f.err
}

func (b storedBatch) decompress() ([]byte, error) {
	records := []byte(b[atRecords:])
	compression := b.attributes().Compression()
	if compression == 0 || len(records) == 0 {
		return records, nil
	}
	codec := compression.Codec()
	if codec == nil {
		return nil, fmt.Errorf("%w: unknown compression", errMalformed)
	}
	r := codec.NewReader(bytes.NewReader(records))
	defer r.Close()
	records, err := io.ReadAll(io.LimitReader(r, maxAnswer))
	if err != nil || len(records) == maxAnswer {
		return nil, fmt.Errorf("%w: cannot unpack a batch of %s", errMalformed, codec.Name())
	}
	return records, nil
}
