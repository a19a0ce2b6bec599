package webhook

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"
)

// A refusalError is an answer that does not acknowledge.
type refusalError struct {
	answer answer
	cure   string
}

func (e *refusalError) Error() string { return "the answer is " + e.answer.text + ": " + e.cure }

// cure names only settings that the format uses. In its texts, %[1]s is their prefix.
func (c *Config) cure(status int) string {
	say := func(format string) string { return fmt.Sprintf(format, c.SettingPrefix) }
	switch {
	case status/100 == 3:
		return say("redirects are not followed, so give the final URL in %[1]sTO")
	case status == http.StatusGone:
		return say("it wants no more events, so give another URL in %[1]sTO, or remove the route")
	case status == http.StatusTooManyRequests:
		return say("wait, or select fewer events with %[1]sWHERE")
	case status == http.StatusRequestTimeout, status/100 == 5:
		return "wait for the receiver to recover"
	case c.chat() != nil:
		return say("check that %[1]sTO is the whole URL of ") + c.chat().webhook
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return say("check the credentials in %[1]sTO, %[1]sSECRET, %[1]sAUTHORIZATION and %[1]sHEADERS")
	case status == http.StatusRequestEntityTooLarge:
		return say("raise the receiver's limit, or send less of each event with %[1]sBODY")
	case status == http.StatusUnsupportedMediaType:
		return say("check %[1]sFORMAT, or give another Content-Type in %[1]sHEADERS")
	case isAboutContent(status):
		return say("check that %[1]sFORMAT and %[1]sBODY give what the receiver expects")
	}
	return say("check the path in %[1]sTO")
}

// mayBeTheEventsFault reports whether the events after the one that failed could fare better.
func mayBeTheEventsFault(err error) bool {
	if refused, ok := errors.AsType[*refusalError](err); ok {
		status := refused.answer.meaning
		return isAboutContent(status) || status == http.StatusConflict || status == http.StatusInternalServerError
	}
	_, bodyFailed := errors.AsType[*bodyError](err)
	return bodyFailed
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

// notHTTP matches the errors in which net/http quotes an answer. It gives them no type.
var notHTTP = regexp.MustCompile(`malformed|connection broken: .*"`)

func isNotHTTP(err error) bool { return notHTTP.MatchString(err.Error()) }
