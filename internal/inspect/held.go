package inspect

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"iggybridge/connector/consumer"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
)

// A heldLog is the records that the server still holds, up to an op.
type heldLog struct {
	logID   string
	records map[recordPlace]heldRecord
	// oldest has, for each ring, the op from which it is whole.
	oldest map[iggy.Groups]uint64
	newest uint64
}

type recordPlace struct {
	op      uint64
	ordinal uint32
}

type heldRecord struct {
	group    iggy.Groups
	checksum string
	digest   [sha256.Size]byte
}

func newHeldLog(logID string, newest uint64) *heldLog {
	return &heldLog{logID: logID, newest: newest, records: map[recordPlace]heldRecord{}, oldest: map[iggy.Groups]uint64{}}
}

// add takes the records of each ring oldest first.
func (h *heldLog) add(ring iggy.Groups, r iggy.Record) {
	h.oldest[ring] = cmp.Or(h.oldest[ring], r.Op)
	h.records[recordPlace{r.Op, r.Ordinal}] = heldRecord{iggy.GroupNamed(r.Group), r.Checksum, digestOf(event.Change(r))}
}

// digestOf covers the record's bytes, and the attributes that readers take in place of its fields.
func digestOf(change event.Event) [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %d %s", change.ID, change.Type, change.Time.UnixMicro(), change.Data))
}

// wouldHold reports whether the server would still have a record, if it ever had.
func (h *heldLog) wouldHold(r iggy.Record) bool {
	for ring, oldest := range h.oldest {
		if ring.Has(iggy.GroupNamed(r.Group)) {
			return oldest <= r.Op && r.Op <= h.newest
		}
	}
	return false
}

// A changeComparison holds a feed's changes against the server's records, byte for byte.
type changeComparison struct {
	held *heldLog
	// equal holds the places at which the feed has the server's record, and altered those at which it has other bytes for it.
	equal, altered map[recordPlace]bool
	// differences are those of altered. No loss excuses them.
	differences []string
	// unknown names the changes that the server lacks. If it was restored, a loss follows them.
	unknown []string
	// wholeAfter is the op of a snapshot after which the feed must have every record of groups, which is empty during a loss.
	wholeAfter uint64
	groups     iggy.Groups
}

func newChangeComparison(held *heldLog) *changeComparison {
	return &changeComparison{held: held, equal: map[recordPlace]bool{}, altered: map[recordPlace]bool{}}
}

// take is given each event of the feed, and the view after it.
func (c *changeComparison) take(e consumer.Event, place event.Place, view consumer.View) {
	followsLoss := place == event.AfterGap || place == event.InOrder && announcesLoss(e)
	if followsLoss {
		c.unknown = nil
		c.groups = 0
	}
	if e.LogID != c.held.logID {
		return
	}
	endsSnapshot := e.Completed != nil && view.Current() && place != event.Repeat
	if endsSnapshot && view.Groups() != c.groups {
		c.wholeAfter = view.Op()
		c.groups = view.Groups()
	}
	if e.Kind() == event.KindChange {
		c.compare(e.Event, place)
	}
}

func (c *changeComparison) compare(change event.Event, place event.Place) {
	record, err := iggy.ParseRecord(change.Data)
	if err != nil {
		c.differences = append(c.differences, fmt.Sprintf("altered: change %.80q holds no record: %s", change.ID, printable(change.Data)))
		return
	}
	at := recordPlace{record.Op, record.Ordinal}
	held, isHeld := c.held.records[at]
	switch {
	case isHeld && held.digest == digestOf(change):
		c.equal[at] = true
	case isHeld && held.checksum == record.Checksum:
		c.altered[at] = true
		c.differences = append(c.differences, fmt.Sprintf("altered: change %.80q is not byte for byte the server's record of op %d: the feed has %s",
			change.ID, record.Op, printable(change.Data)))
	case place != event.Repeat && c.held.wouldHold(record):
		c.unknown = append(c.unknown, fmt.Sprintf("unknown: change %.80q is not in the server's log, which still holds op %d: the feed has %s",
			change.ID, record.Op, printable(change.Data)))
	}
}

// judge adds the differences to v, for a feed that has every record up to an op.
func (c *changeComparison) judge(wholeUpTo uint64, v *verdict) {
	v.equalChanges = len(c.equal)
	v.differences = slices.Concat(v.differences, c.differences, c.unknown)
	var lacking []uint64
	for at, record := range c.held.records {
		isOwed := c.wholeAfter < at.op && at.op <= wholeUpTo && c.groups.Has(record.group)
		if isOwed && !c.equal[at] && !c.altered[at] {
			lacking = append(lacking, at.op)
		}
	}
	if len(lacking) > 0 {
		v.addf("left out: the feed lacks %d of the server's records, from op %d on, and announces no loss", len(lacking), slices.Min(lacking))
	}
}
