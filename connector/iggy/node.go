package iggy

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// A node is one Iggy server. A login token is valid only on the node that issued it.
type node struct {
	url         string
	http        *http.Client
	credentials func() (Credentials, error)
	maxResponse int64

	loginTurn chan struct{} // a lock that a context can give up on; it guards token
	token     string
}

// read asks for one page, and logs in again once if the token is refused.
func (n *node) read(ctx context.Context, q Query) (page Page, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("iggy %s: %w", n.url, err)
		}
	}()
	query, err := q.encode()
	if err != nil {
		return Page{}, err
	}
	var token string
	var body []byte
	for range 2 {
		if token, err = n.bearer(ctx, token); err != nil {
			return Page{}, fmt.Errorf("logging in: %w", err)
		}
		body, err = n.call(ctx, http.MethodGet, "/metadata/changes?"+query, token, nil, token)
		if api, ok := errors.AsType[*APIError](err); !ok || api.HTTPStatus != http.StatusUnauthorized {
			break
		}
	}
	if err != nil {
		return Page{}, err
	}
	if page, err = parsePage(body, q.From == Current); err != nil {
		return Page{}, fmt.Errorf("the answer is not a page of the change log: %w", err)
	}
	switch {
	case page.Status == OK && q.LogID != "" && page.LogID != q.LogID:
		return Page{Status: Reset, LogID: page.LogID, HeadOp: page.HeadOp}, nil
	case page.Status == OK && page.HeadOp < q.MinHead:
		return Page{Status: Behind, LogID: page.LogID, HeadOp: page.HeadOp}, nil
	}
	return page, nil
}

// bearer returns the node's token, after a login if there is none or it is the refused one.
func (n *node) bearer(ctx context.Context, refused string) (token string, err error) {
	select {
	case n.loginTurn <- struct{}{}:
		defer func() { <-n.loginTurn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if n.token == "" || n.token == refused {
		n.token, err = n.login(ctx)
	}
	return n.token, err
}

func (n *node) login(ctx context.Context) (string, error) {
	credentials, err := n.credentials()
	if err != nil {
		return "", err
	}
	path, fields := "/users/login", map[string]string{"username": credentials.Username, "password": credentials.Password}
	if credentials.Token != "" {
		path, fields = "/personal-access-tokens/login", map[string]string{"token": credentials.Token}
	}
	request, err := json.Marshal(fields)
	if err != nil {
		return "", err
	}
	body, err := n.call(ctx, http.MethodPost, path, "", request, credentials.Password, credentials.Token)
	if err != nil {
		return "", err
	}
	var answer struct {
		AccessToken struct {
			Token string `json:"token"`
		} `json:"access_token"`
	}
	if json.Unmarshal(body, &answer) != nil || answer.AccessToken.Token == "" || !isHeaderValue(answer.AccessToken.Token) {
		return "", errors.New("the answer holds no access token: is this Iggy's HTTP address?")
	}
	return answer.AccessToken.Token, nil
}

func isHeaderValue(text string) bool {
	return !bytes.ContainsFunc([]byte(text), func(r rune) bool { return r <= ' ' || r > '~' })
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
		return nil, failed.Err // without the URL, whose cursor would make each report look new
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(io.LimitReader(resp.Body, 4<<10)) // the status says enough if this fails
		return nil, newAPIError(resp.StatusCode, body, secrets...)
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
