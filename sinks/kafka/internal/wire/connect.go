package wire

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

	"iggybridge/internal/base/tlsreload"
)

// connect dials, and learns which requests the broker takes. It does not log in.
func (c *connection) connect(ctx context.Context) error {
	c.close()
	dialer := net.Dialer{Timeout: silenceLimit}
	conn, err := dialer.DialContext(ctx, "tcp", c.broker.addr)
	if err != nil {
		return c.traceAddress(err)
	}
	c.socket = &socket{Conn: conn}
	c.stream = c.socket
	c.lastUsed = time.Now()
	if c.cfg.TLS != nil {
		config := tlsreload.Current(c.cfg.TLS)
		if config.ServerName == "" {
			config.ServerName, _, _ = net.SplitHostPort(c.broker.addr)
		}
		c.stream = tls.Client(c.socket, config)
	}

	c.versions = versions{protocol.ApiVersions: 0} // which every broker takes
	offer, err := call[*apiversions.Response](ctx, c, &apiversions.Request{})
	if err != nil {
		return c.traceAddress(c.diagnoseGreeting(err))
	}
	c.versions = agree(offer.ApiKeys)
	return nil
}

// traceAddress says where an address came from, if the user has never seen it.
func (c *connection) traceAddress(err error) error {
	if c.broker.advertisedBy == "" {
		return err
	}
	return c.cfg.explain(&Error{
		Cause:        UnusableAddress,
		Text:         err.Error(),
		Err:          err,
		Broker:       c.broker.addr,
		AdvertisedBy: c.broker.advertisedBy,
	})
}

// diagnoseGreeting finds why the first request failed, which includes the TLS handshake.
func (c *connection) diagnoseGreeting(err error) error {
	because := func(cause Cause) error {
		return c.cfg.explain(&Error{Cause: cause, Text: err.Error(), Err: err})
	}
	_, misnamed := errors.AsType[x509.HostnameError](err)
	invalid, _ := errors.AsType[x509.CertificateInvalidError](err)
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	_, unknownAuthority := errors.AsType[x509.UnknownAuthorityError](err)
	plain, notTLS := errors.AsType[tls.RecordHeaderError](err)
	alert := tlsAlert(err)
	switch {
	case misnamed:
		return because(WrongServerName)
	case invalid.Reason == x509.Expired:
		return because(CertificateExpired)
	case unverified || unknownAuthority:
		return because(UntrustedBroker)
	case notTLS && isHTTP(plain.RecordHeader[:]):
		return fmt.Errorf("%w: %w", err, errHTTP)
	case notTLS:
		return because(NotTLS)
	case strings.Contains(alert, "certificate"):
		return because(UntrustedClient)
	case strings.Contains(alert, "handshake failure"):
		return because(HandshakeFailed)
	case strings.Contains(alert, "protocol version"):
		return because(OldTLS)
	case alert != "":
		return fmt.Errorf("%w: the broker, or a proxy in front of it, broke off the TLS handshake", err)
	case hungUp(err) || errors.Is(err, errMalformed):
		return because(GreetingFailed)
	}
	return err
}

// tlsAlert returns the text of the alert that the other side sent, if it sent
// one. There is only the text to go by: crypto/tls keeps the type to itself.
func tlsAlert(err error) string {
	network, ok := errors.AsType[*net.OpError](err)
	if !ok || network.Op != "remote error" {
		return ""
	}
	return network.Err.Error()
}

var errHTTP = errors.New("an HTTP server or proxy answered, not Kafka: give the port of the Kafka protocol")

func isHTTP(answer []byte) bool { return bytes.HasPrefix(answer, []byte("HTTP")) }

// notKafka is the error for an answer with a header that makes no sense.
func notKafka(header []byte) error {
	if isHTTP(header) {
		return errHTTP
	}
	return errMalformed
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
}
