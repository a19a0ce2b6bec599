package iggytest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const loginLifetime = time.Hour

// refusal is one of Iggy's error answers.
type refusal struct {
	status, id   int
	code, reason string
}

var (
	invalidCredentials = refusal{http.StatusBadRequest, 42, "invalid_credentials", "Invalid credentials"}
	invalidAccessToken = refusal{http.StatusUnauthorized, 53, "invalid_personal_access_token", "Invalid personal access token"}
	missingBearer      = refusal{http.StatusUnauthorized, 77, "access_token_missing", "Access token is missing"}
	unknownBearer      = refusal{http.StatusUnauthorized, 40, "unauthenticated", "Unauthenticated"}
	notPermitted       = refusal{http.StatusForbidden, 41, "unauthorized", "Unauthorized"}
	unavailable        = refusal{http.StatusServiceUnavailable, 57, "unavailable", "The server is busy"}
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

func (n *Node) serve(w http.ResponseWriter, r *http.Request) {
	unlock := n.lock()
	n.requests++
	intercept := n.intercept
	unlock()
	if intercept != nil && intercept(w, r) {
		return
	}
	switch r.Method + " " + r.URL.Path {
	case "GET /ping":
		_, _ = io.WriteString(w, "pong")
	case "POST /users/login":
		n.serveLogin(w, r, invalidCredentials, func(c credentials) bool {
			return c.Username == Username && c.Password == n.cluster.password
		})
	case "POST /personal-access-tokens/login":
		n.serveLogin(w, r, invalidAccessToken, func(c credentials) bool { return c.Token == Token })
	case "GET /metadata/changes":
		n.serveChanges(w, r)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

type credentials struct {
	Username string `json:"username"`
	Password string `json:"password"`
	Token    string `json:"token"`
}

func (n *Node) serveLogin(w http.ResponseWriter, r *http.Request, wrong refusal, valid func(credentials) bool) {
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		http.Error(w, "the body must be application/json", http.StatusUnsupportedMediaType)
		return
	}
	var c credentials
	if err := json.NewDecoder(r.Body).Decode(&c); err != nil {
		invalidCommand(err).send(w)
		return
	}
	token, expiry := rand.Text(), n.cluster.opts.Now().Add(loginLifetime)
	unlock := n.lock()
	n.logins++
	accepted := valid(c)
	if accepted {
		n.expiries[token] = expiry
	}
	unlock()
	if !accepted {
		wrong.send(w)
		return
	}
	sendJSON(w, http.StatusOK, fmt.Appendf(nil, `{"user_id":0,"access_token":{"token":"%s","expiry":%d}}`, token, expiry.Unix()))
}

func (n *Node) authorize(r *http.Request) (why refusal, ok bool) {
	defer n.lock()()
	switch bearer, found := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); {
	case !found:
		return missingBearer, false
	case bearer != Token && !n.cluster.opts.Now().Before(n.expiries[bearer]):
		return unknownBearer, false
	case !n.cluster.permitted:
		return notPermitted, false
	}
	return refusal{}, true
}

func (n *Node) serveChanges(w http.ResponseWriter, r *http.Request) {
	if why, ok := n.authorize(r); !ok {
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
	v := n.view()
	return v.answer(q)
}
