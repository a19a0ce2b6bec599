package iggy

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// doubtLimit is how long a node that is down or behind can put off a rebuild.
	doubtLimit = 15 * time.Second
	// secondOpinionLimit is how long a node's answer waits for those of the others.
	secondOpinionLimit = 4 * time.Second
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
	page Page
	err  error
}

func (a answer) is(status Status) bool { return a.err == nil && a.page.Status == status }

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
// only if no node can serve the query (see [ErrUndecided]), and Behind only if
// every node is.
func (r *Reader) Read(ctx context.Context, q Query) (Page, error) {
	if _, err := q.encode(); err != nil {
		return Page{}, err
	}
	// These heads were seen about a survey interval before the read below, so a
	// node whose head is then lower has more than replication lag.
	var heads []answer
	surveyDue := time.Since(r.surveyedAt) >= surveyInterval
	if surveyDue {
		heads = r.surveyed()
	}

	page, err := r.current.read(ctx, q)
	best := answer{r.current, page, err}
	if !best.is(OK) || q.From == Earliest {
		asked, answers := time.Now(), r.askOthers(ctx, q, best)
		if best = deepest(answers); !best.is(OK) {
			return r.verdict(answers, asked)
		}
		r.move(best.node, "it can serve the cursor")
	}
	r.doubtSince = time.Time{}

	newest := best.page.HeadOp
	for _, head := range heads {
		if head.is(OK) && head.page.LogID == best.page.LogID && head.page.HeadOp > newest {
			newest = head.page.HeadOp
			r.move(head.node, "it is ahead")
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

// askOthers asks the other nodes at once, and returns their answers after the first.
// One OK is enough, except from Earliest, where the nodes differ in what they retain.
func (r *Reader) askOthers(ctx context.Context, q Query, first answer) []answer {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if first.err == nil {
		defer time.AfterFunc(secondOpinionLimit, cancel).Stop()
	}
	arrived := make(chan answer, len(r.client.nodes))
	for _, n := range r.client.nodes {
		if n != first.node {
			go ask(ctx, n, q, arrived)
		}
	}
	answers := []answer{first}
	for len(answers) < len(r.client.nodes) {
		a := <-arrived
		answers = append(answers, a)
		if a.is(OK) && q.From != Earliest {
			break
		}
	}
	return answers
}

func ask(ctx context.Context, n *node, q Query, to chan<- answer) {
	page, err := n.read(ctx, q)
	to <- answer{n, page, err}
}

// deepest returns the OK answer that reaches furthest back, if there is one.
func deepest(answers []answer) answer {
	best := answers[0]
	for _, a := range answers {
		if a.is(OK) && (!best.is(OK) || a.page.OldestOp < best.page.OldestOp) {
			best = a
		}
	}
	return best
}

// verdict sums up answers of which none is OK.
func (r *Reader) verdict(answers []answer, asked time.Time) (Page, error) {
	var (
		lost    *answer
		waiting []error // why each of the other nodes has no say
		behind  int
	)
	for _, a := range answers {
		switch {
		case a.err != nil:
			waiting = append(waiting, a.err)
		case a.is(Behind):
			behind++
			waiting = append(waiting, fmt.Errorf("iggy %s: behind, at op %d", a.node.url, a.page.HeadOp))
		case lost == nil || a.is(Expired): // a node that says Expired still knows the history
			lost = &a
		}
	}
	switch {
	case behind == len(answers):
		return answers[0].page, nil
	case lost == nil:
		return Page{}, errors.Join(waiting...)
	case r.doubtSince.IsZero():
		r.doubtSince = asked
	}
	r.move(lost.node, "it answers")
	if len(waiting) > 0 && time.Since(r.doubtSince) < r.doubtLimit {
		return Page{}, fmt.Errorf("iggy %s: %s; %w: %w", lost.node.url, lost.page.Status, ErrUndecided, errors.Join(waiting...))
	}
	return lost.page, nil
}

// survey asks the other nodes for their heads in the background. A node that
// is cut off from its cluster keeps answering OK, and only this reveals it.
func (r *Reader) survey(ctx context.Context) {
	r.surveyedAt = time.Now()
	for _, n := range r.client.nodes {
		if n != r.current && !r.surveying[n] {
			r.surveying[n] = true
			go ask(ctx, n, Query{From: Latest, Limit: 1}, r.heads)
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
