package wire

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"iter"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/segmentio/kafka-go/compress"
	"github.com/segmentio/kafka-go/protocol"
)

// batchVersion is the layout of a record batch since Kafka 0.11.
const batchVersion = 2

// The places of the fields in the header of a batch. It begins with its base offset.
const (
	atLength        = 8
	atLeaderEpoch   = 12 // the length counts the bytes from here on
	atVersion       = 16
	atCRC           = 17
	atAttributes    = 21 // the CRC covers the bytes from here on
	atLastDelta     = 23
	atFirstTime     = 27
	atLastTime      = 35
	atProducer      = 43
	atProducerEpoch = 51
	atSequence      = 53
	atCount         = 57
	atRecords       = 61
)

// With these, a caller can bound the size of a batch before it makes one.
const (
	// BatchOverhead is what a batch adds to its records.
	BatchOverhead = atRecords
	// RecordOverhead is more than a record adds to its key and value, with up to 45 bytes of headers.
	RecordOverhead = 72
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Records yields keys and values to be written. A nil value is a tombstone.
type Records = iter.Seq2[string, []byte]

// One returns a single record.
func One(key string, value []byte) Records {
	return func(yield func(string, []byte) bool) { yield(key, value) }
}

// A Format says how the records of a partition are written. The zero one is plain.
type Format struct {
	// Compression applies to each batch that it makes smaller.
	Compression compress.Compression
	// Headers go with every record.
	Headers []Header
}

// A Header is a named value beside a record's key.
type Header struct{ Name, Value string }

// An encoder builds record batches. The one in kafka-go cannot name a producer.
type encoder struct {
	compression compress.Compression
	headers     []byte // already encoded

	// These are kept for the next batch.
	plain      []byte
	compressed []byte
	compressor reusableCompressor
}

type reusableCompressor interface {
	io.WriteCloser
	Reset(io.Writer)
}

func newEncoder(format Format) encoder {
	return encoder{compression: format.Compression, headers: encodeHeaders(format.Headers)}
}

func encodeHeaders(headers []Header) []byte {
	encoded := binary.AppendVarint(nil, int64(len(headers)))
	for _, h := range headers {
		encoded = appendField(encoded, h.Name)
		encoded = appendField(encoded, h.Value)
	}
	return encoded
}

// HasFormat reports whether r has exactly the headers with which p writes.
func (p *Partition) HasFormat(r Record) bool { return bytes.Equal(r.headers, p.encoder.headers) }

// encode returns a batch behind its size prefix, valid until the next call.
func (e *encoder) encode(records Records, by Producer, sequence int32) (out []byte, count int32) {
	e.plain = append(spare(e.plain), make([]byte, sizePrefix+atRecords)...)
	for key, value := range records {
		e.appendRecord(count, key, value)
		count++
	}

	header := batchHeader{by: by, sequence: sequence, count: count}
	out = e.plain
	if e.compression != compress.None {
		err := e.compress()
		if err == nil && len(e.compressed) < len(e.plain) {
			out = e.compressed
			header.attributes = protocol.Attributes(e.compression)
		}
	}
	if by == Anonymous {
		header.sequence = -1
	} else {
		header.attributes |= protocol.Transactional
	}

	batch := out[sizePrefix:]
	binary.BigEndian.PutUint32(out, uint32(len(batch)))
	header.writeTo(batch)
	return out, count
}

type batchHeader struct {
	attributes protocol.Attributes
	by         Producer
	sequence   int32
	count      int32
}

// writeTo fills in the zeros before a batch's records. The broker sets the base offset.
func (h batchHeader) writeTo(batch []byte) {
	const noLeaderEpoch = 0xffffffff
	now := uint64(time.Now().UnixMilli())
	binary.BigEndian.PutUint32(batch[atLength:], uint32(len(batch)-atLeaderEpoch))
	binary.BigEndian.PutUint32(batch[atLeaderEpoch:], noLeaderEpoch)
	batch[atVersion] = batchVersion
	binary.BigEndian.PutUint16(batch[atAttributes:], uint16(h.attributes))
	binary.BigEndian.PutUint32(batch[atLastDelta:], uint32(h.count-1))
	binary.BigEndian.PutUint64(batch[atFirstTime:], now)
	binary.BigEndian.PutUint64(batch[atLastTime:], now)
	binary.BigEndian.PutUint64(batch[atProducer:], uint64(h.by.id))
	binary.BigEndian.PutUint16(batch[atProducerEpoch:], uint16(h.by.epoch))
	binary.BigEndian.PutUint32(batch[atSequence:], uint32(h.sequence))
	binary.BigEndian.PutUint32(batch[atCount:], uint32(h.count))
	binary.BigEndian.PutUint32(batch[atCRC:], checksum(batch))
}

func checksum(batch []byte) uint32 { return crc32.Checksum(batch[atAttributes:], castagnoli) }

func (e *encoder) appendRecord(index int32, key string, value []byte) {
	valueSize := int64(len(value))
	if value == nil {
		valueSize = nullField
	}
	var scratch [128]byte
	head := append(scratch[:0], 0, 0) // no attributes, and the same time as the batch
	head = binary.AppendVarint(head, int64(index))
	head = appendField(head, key)
	head = binary.AppendVarint(head, valueSize)

	e.plain = binary.AppendVarint(e.plain, int64(len(head)+len(value)+len(e.headers)))
	e.plain = append(e.plain, head...)
	e.plain = append(e.plain, value...)
	e.plain = append(e.plain, e.headers...)
}

func appendField(out []byte, field string) []byte {
	out = binary.AppendVarint(out, int64(len(field)))
	return append(out, field...)
}

// compress fills e.compressed from e.plain, with the same room for a header in front.
func (e *encoder) compress() error {
	const start = sizePrefix + atRecords
	out := bytes.NewBuffer(spare(e.compressed))
	out.Write(e.plain[:start])
	w, err := e.compressorFor(out)
	if err != nil {
		return err
	}
	_, err = w.Write(e.plain[start:])
	closeErr := w.Close()
	e.compressed = out.Bytes()
	if err != nil {
		return err
	}
	return closeErr
}

// compressorFor has its own settings for lz4 and zstd, since kafka-go's would hold 8 MiB or more.
func (e *encoder) compressorFor(out io.Writer) (io.WriteCloser, error) {
	if e.compressor != nil {
		e.compressor.Reset(out)
		return e.compressor, nil
	}
	switch e.compression {
	case compress.Lz4:
		w := lz4.NewWriter(out)
		if err := w.Apply(lz4.BlockSizeOption(lz4.Block64Kb)); err != nil {
			return nil, err
		}
		e.compressor = w
		return w, nil
	case compress.Zstd:
		w, err := zstd.NewWriter(out,
			zstd.WithEncoderLevel(zstd.SpeedFastest),
			zstd.WithWindowSize(128<<10),
			zstd.WithEncoderConcurrency(1),
			zstd.WithLowerEncoderMem(true))
		if err != nil {
			return nil, err
		}
		e.compressor = w
		return w, nil
	}
	return e.compression.Codec().NewWriter(out), nil
}
