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
	if req.Context().Err() != nil {
		return err
	}
	return nameProxy(req, fmt.Errorf("%w; %s", err, cureOfNetworkError(err)))
}

func cureOfNetworkError(err error) string {
	var operation string // packages net/http and crypto/tls tell some failures apart only by this text
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		operation = failed.Op
	}
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case operation == "proxyconnect":
		return "the proxy cannot be reached, so Iggy was not asked: correct that variable, or add the node to NO_PROXY"
	case isInvalid && invalid.Reason == x509.Expired:
		return "renew the server's certificate, or correct this machine's clock"
	case isUntrusted:
		return "give its authority in BRIDGE_IGGY_TLS_CA_FILE, and if need be its name in BRIDGE_IGGY_TLS_SERVER_NAME"
	case operation == "remote error":
		return "give a client certificate that it trusts in BRIDGE_IGGY_TLS_CERT_FILE and BRIDGE_IGGY_TLS_KEY_FILE"
	case errors.Is(err, context.DeadlineExceeded):
		return "the node, or the way to it, is slower than BRIDGE_IGGY_TIMEOUT or drops packets"
	default:
		return "see that the node runs, and that BRIDGE_IGGY_URL has the scheme, host and port of its HTTP API. " +
			"That API must be on (IGGY_HTTP_ENABLED=true), and serves only Iggy's own host unless IGGY_HTTP_ADDRESS is the likes of 0.0.0.0:3000"
	}
}

// nameProxy says so if the request went through a proxy, which the environment may have set unnoticed.
func nameProxy(req *http.Request, err error) error {
	proxy, _ := http.ProxyFromEnvironment(req) // as the transport did
	if proxy == nil {
		return err
	}
	variable := "HTTP_PROXY"
	if req.URL.Scheme == "https" {
		variable = "HTTPS_PROXY"
	}
	return fmt.Errorf("through the proxy at %s (%s): %w", proxy.Host, variable, err)
}
