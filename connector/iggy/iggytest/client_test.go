package iggytest

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
)

type answer struct {
	Status   status
	LogID    string `json:"log_id"`
	OldestOp uint64 `json:"oldest_op"`
	HeadOp   uint64 `json:"head_op"`
	Next     *string
	HasMore  bool `json:"has_more"`
	Records  []json.RawMessage
	Items    []json.RawMessage
	Token    string `json:"current_page_token"`
}

func start(tb testing.TB, opts Options) *Server {
	tb.Helper()
	s, err := Start(opts)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Close)
	return s
}

// call sends a GET, or a POST if there is a body.
func call(tb testing.TB, url, bearer, body string) (code int, reply []byte) {
	tb.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(tb.Context(), method, url, strings.NewReader(body))
	if err != nil {
		tb.Fatal(err)
	}
	req.Header.Set("Content-Type", "application/json")
	if bearer != "" {
		req.Header.Set("Authorization", "Bearer "+bearer)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		tb.Fatal(err)
	}
	defer resp.Body.Close()
	if reply, err = io.ReadAll(resp.Body); err != nil {
		tb.Fatal(err)
	}
	return resp.StatusCode, reply
}

func changesURL(n *Node, query string) string { return n.URL() + "/metadata/changes?" + query }

func parse[T any](tb testing.TB, text []byte) (v T) {
	tb.Helper()
	if err := json.Unmarshal(text, &v); err != nil {
		tb.Fatalf("%v: %.200s", err, text)
	}
	return v
}

func get(tb testing.TB, n *Node, query string) answer {
	tb.Helper()
	code, reply := call(tb, changesURL(n, query), Token, "")
	if code != http.StatusOK {
		tb.Fatalf("%s: %d %s", query, code, reply)
	}
	return parse[answer](tb, reply)
}

// drain reads from a start such as from=earliest until has_more is false.
func drain(tb testing.TB, n *Node, start, rest string) (pages []answer, entries []string) {
	tb.Helper()
	for query := start; ; {
		p := get(tb, n, query+rest)
		if p.Status != statusOK {
			tb.Fatalf("%s: %s", query, p.Status)
		}
		pages = append(pages, p)
		for _, entry := range append(p.Records, p.Items...) {
			entries = append(entries, string(entry))
		}
		switch {
		case !p.HasMore:
			return pages, entries
		case p.Token != "":
			query = "from=current&current_after=" + p.Token
		default:
			query = "after=" + *p.Next
		}
	}
}

func present(s *Server) History {
	histories := s.Histories()
	return histories[len(histories)-1]
}

func latest(tb testing.TB, s *Server) string {
	tb.Helper()
	return *get(tb, s.Node(0), "from=latest").Next
}
