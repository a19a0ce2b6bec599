package progress

import (
	"cmp"
	"fmt"
	"math"

	"iggybridge/connector/iggy"
)

// Scope says which records follow a position.
type Scope string

const (
	// Nowhere is no place to read from: a start or a rebuild must give one.
	Nowhere Scope = ""
	// Live follows all of the feed's groups.
	Live Scope = "live"
	// Rescue follows only the resource groups, because activity history has expired.
	Rescue Scope = "rescue"
	// Early follows only the resource groups, up to where activity history begins.
	Early Scope = "early"
)

// A Position is a place in Iggy's log. A cursor can only name the end of a
// page, so a place inside one is the cursor before it and a record to skip to.
type Position struct {
	LogID string `json:"log_id,omitempty"`
	Scope Scope  `json:"scope"`
	// Cursor is empty to read from the earliest record.
	Cursor iggy.Cursor `json:"cursor,omitempty"`
	// SkipTo is the last record that was published, if reading from Cursor will
	// return it again. Not meeting it there means that the history is another one.
	SkipTo Mark `json:"skip_to,omitzero"`
	// Resource is the last resource record that was published: a rescue skips to
	// it. Without a checksum it is no record, only the op at which the feed began.
	Resource Mark `json:"resource,omitzero"`
	// Done is the op up to which the feed is complete.
	Done uint64 `json:"done"`
	// Seen is the highest op that the feed has shown, perhaps in part, or at which
	// a node reported a loss. A node whose head is lower is not listened to.
	Seen uint64 `json:"seen"`
	// Start is the op after which a feed from the earliest record carries all of
	// its groups. A node that retains more still has older activity records.
	Start uint64 `json:"start,omitempty"`
	// Since holds back older records, in microseconds since 1970, until the first rebuild.
	Since uint64 `json:"since,omitempty"`
}

// At returns the position of a feed that begins after op.
func At(logID string, cursor iggy.Cursor, op uint64) Position {
	return Position{LogID: logID, Scope: Live, Cursor: cursor, Resource: Mark{Op: op, Ordinal: math.MaxUint32}, Done: op, Seen: op}
}

// A Mark identifies one record in one history.
type Mark struct {
	Op       uint64 `json:"op"`
	Ordinal  uint32 `json:"ordinal"`
	Checksum string `json:"checksum"`
}

// MarkOf returns the mark of r.
func MarkOf(r iggy.Record) Mark { return Mark{r.Op, r.Ordinal, r.Checksum} }

// Before reports whether m comes earlier in the log than other.
func (m Mark) Before(other Mark) bool {
	return cmp.Or(cmp.Compare(m.Op, other.Op), cmp.Compare(m.Ordinal, other.Ordinal)) < 0
}

// Query asks for what follows p in a feed of these groups.
func (p Position) Query(groups iggy.Groups) iggy.Query {
	q := iggy.Query{After: p.Cursor, Groups: groups, Limit: iggy.MaxLimit, LogID: p.LogID, MinHead: p.Seen}
	if p.Cursor == "" {
		q.From = iggy.Earliest
	}
	if p.Scope != Live {
		q.Groups &= iggy.Resource
	}
	return q
}

// Pass moves p over one record of the page after its cursor.
func (p *Position) Pass(r iggy.Record) {
	p.SkipTo = MarkOf(r)
	if iggy.Resource.Has(iggy.GroupNamed(r.Group)) {
		p.Resource = p.SkipTo
	}
	p.Complete(r.Op - 1)
	p.Seen = max(p.Seen, r.Op)
}

// Complete notes that nothing is left to publish up to op.
func (p *Position) Complete(op uint64) {
	p.Done, p.Seen = max(p.Done, op), max(p.Seen, op)
}

// Rewind makes p read the resource ring again from its earliest record.
func (p *Position) Rewind() {
	p.Cursor = ""
	p.SkipTo = p.Resource
	if isRecord := p.Resource.Checksum != ""; !isRecord {
		p.SkipTo = Mark{}
	}
}

// Abandon gives up the place, and keeps what stops the feed from going backwards.
func (p *Position) Abandon() { *p = Position{LogID: p.LogID, Seen: p.Seen} }

func (p Position) validate() error {
	switch p.Scope {
	case Nowhere, Live, Rescue, Early:
	default:
		return fmt.Errorf("%q is not a scope", p.Scope)
	}
	if p.Cursor == "" {
		return nil
	}
	_, err := iggy.ParseCursor(string(p.Cursor))
	return err
}
