package logbuffer

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/s2"

	"iggybridge/connector/iggy"
)

// packedRecords are compressed, so that a full buffer takes no more memory than
// its size says, even with the garbage collector's slack.
type packedRecords struct {
	data []byte
	// size is what counts against the buffer.
	size int
	// readers is how many hold them.
	readers int
}

// pack compresses the records' JSON, each after its length.
func pack(records []iggy.Record) *packedRecords {
	var plain []byte
	for i := range records {
		plain = binary.AppendUvarint(plain, uint64(len(records[i].Raw)))
		plain = append(plain, records[i].Raw...)
	}
	data := slices.Clone(s2.Encode(nil, plain)) // the clone has no spare capacity
	withSlack := 2*len(data) + pageOverhead
	return &packedRecords{data: data, size: max(len(plain), withSlack)}
}

func (p *packedRecords) unpack() ([]iggy.Record, error) {
	plain, err := s2.Decode(nil, p.data)
	if err != nil {
		return nil, err
	}
	var records []iggy.Record
	for len(plain) > 0 {
		length, start := binary.Uvarint(plain)
		end := start + int(length)
		record, err := iggy.ParseRecord(plain[start:end])
		if err != nil {
			return nil, err
		}
		records = append(records, record)
		plain = plain[end:]
	}
	return records, nil
}
