package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"iggybridge/connector/iggy"
)

const (
	// doubtLimit is how long a node that is down or behind can put off a rebuild.
	doubtLimit = 15 * time.Second
	// hedgeDelay is how long a node may be silent before the others are asked too.
	hedgeDelay = time.Second
	// surveyInterval is how often the other nodes are asked for their heads.
	surveyInterval = time.Second
)

// A Reader reads from whichever node serves its cursor best. It stays with a
// node until that one fails, cannot serve the cursor, or falls behind another.
// It is not safe for concurrent use: take one for each cursor.
type Reader struct {
	client  *Client
	current *node

	doubtLimit time.Duration
	doubtSince time.Time // when a node first said Expired or Reset; zero after an OK

	heads      chan answer    // what surveys found
	surveying  map[*node]bool // so that a node that hangs collects no requests
	surveyedAt time.Time
}

type answer struct {
	node *node
	page iggy.Page
	err  error
}

func (a answer) is(status iggy.Status) bool { return a.err == nil && a.page.Status == status }

// Reader returns a new reader.
func (c *Client) Reader() *Reader {
	return &Reader{
		client:     c,
		current:    c.nodes[0],
		doubtLimit: doubtLimit,
		heads:      make(chan answer, len(c.nodes)),
		surveying:  map[*node]bool{},
	}
}

// Read returns one page. Its status speaks for the cluster: Expired or Reset
// only if no node can serve the query (see [iggy.ErrUndecided]), and Behind only if
// every node is. A page of a listing that a healthy node answers with Behind is
// asked for again, provided that q has the LogID and MinHead of the page before.
func (r *Reader) Read(ctx context.Context, q iggy.Query) (iggy.Page, error) {
	if _, err := q.Encode(); err != nil {
		return iggy.Page{}, err
	}
	// These heads were seen about a survey interval before the read below, so a
	// node whose head is then lower has more than replication lag.
	var heads []answer
	surveyDue := time.Since(r.surveyedAt) >= surveyInterval
	if surveyDue {
		heads = r.surveyed()
	}

	asked, answers := time.Now(), r.gather(ctx, q)
	best := slices.MinFunc(answers, func(a, b answer) int { return compare(q, a, b) })
	if !best.is(iggy.OK) {
		return r.verdict(answers, asked)
	}
	r.move(best.node, "it serves the cursor best")
	r.doubtSince = time.Time{}

	newest := best.page.HeadOp
	for _, head := range heads {
		if head.is(iggy.OK) && head.page.LogID == best.page.LogID && head.page.HeadOp > newest {
			newest = head.page.HeadOp
			r.move(head.node, "it is ahead")
			best.page.HasMore = best.page.HasMore || q.After != ""
		}
	}
	if surveyDue {
		r.survey(ctx)
	}
	return best.page, nil
}

func (r *Reader) move(to *node, why string) {
	if to != r.current {
		r.client.log.Info("moving to another Iggy node", "from", r.current.url, "to", to.url, "because", why)
		r.current = to
	}
}

// gather asks the current node and, if that one is slow or cannot serve q, all
// the others at once. One OK is enough, except where the nodes must be compared.
func (r *Reader) gather(ctx context.Context, q iggy.Query) (answers []answer) {
	nodes, first, arrived := r.client.nodes, r.current, make(chan answer, len(r.client.nodes))
	if len(nodes) == 1 {
		ask(ctx, first, q, arrived)
		return []answer{<-arrived}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	askOnce := map[*node]func(){}
	for _, n := range nodes {
		askOnce[n] = sync.OnceFunc(func() { go ask(ctx, n, q, arrived) })
	}
	askOthers := func(needed bool) {
		for _, n := range nodes {
			if needed || !n.refusals.paused() {
				askOnce[n]()
			}
		}
	}
	defer time.AfterFunc(hedgeDelay, func() { askOthers(false) }).Stop()
	askOnce[first]()

	doubtEnds := cmp.Or(r.doubtSince, time.Now()).Add(r.doubtLimit)
	for range nodes {
		a := <-arrived
		if slices.ContainsFunc(answers, func(other answer) bool { return a.trails(other, q) }) {
			a.page.Status = iggy.Behind
		}
		if answers = append(answers, a); a.is(iggy.OK) && a.page.Damage == nil && q.From != iggy.Earliest && !q.Newest {
			break
		}
		askOthers(true)
		if a.err == nil && !a.is(iggy.Behind) { // there is an answer to fall back on
			defer time.AfterFunc(max(time.Until(doubtEnds), hedgeDelay), cancel).Stop()
		}
	}
	return answers
}

// trails reports whether a has nothing after the cursor, while another node is
// further on and has lost it. Such an OK would hide the loss for as long as its node is cut off.
func (a answer) trails(other answer, q iggy.Query) bool {
	return a.is(iggy.OK) && a.page.Next == q.After && !a.page.HasMore &&
		(other.is(iggy.Expired) || other.is(iggy.Reset)) && other.page.LogID == a.page.LogID && other.page.HeadOp > a.page.HeadOp
}

func ask(ctx context.Context, n *node, q iggy.Query, to chan<- answer) {
	page, err := n.read(ctx, q)
	to <- answer{n, page, err}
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

// verdict sums up answers of which none is OK.
func (r *Reader) verdict(answers []answer, asked time.Time) (iggy.Page, error) {
	var (
		lost    *answer
		waiting []error // why each of the other nodes has no say
		behind  int
	)
	allRefuse := !slices.ContainsFunc(answers, func(a answer) bool { return !errors.Is(a.err, iggy.ErrRefused) })
	for _, a := range answers {
		switch {
		case errors.Is(a.err, iggy.ErrRefused) && !allRefuse: // another node may only be starting
			waiting = append(waiting, errors.New(a.err.Error()))
		case a.err != nil:
			waiting = append(waiting, a.err)
		case a.is(iggy.Behind):
			behind++
			waiting = append(waiting, fmt.Errorf("iggy %s: behind, at op %d", a.node.url, a.page.HeadOp))
		case lost == nil || a.is(iggy.Expired): // a node that says Expired still knows the history
			lost = &a
		}
	}
	switch {
	case behind == len(answers):
		return answers[0].page, nil
	case lost == nil:
		return iggy.Page{}, errors.Join(waiting...)
	case r.doubtSince.IsZero():
		r.doubtSince = asked
	}
	r.move(lost.node, "it answers")
	if len(waiting) > 0 && time.Since(r.doubtSince) < r.doubtLimit {
		return iggy.Page{}, fmt.Errorf("iggy %s: %s; %w: %w", lost.node.url, lost.page.Status, iggy.ErrUndecided, errors.Join(waiting...))
	}
	return lost.page, nil
}

// survey asks the other nodes for their heads in the background. A node that
// is cut off from its cluster keeps answering OK, and only this reveals it.
func (r *Reader) survey(ctx context.Context) {
	r.surveyedAt = time.Now()
	for _, n := range r.client.nodes {
		if n != r.current && !r.surveying[n] && !n.refusals.paused() {
			r.surveying[n] = true
			go ask(ctx, n, iggy.Query{From: iggy.Latest, Limit: 1}, r.heads)
		}
	}
}

func (r *Reader) surveyed() []answer {
	var heads []answer
	for range len(r.heads) {
		head := <-r.heads
		delete(r.surveying, head.node)
		heads = append(heads, head)
	}
	return heads
}
