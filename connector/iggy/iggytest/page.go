package iggytest

import "fmt"

const maxPageBytes = 1 << 20

type status string

const (
	statusOK      status = "ok"
	statusBehind  status = "behind"
	statusExpired status = "expired"
	statusReset   status = "reset"
)

// page is an answer to a query.
type page struct {
	status        status
	phase         string
	logID         uint128
	oldestOp      uint64
	retainedSince uint64
	headOp        uint64
	next          cursor
	hasMore       bool
	token         *pageToken

	entries [][]byte // records or items, as the phase says
	size    int
}

// add reports whether the entry fits. One that is too large for any page comes alone.
func (p *page) add(entry []byte, limit int) bool {
	tooLarge := len(p.entries) > 0 && p.size+len(entry) > maxPageBytes
	if len(p.entries) == limit || tooLarge {
		return false
	}
	p.entries = append(p.entries, entry)
	p.size += len(entry)
	return true
}

func (p *page) encode() []byte {
	logID, next, token := "null", "null", "null"
	if p.logID != (uint128{}) {
		logID = `"` + p.logID.String() + `"`
	}
	if p.status == statusOK || p.status == statusBehind && p.next != (cursor{}) {
		next = `"` + p.next.String() + `"`
	}
	if p.token != nil {
		token = `"` + p.token.String() + `"`
	}
	before, after := `"records":[`, `],"items":[]`
	if p.phase == "current" {
		before, after = `"records":[],"items":[`, `]`
	}

	const envelopeSize = 1024
	b := fmt.Appendf(make([]byte, 0, envelopeSize+p.size+len(p.entries)),
		`{"status":"%s","phase":"%s","log_id":%s,"oldest_op":%d,"retained_since":%d,"head_op":%d,"next":%s,"has_more":%t,%s`,
		p.status, p.phase, logID, p.oldestOp, p.retainedSince, p.headOp, next, p.hasMore, before)
	for i, entry := range p.entries {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(b, entry...)
	}
	return fmt.Appendf(b, `%s,"current_page_token":%s}`, after, token)
}
