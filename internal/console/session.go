package console

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"iggybridge/internal/admin"
)

const (
	cookiePrefix = "iggybridge_view"
	sessionTime  = 12 * time.Hour
)

// A session is known by its end, in Unix nanoseconds.
type session int64

func newSession() session { return session(time.Now().Add(sessionTime).UnixNano()) }

func (s session) hasEnded() bool { return time.Now().UnixNano() >= int64(s) }

// signedWith returns a cookie's value. It does not hold the token, every bridge with that token takes it, and a new token ends it.
func (s session) signedWith(token string) string {
	digits := strconv.FormatInt(int64(s), 10)
	return digits + "." + sign(token, "console session until "+digits)
}

func sign(token, text string) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

// sessionsOf returns those in a request's cookies that the token has signed, and that have time left.
func sessionsOf(r *http.Request, token string) (sessions []session) {
	for _, cookie := range r.Cookies() {
		digits, _, _ := strings.Cut(cookie.Value, ".")
		end, _ := strconv.ParseInt(digits, 10, 64) // what is no number has ended
		s := session(end)
		mayBeOurs := token != "" && strings.HasPrefix(cookie.Name, cookiePrefix)
		if mayBeOurs && !s.hasEnded() && admin.MatchesSecret(s.signedWith(token), cookie.Value) {
			sessions = append(sessions, s)
		}
	}
	return sessions
}

// maxSignOuts bounds the sessions that are remembered one by one.
const maxSignOuts = 10_000

// signOuts are the sessions that were ended early on this bridge, so that a copy of their cookie is of no use.
type signOuts struct {
	mu    sync.Mutex
	ended map[session]bool
	// allUpTo stands for every session that had begun when there were too many.
	allUpTo session
}

func (o *signOuts) add(s session) {
	o.mu.Lock()
	defer o.mu.Unlock()
	maps.DeleteFunc(o.ended, func(old session, _ bool) bool { return old.hasEnded() })
	if len(o.ended) >= maxSignOuts {
		o.allUpTo = newSession()
		o.ended = nil
	}
	if o.ended == nil {
		o.ended = map[session]bool{}
	}
	o.ended[s] = true
}

// allows reports whether a session has not been signed out of.
func (o *signOuts) allows(s session) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return s > o.allUpTo && !o.ended[s]
}
