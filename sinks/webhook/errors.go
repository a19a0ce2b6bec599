package webhook

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// maxRetryAfter keeps one mistaken answer from holding a route until its feed expires.
const maxRetryAfter = time.Hour

// A statusError is an answer that does not acknowledge.
type statusError struct {
	status     int
	retryAfter time.Duration
	text       string
}

func (e *statusError) Error() string { return e.text }

func (s *Sink) explainStatus(request *http.Request, response *http.Response, body string) *statusError {
	status := response.StatusCode
	prefix := s.cfg.SettingPrefix
	text := strings.TrimSpace(fmt.Sprintf("the answer is HTTP %d %s", status, http.StatusText(status)))
	if s.isSafeToShow(body) {
		text += " (" + body + ")"
	}
	if proxy, _ := http.ProxyFromEnvironment(request); proxy != nil && request.URL.Scheme == "http" {
		text += ", perhaps from the proxy at " + proxy.Host + " (HTTP_PROXY)"
	}
	switch {
	case status/100 == 3:
		text += ": redirects are not followed, so give the final URL in " + prefix + "TO"
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		text += ": check " + prefix + "SECRET and " + prefix + "AUTHORIZATION"
	case status == http.StatusGone:
		text += ": it wants no more events, so give another URL in " + prefix + "TO, or remove the route"
	}
	return &statusError{status: status, retryAfter: retryAfter(response.Header), text: text}
}

// slackReason matches the likes of channel_not_found.
var slackReason = regexp.MustCompile(`^[a-z]{1,20}(_[a-z]{1,20}){1,5}$`)

// isSafeToShow allows only Slack's reasons, since any other body may echo a secret.
func (s *Sink) isSafeToShow(body string) bool {
	isReason := s.cfg.Format == Slack && slackReason.MatchString(body)
	secrets := s.target.url.String() + s.target.authorization
	return isReason && !strings.Contains(secrets, body)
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

// explainConnection adds the cure to a failure that came before any answer.
func (s *Sink) explainConnection(request *http.Request, err error) error {
	prefix := s.cfg.SettingPrefix
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case untrusted:
		err = fmt.Errorf("%w: check the host in %[2]sTO, and name its authority in %[2]sTLS_CA_FILE", err, prefix)
	case notTLS:
		err = fmt.Errorf("it does not speak TLS: check the scheme and the port in %sTO", prefix)
	case isTLSAlert(err):
		err = fmt.Errorf("%w: give a client certificate that it trusts in %[2]sTLS_CERT_FILE and %[2]sTLS_KEY_FILE", err, prefix)
	case isNotHTTP(err): // err is left out: it quotes the answer, which may echo the request
		err = fmt.Errorf("its answer is not HTTP: check the scheme and the port in %sTO", prefix)
	}
	if proxy, _ := http.ProxyFromEnvironment(request); proxy != nil {
		return fmt.Errorf("through the proxy at %s (%s_PROXY): %w", proxy.Host, strings.ToUpper(request.URL.Scheme), err)
	}
	return err
}

func isTLSAlert(err error) bool {
	network, ok := errors.AsType[*net.OpError](err)
	return ok && network.Op == "remote error"
}

// isNotHTTP has to match the text, since net/http gives this failure no type.
func isNotHTTP(err error) bool { return strings.Contains(err.Error(), "malformed") }
