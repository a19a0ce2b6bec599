package iggy

import (
	"errors"
	"fmt"
	"slices"
)

// Status says whether a node could answer a query.
type Status string

const (
	// OK is the only status that comes with records, items or a new cursor.
	OK Status = "ok"
	// Behind means that the node has not reached the cursor yet.
	Behind Status = "behind"
	// Expired means that the node no longer retains what follows the cursor.
	Expired Status = "expired"
	// Reset means that the cursor belongs to another history.
	Reset Status = "reset"
)

// A Page is the answer to a [Query]. Check Status first.
type Page struct {
	Status Status
	// LogID names the history in which ops, ids and cursors mean something.
	LogID string
	// OldestOp is one more than the last op that a selected ring evicted from.
	OldestOp uint64
	// RetainedSince is the time after which the selected groups are complete, in microseconds since 1970.
	RetainedSince uint64
	HeadOp        uint64
	// Next also moves over records that were not selected, so keep it even from
	// an empty page. In a listing it is the anchor, from which the changes that
	// make the listing exact are read.
	Next Cursor
	// HasMore is false once nothing selected is missing up to HeadOp.
	// A page can be empty and have more.
	HasMore bool
	Records []Record
	Items   []Item
	// Token continues a listing that has more.
	Token PageToken
	// Damage, if not nil, names a record that could not be read. Records holds only those before it, HasMore is
	// true, and Next is the query's own After, so asking again gives the same records: treat it as a fault once
	// they are used. If the first record is the damaged one, Read fails instead.
	Damage error
}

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

// smallRecord is about the least that a record takes, in bytes.
const smallRecord = 200

// ParseAnswer reads the server's answer to q. It takes nothing on trust: whatever a proxy
// or a broken server sends must not pass for an empty page. The page shares memory with body.
func (q Query) ParseAnswer(body []byte) (Page, error) { return parsePage(body, q.From == Current) }

func parsePage(body []byte, listing bool) (Page, error) {
	page, err := parseWholePage(body, listing)
	if bad, ok := errors.AsType[*recordError](err); ok && !listing {
		return salvage(body, bad)
	}
	return page, err
}

func parseWholePage(body []byte, listing bool) (Page, error) {
	var (
		page  Page
		phase string
		next  string
		token string
		seen  = make([]string, 0, 11)
	)
	s := newScanner(body)
	s.object(func(name []byte) {
		seen = append(seen, string(name))
		switch string(name) {
		case "status":
			page.Status = Status(s.text())
		case "phase":
			phase = s.text()
		case "log_id":
			page.LogID = s.text()
		case "oldest_op":
			page.OldestOp = s.number()
		case "retained_since":
			page.RetainedSince = s.number()
		case "head_op":
			page.HeadOp = s.number()
		case "next":
			next = s.text()
		case "has_more":
			page.HasMore = s.boolean()
		case "records":
			page.Records = s.records(min(len(body)/smallRecord, MaxLimit))
		case "items":
			s.array(func() { page.Items = append(page.Items, s.item()) })
		case "current_page_token":
			token = s.text()
		default:
			seen = seen[:len(seen)-1]
			s.value()
			return
		}
		if slices.Index(seen, string(name)) != len(seen)-1 {
			s.fail(fmt.Errorf("%q comes twice", name))
		}
	})
	if err := s.end(); err != nil {
		return Page{}, err
	}

	required, wantPhase := []string{"status", "phase", "oldest_op", "head_op", "has_more", "records"}, "changes"
	if listing {
		required[len(required)-1], wantPhase = "items", "current"
	}
	if page.Status != OK {
		required = required[:len(required)-1]
	}
	for _, name := range required {
		if !slices.Contains(seen, name) {
			return Page{}, fmt.Errorf("%q is missing", name)
		}
	}
	switch page.Status {
	case Behind, Expired, Reset:
		page.Records, page.Items, page.HasMore = nil, nil, false
		return page, nil
	case OK:
	default:
		return Page{}, errors.New("the status is not one that this version knows")
	}

	if phase != wantPhase || listing && len(page.Records) > 0 || !listing && len(page.Items) > 0 {
		return Page{}, fmt.Errorf("it is not a page of phase %q", wantPhase)
	}
	if !isHex128(page.LogID) {
		return Page{}, errors.New("the log id is not 32 hex digits")
	}
	var err error
	if page.Next, err = ParseCursor(next); err != nil {
		return Page{}, err
	}
	if listing && page.HasMore {
		if page.Token, err = parsePageToken(token); err != nil {
			return Page{}, err
		}
	}
	if err := page.checkOrder(); err != nil {
		return Page{}, err
	}
	return page, nil
}

func (p Page) checkOrder() error {
	var last Record
	for _, r := range p.Records {
		if r.Op < last.Op || r.Op == last.Op && r.Ordinal <= last.Ordinal || r.Op > p.HeadOp {
			return fmt.Errorf("the record of op %d is out of order", r.Op)
		}
		last = r
	}
	return nil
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
		r                   Record
		ordinal             uint64
		hasOrdinal, hasTime bool
		entity              ids
	)
	r.Raw = s.object(func(name []byte) {
		switch string(name) {
		case "op":
			r.Op = s.number()
		case "ordinal":
			ordinal, hasOrdinal = s.number(), true
		case "checksum":
			r.Checksum = s.text()
		case "timestamp":
			r.Timestamp, hasTime = s.number(), true
		case "group":
			r.Group = sharedName(s.value())
		case "kind":
			r.Kind = sharedName(s.value())
		default:
			entity.note(name, s.value())
		}
	})
	r.Ordinal = uint32(ordinal)
	if r.Op == 0 || !hasOrdinal || uint64(r.Ordinal) != ordinal || !isHex128(r.Checksum) || !hasTime || r.Group == "" || r.Kind == "" {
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
