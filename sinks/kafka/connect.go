package kafka

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/apiversions"

	"iggybridge/connector"
	"iggybridge/internal/base/tlsreload"
)

// connect dials, and learns which requests the broker takes. It does not log in.
func (c *connection) connect(ctx context.Context) error {
	c.close()
	conn, err := (&net.Dialer{Timeout: silenceLimit}).DialContext(ctx, "tcp", c.addr)
	if err != nil {
		return c.explainOrigin(err)
	}
	c.socket = &socket{Conn: conn}
	c.stream, c.lastUsed, c.versions = c.socket, time.Now(), versions{protocol.ApiVersions: 0}
	if c.cfg.TLS != nil {
		config := tlsreload.Current(c.cfg.TLS)
		if config.ServerName == "" {
			config.ServerName, _, _ = net.SplitHostPort(c.addr)
		}
		c.stream = tls.Client(c.socket, config)
	}
	offer, err := call[*apiversions.Response](ctx, c, &apiversions.Request{})
	if err != nil {
		return c.explainOrigin(explainGreeting(err))
	}
	c.versions = agree(offer.ApiKeys)
	return nil
}

// explainOrigin says where an address came from that the user has never seen.
func (e endpoint) explainOrigin(err error) error {
	if e.learntFrom == "" {
		return err
	}
	return fmt.Errorf("%w (the address %s is not from BRIDGE_KAFKA_BROKERS: %s advertised it. If that broker is up, correct its advertised.listeners, or make the address reachable from here)",
		err, e.addr, e.learntFrom)
}

// explainGreeting names the cure for a failure of the first request, which includes the TLS handshake.
func explainGreeting(err error) error {
	_, misnamed := errors.AsType[x509.HostnameError](err)
	invalid, _ := errors.AsType[x509.CertificateInvalidError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, unknown := errors.AsType[x509.UnknownAuthorityError](err)
	plain, notTLS := errors.AsType[tls.RecordHeaderError](err)
	network, _ := errors.AsType[*net.OpError](err)
	switch {
	case misnamed:
		return connector.Refuse("%w: use an address that the broker's certificate names, or set BRIDGE_KAFKA_TLS_SERVER_NAME", err)
	case invalid.Reason == x509.Expired:
		return connector.Refuse("%w: renew the broker's certificate, or correct this host's clock", err)
	case untrusted || unknown:
		return connector.Refuse("%w: give the authority that signed it (BRIDGE_KAFKA_TLS_CA_FILE)", err)
	case notTLS && bytes.HasPrefix(plain.RecordHeader[:], []byte("HTTP")):
		return fmt.Errorf("%w: %w", err, errHTTP)
	case notTLS:
		return connector.Refuse("%w: this port does not speak TLS (BRIDGE_KAFKA_TLS_ENABLED)", err)
	case network != nil && network.Op == "remote error":
		return explainAlert(err, network.Err.Error())
	case hungUp(err) || errors.Is(err, errMalformed):
		return fmt.Errorf("%w: the broker may be restarting, or be down behind a proxy. If this lasts, check that the port is Kafka's and whether it speaks TLS (BRIDGE_KAFKA_TLS_ENABLED)", err)
	}
	return err
}

// explainAlert goes by the text of a TLS alert, whose type crypto/tls keeps to itself.
func explainAlert(err error, alert string) error {
	switch {
	case strings.Contains(alert, "certificate"):
		return connector.Refuse("%w: give a client certificate that the broker trusts (BRIDGE_KAFKA_TLS_CERT_FILE, BRIDGE_KAFKA_TLS_KEY_FILE)", err)
	case strings.Contains(alert, "handshake failure"):
		return connector.Refuse("%w: the broker wants a client certificate (BRIDGE_KAFKA_TLS_CERT_FILE), or shares no cipher with the bridge", err)
	case strings.Contains(alert, "protocol version"):
		return connector.Refuse("%w: let the broker offer TLS 1.2 or newer", err)
	}
	return fmt.Errorf("%w: the broker, or a proxy in front of it, broke off the TLS handshake", err)
}

var errHTTP = errors.New("an HTTP server or proxy answered, not Kafka: give the port of the Kafka protocol")

// notKafka is the error for an answer that begins with these bytes.
func notKafka(begin []byte) error {
	if bytes.HasPrefix(begin, []byte("HTTP")) {
		return errHTTP
	}
	return errMalformed
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
}
