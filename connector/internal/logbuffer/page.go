package logbuffer

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/klauspost/compress/s2"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector/iggy"
)

// About what a page and a record take in memory, besides the records' JSON.
const (
	pageOverhead   = 1024
	recordOverhead = 256
)

// A page is an answer in one reader's hands. Its records may be shared with others.
type page struct {
	Answer
	err error
	// after is the cursor that it follows. That is at or before afterOp, and after the record follows.
	after   iggy.Cursor
	afterOp uint64
	follows progress.Mark
	// skip is how many of the records come before that cursor.
	skip int
	// packed, if set, stands for the records.
	packed *packedRecords
	size   int
}

// open returns the page as the answer to q.
func (p *page) open(q iggy.Query) (a Answer, err error) {
	if a = p.Answer; p.packed != nil {
		if a.Records, err = p.packed.unpack(); err != nil {
			return Answer{}, fmt.Errorf("a page was damaged in memory: %w", err)
		}
	}
	a.Records = a.Records[p.skip:]
	if q.Groups != widen(q.Groups) && slices.ContainsFunc(a.Records, ofNewerGroup) {
		a.Records = slices.DeleteFunc(slices.Clone(a.Records), ofNewerGroup)
	}
	a.HasMore = a.HasMore || a.Status == iggy.OK && a.HeadOp < q.MinHead
	return a, p.err
}

// widen lets state sinks and snapshots, which want every group that this version knows, share the feeds' pages.
func widen(groups iggy.Groups) iggy.Groups {
	if groups == iggy.Known {
		return iggy.All
	}
	return groups
}

// ofNewerGroup allows for a record that the server cannot name, whose group is a code from 1 on.
func ofNewerGroup(r iggy.Record) bool {
	if iggy.GroupNamed(r.Group) != 0 {
		return false
	}
	code, _ := strconv.Atoi(r.Group)
	return code < 1 || code > len(iggy.Known.Names())
}

func unpackedSize(records []iggy.Record) int {
	size := pageOverhead
	for i := range records {
		size += recordOverhead + len(records[i].Raw)
	}
	return size
}

// packedRecords are compressed, so that a full buffer takes no more memory than
// its size says, even with the garbage collector's slack.
type packedRecords struct {
	data []byte
	// size is what counts against the buffer, and holders is the number of readers that have them.
	size, holders int
}

func pack(records []iggy.Record) *packedRecords {
	var plain []byte
	for i := range records {
		plain = append(binary.AppendUvarint(plain, uint64(len(records[i].Raw))), records[i].Raw...)
	}
	data := slices.Clone(s2.Encode(nil, plain))
	return &packedRecords{data: data, size: max(len(plain), 2*len(data)+pageOverhead)}
}

func (p *packedRecords) unpack() (records []iggy.Record, err error) {
	plain, err := s2.Decode(nil, p.data)
	for err == nil && len(plain) > 0 {
		size, n := binary.Uvarint(plain)
		var record iggy.Record
		record, err = iggy.ParseRecord(plain[n : n+int(size)])
		records, plain = append(records, record), plain[n+int(size):]
	}
	return records, err
}
