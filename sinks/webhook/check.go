package webhook

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"time"

	"iggybridge/internal/base/tlsreload"
)

// alertWait is how long Check listens for the refusal of its client certificate, which TLS 1.3 sends after the handshake.
const alertWait = 300 * time.Millisecond

// Check connects, shakes hands if the URL is https, and reports how that went.
// It sends no request, so it cannot tell whether the path and the secrets are
// right. Where a proxy is set, it only connects to that.
func (s *Sink) Check(ctx context.Context, _ bool, report func(what string, err error)) {
	target, err := s.cfg.readTarget(s.target)
	if err != nil {
		report("read the webhook's settings", err)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, s.cfg.Timeout)
	defer cancel()
	request := &http.Request{URL: target.url}
	what := "connect to " + target.url.Host
	firstHop := target.url
	if proxy, _ := http.ProxyFromEnvironment(request); proxy != nil {
		what = "connect to the proxy for " + target.url.Host
		firstHop = proxy
	}
	if err = s.connect(ctx, firstHop); err != nil {
		err = s.explainConnection(request, err)
	}
	report(what, err)
}

func (s *Sink) connect(ctx context.Context, u *url.URL) error {
	secure := u.Scheme == "https"
	dial := new(net.Dialer).DialContext
	if secure {
		dial = (&tls.Dialer{Config: tlsreload.Current(s.cfg.TLS)}).DialContext
	}
	conn, err := dial(ctx, "tcp", address(u))
	if err != nil {
		return err
	}
	defer conn.Close()
	if secure {
		return awaitAlert(conn)
	}
	return nil
}

// awaitAlert returns the TLS alert that comes within alertWait, if one does.
func awaitAlert(conn net.Conn) error {
	err := conn.SetReadDeadline(time.Now().Add(alertWait))
	if err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	if isTLSAlert(err) {
		return err
	}
	return nil
}
