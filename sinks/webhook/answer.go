package webhook

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// maxRetryAfter keeps one mistaken answer from holding a route until its feed expires.
const maxRetryAfter = time.Hour

// An answer is what a receiver said to one request.
type answer struct {
	status int
	// meaning is the status that it amounts to, which differs where a chat service's body says more.
	meaning    int
	retryAfter time.Duration
	// text tells of it, and holds no secret.
	text string
}

func (a answer) acknowledges() bool { return a.meaning/100 == 2 }

// blamesContent reports whether a request that holds less may be taken.
func (a answer) blamesContent() bool { return isAboutContent(a.status) || isAboutContent(a.meaning) }

func isAboutContent(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge || status == http.StatusUnprocessableEntity
}

func (s *Sink) readAnswer(request *http.Request, response *http.Response, body []byte) answer {
	status := response.StatusCode
	a := answer{status: status, meaning: status, text: nameStatus(status)}
	chat := s.cfg.chat()
	if a.acknowledges() && chat == nil {
		return a
	}

	reason := reasonIn(body)
	var meaningOfReason int
	if chat != nil {
		meaningOfReason = chat.reasons[reason]
	}
	if a.acknowledges() {
		stated, refused := chat.refusal(body)
		if !refused {
			return a
		}
		a.meaning = cmp.Or(stated, http.StatusForbidden)
		a.text += ", but its body is a refusal"
		if stated != 0 {
			a.text += " with " + nameStatus(stated)
		}
	}
	if status != http.StatusGone {
		a.meaning = cmp.Or(meaningOfReason, a.meaning)
	}
	if meaningOfReason != 0 || s.target.mayShow(reason) {
		a.text += " (" + reason + ")"
	}
	if proxy, _ := http.ProxyFromEnvironment(request); proxy != nil && request.URL.Scheme == "http" {
		a.text += ", perhaps from the proxy at " + proxy.Host + " (HTTP_PROXY)"
	}
	a.retryAfter = retryAfter(response.Header)
	return a
}

func nameStatus(status int) string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, http.StatusText(status)))
}

// retryAfter is zero or less if the answer names no wait.
func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	then, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date")) // the receiver's clock may differ
	if err != nil {
		now = time.Now()
	}
	return min(then.Sub(now), maxRetryAfter)
}
