package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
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

	loginTurn chan struct{} // a lock that a context can give up on; it guards token
	token     string
}

// passingBehindLimit is how long a node that has all the ops may answer Behind to a page of a listing.
const passingBehindLimit = 3 * time.Second

// read asks for one page.
func (n *node) read(ctx context.Context, q iggy.Query) (iggy.Page, error) {
	page, err := n.readOnce(ctx, q)
	began := time.Now()
	for wait := 5 * time.Millisecond; err == nil && behindInPassing(q, page) && time.Since(began) < passingBehindLimit; wait = min(2*wait, 200*time.Millisecond) {
		select {
		case <-time.After(wait):
			page, err = n.readOnce(ctx, q)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	n.refusals.note(err)
	if err = cmp.Or(err, page.Damage); err != nil {
		// The node's name may lead elsewhere by now, which only a new connection finds out.
		n.http.CloseIdleConnections()
		err = &NodeError{URL: n.url, Err: err}
	}
	switch {
	case err != nil && page.Damage == nil:
		return iggy.Page{}, err
	case page.Status == iggy.OK && q.LogID != "" && page.LogID != q.LogID:
		return iggy.Page{Status: iggy.Reset, LogID: page.LogID, HeadOp: page.HeadOp}, nil
	case page.Status == iggy.OK && page.HeadOp < q.MinHead:
		return iggy.Page{Status: iggy.Behind, LogID: page.LogID, HeadOp: page.HeadOp}, nil
	case err != nil:
		page.Next, page.Damage = q.After, err
	}
	return page, nil
}

// behindInPassing tells the Behind of a healthy node, whose table of clients runs ahead of its state for a moment,
// from that of a node that was restored. The earlier pages of a listing do not describe that one, even once it has caught up.
func behindInPassing(q iggy.Query, p iggy.Page) bool {
	return q.From == iggy.Current && p.Status == iggy.Behind && (q.Token == "" || q.MinHead > 0) &&
		p.LogID != "" && p.LogID == cmp.Or(q.LogID, p.LogID) && p.HeadOp >= q.MinHead
}

// readOnce logs in again if a token that it had before is refused.
func (n *node) readOnce(ctx context.Context, q iggy.Query) (iggy.Page, error) {
	query, err := q.Encode()
	if err != nil {
		return iggy.Page{}, err
	}
	for refused := ""; ; {
		token, fresh, err := n.bearer(ctx, refused)
		if err != nil {
			return iggy.Page{}, fmt.Errorf("logging in: %w", err)
		}
		body, err := n.call(ctx, http.MethodGet, "/metadata/changes?"+query, token, nil, token)
		if api, ok := errors.AsType[*APIError](err); ok && api.HTTPStatus == http.StatusUnauthorized {
			if fresh || refused != "" {
				return iggy.Page{}, fmt.Errorf("%w (%w)", errLoginNotHonoured, err)
			}
			refused = token
			continue
		} else if err != nil {
			return iggy.Page{}, err
		}
		page, err := q.ParseAnswer(body)
		if err != nil {
			return iggy.Page{}, fmt.Errorf("the answer is not a page of the change log: %w", err)
		}
		return page, nil
	}
}

func (n *node) call(ctx context.Context, method, path, bearer string, payload []byte, secrets ...string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, n.url+path, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	if bearer != "" {
		req.Header.Set("Authorization", "Bearer "+bearer)
	}
	if payload != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	resp, err := n.http.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, explain(req, failed.Err) // without the URL, whose cursor would make each report look new
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(io.LimitReader(resp.Body, 4<<10)) // the status says enough if this fails
		return nil, nameProxy(req, newAPIError(resp.StatusCode, body, secrets...))
	}
	return n.readBody(resp)
}

func (n *node) readBody(resp *http.Response) ([]byte, error) {
	// Chunks are joined only at the end, so that an endless answer costs no
	// more memory than the limit. One of known length takes a single chunk.
	var chunks [][]byte
	for total := int64(0); max(total, resp.ContentLength) <= n.maxResponse; {
		size := min(total+4<<10, 256<<10)
		if resp.ContentLength >= 0 {
			size = resp.ContentLength + 1
		}
		chunk := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
		read, err := io.CopyN(chunk, resp.Body, size)
		chunks, total = append(chunks, chunk.Bytes()), total+read
		switch {
		case err == nil || total > n.maxResponse:
		case !errors.Is(err, io.EOF):
			return nil, fmt.Errorf("reading the answer: %w", err)
		case len(chunks) == 1:
			return chunks[0], nil
		default:
			return bytes.Join(chunks, nil), nil
		}
	}
	return nil, fmt.Errorf("the answer is larger than %d bytes: if it is really Iggy's, raise BRIDGE_IGGY_MAX_RESPONSE", n.maxResponse)
}
