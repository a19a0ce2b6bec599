package kafka

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/segmentio/kafka-go/compress"
	"github.com/segmentio/kafka-go/protocol"

	"iggybridge/connector"
	"iggybridge/connector/event"
)

// The places of the fields in the header of a version 2 record batch.
const (
	atLength     = 8
	atMagic      = 16
	atCRC        = 17
	atAttributes = 21
	atLastDelta  = 23
	atProducer   = 43
	batchHeader  = 61
)

const (
	// recordOverhead is more than a record adds to its key and value.
	recordOverhead = 72
	// sizePrefix comes before a batch in a request.
	sizePrefix = 4
)

var (
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
	noHeaders    = binary.AppendVarint(nil, 0)
	eventHeaders = appendField(appendField(binary.AppendVarint(nil, 1), "content-type"), event.ContentType)

	codecs = map[string]compress.Compression{
		"": compress.None, "none": compress.None,
		"gzip": compress.Gzip, "snappy": compress.Snappy, "lz4": compress.Lz4, "zstd": compress.Zstd,
	}
)

func keyOf(m *connector.Message) string { return cmp.Or(m.Subject, m.Type) }

// sizeOf is at least the size of m within a batch.
func sizeOf(m *connector.Message) int { return len(keyOf(m)) + len(m.Body) + recordOverhead }

// A producer is the identity under which batches are written.
type producer struct {
	// transactionalID is empty outside transactions.
	transactionalID string
	id              int64
	epoch           int16
}

var anonymous = producer{id: -1, epoch: -1}

// An encoder builds record batches. The one in kafka-go cannot name a producer.
type encoder struct {
	codec   compress.Compression
	headers []byte

	plain, packed []byte
	packer        interface {
		io.WriteCloser
		Reset(io.Writer)
	}
}

// encode returns a batch behind its size prefix, valid until the next call.
func (e *encoder) encode(messages []connector.Message, by producer, sequence int32) []byte {
	const start = sizePrefix + batchHeader
	out := append(spare(e.plain), make([]byte, start)...)
	for i := range messages {
		out = e.appendRecord(out, i, &messages[i])
	}
	e.plain = out

	var attributes protocol.Attributes
	if e.codec != compress.None {
		packed := bytes.NewBuffer(append(spare(e.packed), out[:start]...))
		err := e.pack(packed, out[start:])
		if e.packed = packed.Bytes(); err == nil && len(e.packed) < len(out) {
			out, attributes = e.packed, protocol.Attributes(e.codec)
		}
	}
	if by == anonymous {
		sequence = -1
	} else {
		attributes |= protocol.Transactional
	}

	be, batch, now := binary.BigEndian, out[sizePrefix:], uint64(time.Now().UnixMilli())
	h := be.AppendUint32(out[:0], uint32(len(batch)))
	h = be.AppendUint64(h, 0) // base offset
	h = be.AppendUint32(h, uint32(len(batch)-atLength-4))
	h = append(h, 0xff, 0xff, 0xff, 0xff, 2, 0, 0, 0, 0) // no leader epoch, the version, room for the CRC
	h = be.AppendUint16(h, uint16(attributes))
	h = be.AppendUint32(h, uint32(len(messages)-1))
	h = be.AppendUint64(be.AppendUint64(h, now), now)
	h = be.AppendUint16(be.AppendUint64(h, uint64(by.id)), uint16(by.epoch))
	be.AppendUint32(be.AppendUint32(h, uint32(sequence)), uint32(len(messages)))
	be.PutUint32(batch[atCRC:], crc32.Checksum(batch[atAttributes:], castagnoli))
	return out
}

func (e *encoder) appendRecord(out []byte, index int, m *connector.Message) []byte {
	var scratch [128]byte
	head := binary.AppendVarint(append(scratch[:0], 0, 0), int64(index)) // no attributes, the batch's time
	head = appendField(head, keyOf(m))
	if m.Body == nil {
		head = binary.AppendVarint(head, -1)
	} else {
		head = binary.AppendVarint(head, int64(len(m.Body)))
	}
	out = binary.AppendVarint(out, int64(len(head)+len(m.Body)+len(e.headers)))
	return append(append(append(out, head...), m.Body...), e.headers...)
}

func appendField(out []byte, field string) []byte {
	return append(binary.AppendVarint(out, int64(len(field))), field...)
}

// pack compresses. For lz4 and zstd, kafka-go's settings would hold 8 MiB or more.
func (e *encoder) pack(to io.Writer, data []byte) (err error) {
	var w io.WriteCloser
	switch {
	case e.packer != nil:
		e.packer.Reset(to)
	case e.codec == compress.Lz4:
		packer := lz4.NewWriter(to)
		e.packer, err = packer, packer.Apply(lz4.BlockSizeOption(lz4.Block64Kb))
	case e.codec == compress.Zstd:
		e.packer, err = zstd.NewWriter(to, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(128<<10),
			zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true))
	}
	if err != nil {
		return err
	}
	if w = e.packer; w == nil {
		w = e.codec.Codec().NewWriter(to)
	}
	_, err = w.Write(data)
	return cmp.Or(err, w.Close())
}
