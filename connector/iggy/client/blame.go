package client

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
)

// explain adds the cure to an error from below Iggy's API, where the fault may be that of something on the way.
func explain(req *http.Request, err error) error {
	var (
		invalid, _   = errors.AsType[x509.CertificateInvalidError](err)
		_, untrusted = errors.AsType[*tls.CertificateVerificationError](err)
		failed, _    = errors.AsType[*net.OpError](err)
		cure         string
	)
	switch {
	case req.Context().Err() != nil:
		return err
	case failed != nil && failed.Op == "proxyconnect":
		cure = "the proxy cannot be reached, so Iggy was not asked: correct that variable, or add the node to NO_PROXY"
	case invalid.Reason == x509.Expired:
		cure = "renew the server's certificate, or correct this machine's clock"
	case untrusted:
		cure = "give its authority in BRIDGE_IGGY_TLS_CA_FILE, and if need be its name in BRIDGE_IGGY_TLS_SERVER_NAME"
	case failed != nil && failed.Op == "remote error":
		cure = "give a client certificate that it trusts in BRIDGE_IGGY_TLS_CERT_FILE and BRIDGE_IGGY_TLS_KEY_FILE"
	case errors.Is(err, context.DeadlineExceeded):
		cure = "the node, or the way to it, is slower than BRIDGE_IGGY_TIMEOUT or drops packets"
	default:
		cure = "see that the node runs, and that BRIDGE_IGGY_URL has the scheme, host and port of its HTTP API"
	}
	return nameProxy(req, fmt.Errorf("%w; %s", err, cure))
}

// nameProxy says so if the request went through a proxy, which the environment may have set unnoticed.
func nameProxy(req *http.Request, err error) error {
	proxy, _ := http.ProxyFromEnvironment(req) // as the transport did
	if proxy == nil {
		return err
	}
	variable := map[string]string{"http": "HTTP_PROXY", "https": "HTTPS_PROXY"}[req.URL.Scheme]
	return fmt.Errorf("through the proxy at %s (%s): %w", proxy.Host, variable, err)
}
