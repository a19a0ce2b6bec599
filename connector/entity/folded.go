package entity

import (
	"math"
	"slices"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector/iggy"
)

// remembered is how many records can be told from others with their op. One that goes back further is taken for a repeat.
const remembered = 1024

// foldedRecords knows which records of one history have been folded, since two epochs can hold the same.
type foldedRecords struct {
	// All up to floor are done, and so are the recent ones, of which highest is the latest in the log.
	floor, highest progress.Mark
	recent         []progress.Mark
}

func foldedUpTo(op uint64) foldedRecords {
	end := progress.Mark{Op: op, Ordinal: math.MaxUint32}
	return foldedRecords{floor: end, highest: end}
}

// An arrival is where a record stands in the log to those that were folded.
type arrival int

const (
	// onTime comes after them all.
	onTime arrival = iota
	// again is one of them.
	again
	// late is new, and should have come earlier.
	late
)

// admit notes r.
func (l *foldedRecords) admit(r iggy.Record) arrival {
	mark := progress.MarkOf(r)
	arrived := late
	switch {
	case l.highest.Before(mark):
		l.highest, arrived = mark, onTime
	case !l.floor.Before(mark), slices.Contains(l.recent, mark):
		return again
	}
	l.recent = append(l.recent, mark)
	if len(l.recent) > remembered {
		l.floor, l.recent = l.recent[0], l.recent[1:]
	}
	return arrived
}
