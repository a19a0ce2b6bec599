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

// LastEvicted returns the last op that the server no longer has, or zero.
func (p Page) LastEvicted() uint64 { return max(p.OldestOp, 1) - 1 }

// smallRecord is about the least that a record takes, in bytes.
const smallRecord = 200

// ParseAnswer reads the server's answer to q. It takes nothing on trust: whatever a proxy
// or a broken server sends must not pass for an empty page. The page shares memory with body.
func (q Query) ParseAnswer(body []byte) (Page, error) {
	if q.From == Current {
		return parsePage(body, currentPhase)
	}
	page, err := parsePage(body, changesPhase)
	if bad, ok := errors.AsType[*recordError](err); ok {
		return salvage(body, bad)
	}
	return page, err
}

// A phase is the server's word for what a page holds.
type phase string

const (
	changesPhase phase = "changes" // records
	currentPhase phase = "current" // items
)

// An answer is a page as it was sent, before it is checked.
type answer struct {
	page  Page
	phase phase
	next  string
	token string
	// fields are the names that came, of those that this version knows.
	fields []string
}

// parsePage accepts only a page that is sound throughout.
func parsePage(body []byte, want phase) (Page, error) {
	a, err := scanAnswer(body)
	if err != nil {
		return Page{}, err
	}
	if err := a.checkFields(want); err != nil {
		return Page{}, err
	}
	switch a.page.Status {
	case OK:
		return a.okPage(want)
	case Behind, Expired, Reset:
		page := a.page
		page.Records = nil
		page.Items = nil
		page.HasMore = false
		return page, nil
	default:
		return Page{}, errors.New("the status is not one that this version knows")
	}
}

func scanAnswer(body []byte) (answer, error) {
	const knownFields = 11
	a := answer{fields: make([]string, 0, knownFields)}
	s := newScanner(body)
	s.object(func(name []byte) {
		field := string(name)
		switch field {
		case "status":
			a.page.Status = Status(s.text())
		case "phase":
			a.phase = phase(s.text())
		case "log_id":
			a.page.LogID = s.text()
		case "oldest_op":
			a.page.OldestOp = s.number()
		case "retained_since":
			a.page.RetainedSince = s.number()
		case "head_op":
			a.page.HeadOp = s.number()
		case "next":
			a.next = s.text()
		case "has_more":
			a.page.HasMore = s.boolean()
		case "records":
			expected := min(len(body)/smallRecord, MaxLimit)
			a.page.Records = s.records(expected)
		case "items":
			s.array(func() { a.page.Items = append(a.page.Items, s.item()) })
		case "current_page_token":
			a.token = s.text()
		default:
			s.value() // a newer server may add fields
			return
		}
		if slices.Contains(a.fields, field) {
			s.fail(fmt.Errorf("%q comes twice", field))
		}
		a.fields = append(a.fields, field)
	})
	err := s.end()
	return a, err
}

// checkFields keeps a field that is missing from being read as zero or empty.
func (a answer) checkFields(want phase) error {
	for _, field := range []string{"status", "phase", "oldest_op", "head_op", "has_more"} {
		if err := a.require(field); err != nil {
			return err
		}
	}
	if a.page.Status != OK {
		return nil
	}
	if want == currentPhase {
		return a.require("items")
	}
	return a.require("records")
}

func (a answer) require(field string) error {
	if !slices.Contains(a.fields, field) {
		return fmt.Errorf("%q is missing", field)
	}
	return nil
}

// okPage checks and adds what only a page of status OK has.
func (a answer) okPage(want phase) (Page, error) {
	page := a.page
	listing := want == currentPhase
	holdsOtherPhase := listing && len(page.Records) > 0 || !listing && len(page.Items) > 0
	if a.phase != want || holdsOtherPhase {
		return Page{}, fmt.Errorf("it is not a page of phase %q", want)
	}
	if !isHex128(page.LogID) {
		return Page{}, errors.New("the log id is not 32 hex digits")
	}
	var err error
	page.Next, err = ParseCursor(a.next)
	if err != nil {
		return Page{}, err
	}
	if listing && page.HasMore {
		page.Token, err = parsePageToken(a.token)
		if err != nil {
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
		followsLast := r.Op > last.Op || r.Op == last.Op && r.Ordinal > last.Ordinal
		if !followsLast || r.Op > p.HeadOp {
			return fmt.Errorf("the record of op %d is out of order", r.Op)
		}
		last = r
	}
	return nil
}
