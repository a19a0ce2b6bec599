package webhook

import (
	"context"
	"crypto/tls"
	"errors"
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
// right. Where a proxy is set, it only connects to that. It implements app.Checker.
func (s *Sink) Check(ctx context.Context, _ bool, report func(what string, err error)) {
	target, err := s.cfg.readTarget()
	if err != nil {
		report("read the webhook's settings", err)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, s.cfg.Timeout)
	defer cancel()
	request := &http.Request{URL: target.url}
	what, first := "connect to "+target.url.Host, target.url
	if proxy, _ := http.ProxyFromEnvironment(request); proxy != nil {
		what, first = "connect to the proxy for "+target.url.Host, proxy
	}
	if err = s.connect(ctx, first); err != nil {
		err = s.explain(request, err)
	}
	report(what, err)
}

func (s *Sink) connect(ctx context.Context, u *url.URL) error {
	dial := new(net.Dialer).DialContext
	if u.Scheme == "https" {
		dial = (&tls.Dialer{Config: tlsreload.Current(s.cfg.TLS)}).DialContext
	}
	conn, err := dial(ctx, "tcp", address(u))
	if err != nil {
		return err
	}
	defer conn.Close()
	if u.Scheme == "https" && conn.SetReadDeadline(time.Now().Add(alertWait)) == nil {
		_, err := conn.Read(make([]byte, 1))
		if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
			return err
		}
	}
	return nil
}
