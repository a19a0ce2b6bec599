package iggy

import (
	"errors"
	"fmt"
	"math"
	"time"
)

// A Record is one change. Only what places and routes it is decoded.
type Record struct {
	Op uint64
	// Ordinal tells the records of one op apart.
	Ordinal uint32
	// Checksum differs where two histories use the same op.
	Checksum string
	// Timestamp is in microseconds since 1970.
	Timestamp   uint64
	Group, Kind string
	// Subject names the entity by ids, as in "streams/3/topics/0". It is empty
	// for a record that this version does not understand.
	Subject string
	// Raw is the JSON object as the server sent it.
	Raw []byte
}

// An Item is one entity of the current state.
type Item struct {
	// Group is a single group. It and Subject are empty for an item that this
	// version does not understand.
	Group   Groups
	Subject string
	// Raw is the JSON object.
	Raw []byte
}

// ParseRecord decodes one record. The result shares memory with raw.
func ParseRecord(raw []byte) (Record, error) {
	s := newScanner(raw)
	r := s.record()
	if err := s.end(); err != nil {
		return Record{}, fmt.Errorf("malformed record: %w", err)
	}
	return r, nil
}

// ParseItem decodes one item. The result shares memory with raw.
func ParseItem(raw []byte) (Item, error) {
	s := newScanner(raw)
	item := s.item()
	if err := s.end(); err != nil {
		return Item{}, fmt.Errorf("malformed item: %w", err)
	}
	return item, nil
}

func (s *scanner) record() Record {
	var (
		r          Record
		ordinal    uint64
		hasOrdinal bool
		hasTime    bool
		entity     ids
	)
	r.Raw = s.object(func(name []byte) {
		switch string(name) {
		case "op":
			r.Op = s.number()
		case "ordinal":
			ordinal = s.number()
			hasOrdinal = true
		case "checksum":
			r.Checksum = s.text()
		case "timestamp":
			r.Timestamp = s.number()
			hasTime = true
		case "group":
			r.Group = sharedName(s.value())
		case "kind":
			r.Kind = sharedName(s.value())
		default:
			entity.note(name, s.value())
		}
	})
	r.Ordinal = uint32(ordinal)
	placed := r.Op != 0 && hasOrdinal && ordinal <= math.MaxUint32 && isHex128(r.Checksum)
	described := hasTime && r.Group != "" && r.Kind != ""
	if !placed || !described {
		s.fail(errors.New("a record lacks its op, ordinal, checksum, timestamp, group or kind"))
	}
	r.Subject = entity.subject(entityOf(r.Group, r.Kind))
	return r
}

func (s *scanner) item() Item {
	var (
		group  string
		entity ids
	)
	raw := s.object(func(name []byte) {
		if string(name) == "group" {
			group = sharedName(s.value())
		} else {
			entity.note(name, s.value())
		}
	})
	if group == "" {
		s.fail(errors.New("an item lacks its group"))
	}
	subject := entity.subject(GroupNamed(group))
	if subject == "" {
		return Item{Raw: raw}
	}
	return Item{Group: GroupNamed(group), Subject: subject, Raw: raw}
}

func isHex128(text string) bool {
	for _, c := range []byte(text) {
		if !isHexDigit(c) {
			return false
		}
	}
	return len(text) == 32
}

// lastTimestamp is the end of the year 9999, where RFC 3339 ends.
const lastTimestamp = 253402300799_999999

// Time returns the timestamp, or the zero time if that is after the year 9999.
func (r Record) Time() time.Time {
	if r.Timestamp > lastTimestamp {
		return time.Time{}
	}
	return time.UnixMicro(int64(r.Timestamp))
}
