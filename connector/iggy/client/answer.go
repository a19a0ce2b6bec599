package client

import (
	"cmp"
	"context"
	"errors"

	"iggybridge/connector/iggy"
)

// An answer is what one node made of a query.
type answer struct {
	node *node
	page iggy.Page
	err  error
}

func ask(ctx context.Context, n *node, q iggy.Query) answer {
	page, err := n.read(ctx, q)
	return answer{node: n, page: page, err: err}
}

func (a answer) is(status iggy.Status) bool { return a.err == nil && a.page.Status == status }

func (a answer) isRefusal() bool { return errors.Is(a.err, iggy.ErrRefused) }

// hasLostCursor reports whether the node will never serve the query.
func (a answer) hasLostCursor() bool { return a.is(iggy.Expired) || a.is(iggy.Reset) }

// trails reports whether a has nothing after the cursor, while another node is
// further on and has lost it. Such an OK would hide the loss for as long as its node is cut off.
func (a answer) trails(other answer, q iggy.Query) bool {
	hasNothingNew := a.is(iggy.OK) && a.page.Next == q.After && !a.page.HasMore
	otherIsAhead := other.page.LogID == a.page.LogID && other.page.HeadOp > a.page.HeadOp
	return hasNothingNew && otherIsAhead && other.hasLostCursor()
}

// compare puts the better answer first: an OK, then the one that reaches furthest back or on.
func compare(q iggy.Query, a, b answer) int {
	switch {
	case !a.is(iggy.OK):
		return 1
	case !b.is(iggy.OK):
		return -1
	case q.From == iggy.Earliest && a.page.OldestOp != b.page.OldestOp:
		return cmp.Compare(a.page.OldestOp, b.page.OldestOp)
	case a.page.HeadOp == b.page.HeadOp && a.page.Damage == nil && b.page.Damage != nil:
		return -1
	}
	return cmp.Compare(b.page.HeadOp, a.page.HeadOp)
}
