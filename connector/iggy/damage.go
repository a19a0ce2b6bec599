package iggy

import (
	"fmt"
	"regexp"
	"slices"
)

// A recordError is a record of a page that cannot be read.
type recordError struct {
	op      uint64 // zero if not even that could be read
	afterOp uint64 // of the record before it, or zero for the first
	offset  int    // where the record before it ends
	cause   error
}

func (e *recordError) Error() string {
	which := "the first record of the page"
	if e.op != 0 {
		which = fmt.Sprint("the record of op ", e.op)
	} else if e.afterOp != 0 {
		which = fmt.Sprint("the record after op ", e.afterOp)
	}
	return fmt.Sprintf("%s is damaged: %v", which, e.cause)
}

// records reads a page's records, and fails with a *recordError at the first that is not one.
func (s *scanner) records(expected int) []Record {
	all := slices.Grow([]Record(nil), expected)
	offset := s.at
	s.array(func() {
		if s.err != nil {
			return
		}
		r := s.record()
		if s.err == nil {
			all = append(all, r)
			offset = s.at
			return
		}
		bad := &recordError{op: r.Op, offset: offset, cause: s.err}
		if len(all) > 0 {
			bad.afterOp = all[len(all)-1].Op
		}
		s.err = bad
	})
	return all
}

// endOfRecords finds where a page goes on after its records. No name can imitate it, since quotes in a string are escaped.
var endOfRecords = regexp.MustCompile(
	`\]\s*(\}\s*$|,\s*"(status|phase|log_id|oldest_op|retained_since|head_op|next|has_more|items|current_page_token)"\s*:)`)

// salvage returns the records before a bad one, if there are some and the rest of the page is sound.
func salvage(body []byte, bad *recordError) (Page, error) {
	rest := body[bad.offset:]
	end := endOfRecords.FindIndex(rest)
	if end == nil || bad.afterOp == 0 {
		return Page{}, bad
	}
	withoutDamage := slices.Concat(body[:bad.offset], rest[end[0]:])
	page, err := parsePage(withoutDamage, changesPhase)
	if err != nil || page.Status != OK {
		return Page{}, bad
	}
	page.Next = "" // the server's cursor lies beyond the damage
	page.HasMore = true
	page.Damage = bad
	return page, nil
}
