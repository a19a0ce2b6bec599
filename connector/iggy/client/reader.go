package client

import (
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

	asked := time.Now()
	answers := r.gather(ctx, q)
	best := slices.MinFunc(answers, func(a, b answer) int { return compare(q, a, b) })
	if !best.is(iggy.OK) {
		return r.verdict(answers, asked)
	}
	r.move(best.node, "it serves the cursor best")
	r.doubtSince = time.Time{}

	page := best.page
	newest := page.HeadOp
	for _, head := range heads {
		isAhead := head.is(iggy.OK) && head.page.LogID == page.LogID && head.page.HeadOp > newest
		if !isAhead {
			continue
		}
		newest = head.page.HeadOp
		r.move(head.node, "it is ahead")
		if q.After != "" {
			page.HasMore = true
		}
	}
	if surveyDue {
		r.survey(ctx)
	}
	return page, nil
}

func (r *Reader) move(to *node, why string) {
	if to != r.current {
		r.client.log.Info("moving to another Iggy node", "from", r.current.url, "to", to.url, "because", why)
		r.current = to
	}
}

// gather asks the current node and, if that one is slow or cannot serve q, all
// the others at once. One OK is enough, except where the nodes must be compared.
func (r *Reader) gather(ctx context.Context, q iggy.Query) []answer {
	nodes := r.client.nodes
	if len(nodes) == 1 {
		return []answer{ask(ctx, r.current, q)}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	arrived := make(chan answer, len(nodes))
	askOnce := map[*node]func(){}
	for _, n := range nodes {
		askOnce[n] = sync.OnceFunc(func() {
			go func() { arrived <- ask(ctx, n, q) }()
		})
	}
	hedge := time.AfterFunc(hedgeDelay, func() {
		for _, n := range nodes {
			if !n.refusals.paused() {
				askOnce[n]()
			}
		}
	})
	defer hedge.Stop()
	askOnce[r.current]()

	mustCompare := q.From == iggy.Earliest || q.Newest
	doubtEnds := r.doubtEnds()
	var answers []answer
	for range nodes {
		a := <-arrived
		if slices.ContainsFunc(answers, func(other answer) bool { return a.trails(other, q) }) {
			a.page.Status = iggy.Behind
		}
		answers = append(answers, a)
		if a.is(iggy.OK) && a.page.Damage == nil && !mustCompare {
			break
		}
		for _, n := range nodes {
			askOnce[n]()
		}
		canFallBackOnIt := a.err == nil && !a.is(iggy.Behind)
		if canFallBackOnIt {
			patience := max(time.Until(doubtEnds), hedgeDelay)
			giveUp := time.AfterFunc(patience, cancel)
			defer giveUp.Stop()
		}
	}
	return answers
}

// doubtEnds returns when a node that has no say stops putting off a rebuild.
func (r *Reader) doubtEnds() time.Time {
	if r.doubtSince.IsZero() {
		return time.Now().Add(r.doubtLimit)
	}
	return r.doubtSince.Add(r.doubtLimit)
}

// verdict sums up answers of which none is OK.
func (r *Reader) verdict(answers []answer, asked time.Time) (iggy.Page, error) {
	var (
		lost    *answer // of a node that has lost the cursor
		waiting []error // why each of the other nodes has no say
		behind  int
	)
	someDoNotRefuse := slices.ContainsFunc(answers, func(a answer) bool { return !a.isRefusal() })
	for _, a := range answers {
		switch {
		case a.isRefusal() && someDoNotRefuse:
			waiting = append(waiting, loneRefusalError{refusal: a.err})
		case a.err != nil:
			waiting = append(waiting, a.err)
		case a.is(iggy.Behind):
			behind++
			waiting = append(waiting, fmt.Errorf("iggy %s: behind, at op %d", a.node.url, a.page.HeadOp))
		case lost == nil || a.is(iggy.Expired): // a node that says Expired still knows the history
			lost = &a
		}
	}
	if behind == len(answers) {
		return answers[0].page, nil
	}
	if lost == nil {
		return iggy.Page{}, errors.Join(waiting...)
	}

	if r.doubtSince.IsZero() {
		r.doubtSince = asked
	}
	r.move(lost.node, "it answers")
	anotherMayYetServe := len(waiting) > 0 && time.Now().Before(r.doubtEnds())
	if anotherMayYetServe {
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
			go func() { r.heads <- ask(ctx, n, iggy.Query{From: iggy.Latest, Limit: 1}) }()
		}
	}
}

// surveyed returns the heads that have arrived since it was last called.
func (r *Reader) surveyed() []answer {
	var heads []answer
	for range len(r.heads) {
		head := <-r.heads
		delete(r.surveying, head.node)
		heads = append(heads, head)
	}
	return heads
}
