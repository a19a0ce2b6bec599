package iggytest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
)

// refusal is one of Iggy's error answers.
type refusal struct {
	status, id   int
	code, reason string
}

var (
	invalidCredentials = &refusal{http.StatusBadRequest, 42, "invalid_credentials", "Invalid credentials"}
	invalidAccessToken = &refusal{http.StatusUnauthorized, 53, "invalid_personal_access_token", "Invalid personal access token"}
	userInactive       = &refusal{http.StatusBadRequest, 47, "user_inactive", "User inactive"}
	missingBearer      = &refusal{http.StatusUnauthorized, 77, "access_token_missing", "Access token is missing"}
	unknownBearer      = &refusal{http.StatusUnauthorized, 40, "unauthenticated", "Unauthenticated"}
	notPermitted       = &refusal{http.StatusForbidden, 41, "unauthorized", "Unauthorized"}
	unavailable        = &refusal{http.StatusServiceUnavailable, 57, "unavailable", "The server is busy"}
)

func invalidCommand(err error) refusal {
	return refusal{http.StatusBadRequest, 3, "invalid_command", err.Error()}
}

func (r refusal) send(w http.ResponseWriter) {
	sendJSON(w, r.status, fmt.Appendf(nil, `{"id":%d,"code":"%s","reason":%s,"field":null}`, r.id, r.code, quote(r.reason)))
}

func sendJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // the client may be gone
}

// Busy is an interceptor for [Node.Intercept]: the node answers 503 to everything but a ping, as one without a primary does.
func Busy(w http.ResponseWriter, r *http.Request) (handled bool) {
	if r.URL.Path == "/ping" {
		return false
	}
	w.Header().Set("Retry-After", "1")
	unavailable.send(w)
	return true
}

// TooOld is an interceptor for [Node.Intercept]: the node has no change log, like Iggy before 0.10.
func TooOld(w http.ResponseWriter, r *http.Request) (handled bool) {
	if r.URL.Path != "/metadata/changes" {
		return false
	}
	w.WriteHeader(http.StatusNotFound)
	return true
}

// IsListing reports whether a request asks for a page of the current state. It is for interceptors.
func IsListing(r *http.Request) bool { return r.URL.Query().Get("from") == "current" }

// BusyForListings is an interceptor for [Node.Intercept]: the node serves its log, but is [Busy] when asked for its state.
// So a reader can take no snapshot.
func BusyForListings(w http.ResponseWriter, r *http.Request) (handled bool) {
	if !IsListing(r) {
		return false
	}
	return Busy(w, r)
}

func (n *Node) serve(w http.ResponseWriter, r *http.Request) {
	unlock := n.lock()
	n.requests++
	intercept := n.intercept
	oneWay := n.delay / 2
	unlock()
	travel(r.Context(), oneWay)
	if intercept != nil && intercept(w, r) {
		return
	}
	w = distantWriter{w, func() { travel(r.Context(), oneWay) }}
	switch r.Method + " " + r.URL.Path {
	case "GET /ping":
		w.WriteHeader(http.StatusOK)
		_, _ = io.WriteString(w, "pong")
	case "POST /users/login":
		n.serveLogin(w, r, (*model).byPassword)
	case "POST /personal-access-tokens/login":
		n.serveLogin(w, r, (*model).byToken)
	case "GET /metadata/changes":
		n.serveChanges(w, r)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

// distantWriter holds back an answer that is ready, so that it is stale when it arrives.
type distantWriter struct {
	http.ResponseWriter
	wait func()
}

func (w distantWriter) WriteHeader(status int) {
	w.wait()
	w.ResponseWriter.WriteHeader(status)
}

func travel(ctx context.Context, d time.Duration) {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
}

func (n *Node) serveChanges(w http.ResponseWriter, r *http.Request) {
	if why := n.authorize(r); why != nil {
		why.send(w)
		return
	}
	q, err := parseQuery(r.URL.RawQuery)
	if err != nil {
		invalidCommand(err).send(w)
		return
	}
	if q.token != nil {
		n.cluster.Churn(n.cluster.opts.Drift)
	}
	p := n.answer(q)
	sendJSON(w, http.StatusOK, p.encode())
}

func (n *Node) answer(q query) page {
	defer n.lock()()
	if most := n.cluster.opts.MaxPage; most > 0 {
		q.limit = min(q.limit, n.cluster.pageRand.IntN(most+1))
	}
	if n.starting {
		return page{status: statusBehind, phase: q.phase()}
	}
	v := n.view()
	p := v.answer(q)
	listsSessions := p.status == statusOK && q.from == "current" && q.groups.has(sessions)
	if !listsSessions {
		return p
	}
	n.listed++
	every := n.cluster.opts.BehindEvery
	if every > 0 && n.listed%(every+1) == 0 {
		p.status = statusBehind
		p.entries = nil
		p.hasMore = false
		p.token = nil
		if q.token == nil {
			p.next = cursor{}
		}
	}
	return p
}
