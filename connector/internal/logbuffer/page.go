package logbuffer

import (
	"fmt"
	"slices"
	"strconv"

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
	answer Answer
	err    error

	// after is the cursor that the page follows.
	after iggy.Cursor
	// afterOp is an op at or beyond that cursor.
	afterOp uint64
	// afterRecord is the last record before that cursor, if it is known.
	afterRecord progress.Mark
	// skip is how many of the answer's records come before that cursor.
	skip int

	// packed, if set, stands for the answer's records.
	packed *packedRecords
	size   int
}

// open returns the page as the answer to q.
func (p *page) open(q iggy.Query) (Answer, error) {
	a := p.answer
	if p.packed != nil {
		records, err := p.packed.unpack()
		if err != nil {
			return Answer{}, fmt.Errorf("a page was damaged in memory: %w", err)
		}
		a.Records = records
	}
	a.Records = a.Records[p.skip:]

	wasWidened := q.Groups != widen(q.Groups)
	if wasWidened && slices.ContainsFunc(a.Records, ofNewerGroup) {
		a.Records = slices.DeleteFunc(slices.Clone(a.Records), ofNewerGroup)
	}
	if p.isOlderThan(q) {
		a.HasMore = true
	}
	return a, p.err
}

// isOlderThan reports whether the page was fetched before the server had the head that q demands.
func (p *page) isOlderThan(q iggy.Query) bool {
	return p.answer.Status == iggy.OK && p.answer.HeadOp < q.MinHead
}

// widen lets state sinks and snapshots, which want every group that this version knows, share the feeds' pages.
func widen(groups iggy.Groups) iggy.Groups {
	if groups == iggy.Known {
		return iggy.All
	}
	return groups
}

// ofNewerGroup reports whether this version does not know the record's group.
// A server that cannot name a group gives its code instead, which counts from 1.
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
