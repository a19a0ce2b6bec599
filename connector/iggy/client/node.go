package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"iggybridge/connector/iggy"
)

// A node is one Iggy server. A login token is valid only on the node that issued it.
type node struct {
	url         string
	http        *http.Client
	credentials func() (Credentials, error)
	maxResponse int64
	refusals    refusals
	clockAhead  atomic.Int64 // a time.Duration

	loginTurn chan struct{} // a lock that a context can give up on; it guards token
	token     string
}

// passingBehindLimit is how long a node that has all the ops may answer Behind to a page of a listing.
const passingBehindLimit = 3 * time.Second

// read asks for one page, and holds it to the history and the head that q demands.
func (n *node) read(ctx context.Context, q iggy.Query) (iggy.Page, error) {
	page, err := n.readPastBehind(ctx, q)
	n.refusals.note(err)
	if err != nil {
		return iggy.Page{}, n.failed(err)
	}
	if page.Damage != nil {
		page.Damage = n.failed(page.Damage)
		page.Next = q.After
	}
	switch {
	case page.Status == iggy.OK && q.LogID != "" && page.LogID != q.LogID:
		return iggy.Page{Status: iggy.Reset, LogID: page.LogID, HeadOp: page.HeadOp}, nil
	case page.Status == iggy.OK && page.HeadOp < q.MinHead:
		return iggy.Page{Status: iggy.Behind, LogID: page.LogID, HeadOp: page.HeadOp}, nil
	}
	return page, nil
}

// failed names the node in err, and drops its idle connections: its name may
// lead elsewhere by now, which only a new connection finds out.
func (n *node) failed(err error) error {
	n.http.CloseIdleConnections()
	return &NodeError{URL: n.url, Err: err}
}

// readPastBehind asks again for as long as the node is behind only in passing.
func (n *node) readPastBehind(ctx context.Context, q iggy.Query) (iggy.Page, error) {
	page, err := n.readOnce(ctx, q)
	deadline := time.Now().Add(passingBehindLimit)
	wait := 5 * time.Millisecond
	for err == nil && behindInPassing(q, page) && time.Now().Before(deadline) {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return iggy.Page{}, ctx.Err()
		}
		page, err = n.readOnce(ctx, q)
		wait = min(2*wait, 200*time.Millisecond)
	}
	return page, err
}

// behindInPassing reports whether a healthy node has answered a listing with Behind,
// because its table of clients runs ahead of its state for a moment. A node that was
// restored is another matter: the listing's earlier pages do not describe it, even once it has caught up.
func behindInPassing(q iggy.Query, p iggy.Page) bool {
	if q.From != iggy.Current || p.Status != iggy.Behind {
		return false
	}
	canTellARestore := q.Token == "" || q.MinHead > 0
	sameHistory := p.LogID != "" && (q.LogID == "" || q.LogID == p.LogID)
	return canTellARestore && sameHistory && p.HeadOp >= q.MinHead
}

func (n *node) readOnce(ctx context.Context, q iggy.Query) (iggy.Page, error) {
	query, err := q.Encode()
	if err != nil {
		return iggy.Page{}, err
	}
	body, err := n.get(ctx, "/metadata/changes?"+query)
	if err != nil {
		return iggy.Page{}, err
	}
	page, err := q.ParseAnswer(body)
	if err != nil {
		return iggy.Page{}, fmt.Errorf("the answer is not a page of the change log: %w", err)
	}
	return page, nil
}

// get logs in again, once, if a token that it had before is refused.
func (n *node) get(ctx context.Context, path string) ([]byte, error) {
	var refused string
	for {
		token, fresh, err := n.bearer(ctx, refused)
		if err != nil {
			return nil, fmt.Errorf("logging in: %w", err)
		}
		body, err := n.call(ctx, request{method: http.MethodGet, path: path, bearer: token, secrets: []string{token}})
		if !isUnauthorized(err) {
			return body, err
		}
		if fresh || refused != "" {
			return nil, fmt.Errorf("%w (%w)", errLoginNotHonoured, err)
		}
		refused = token
	}
}

// A request is one call of Iggy's API.
type request struct {
	method, path string
	bearer       string
	payload      []byte // JSON, or nil
	// secrets are kept out of an error, should the answer echo them.
	secrets []string
}

func (n *node) call(ctx context.Context, r request) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, r.method, n.url+r.path, bytes.NewReader(r.payload))
	if err != nil {
		return nil, err
	}
	if r.bearer != "" {
		req.Header.Set("Authorization", "Bearer "+r.bearer)
	}
	if r.payload != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	asked := time.Now()
	resp, err := n.http.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, explain(req, failed.Err) // without the URL, whose cursor would make each report look new
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	n.compareClocks(resp.Header, asked)
	if resp.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(io.LimitReader(resp.Body, 4<<10)) // the status says enough if this fails
		return nil, nameProxy(req, newAPIError(r, resp.StatusCode, body))
	}
	return n.readBody(resp)
}

func (n *node) readBody(resp *http.Response) ([]byte, error) {
	// Chunks are joined only at the end, so that an endless answer costs no
	// more memory than the limit. One of known length takes a single chunk.
	var chunks [][]byte
	var total int64
	for max(total, resp.ContentLength) <= n.maxResponse {
		size := min(total+4<<10, 256<<10)
		if resp.ContentLength >= 0 {
			size = resp.ContentLength + 1 // one more, to meet the end
		}
		chunk := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
		read, err := io.CopyN(chunk, resp.Body, size)
		chunks = append(chunks, chunk.Bytes())
		total += read
		if total > n.maxResponse {
			break
		}
		if err == nil {
			continue
		}
		if !errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("reading the answer: %w", err)
		}
		if len(chunks) == 1 {
			return chunks[0], nil
		}
		return bytes.Join(chunks, nil), nil
	}
	return nil, fmt.Errorf("the answer is larger than %d bytes: if it is really Iggy's, raise BRIDGE_IGGY_MAX_RESPONSE", n.maxResponse)
}
