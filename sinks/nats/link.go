package nats

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/connector"
)

const (
	// callTimeout bounds one exchange with the server, and dialTimeout the greeting of one of several.
	callTimeout = 4 * time.Second
	dialTimeout = 2 * time.Second
)

var errSilent = fmt.Errorf("no answer from NATS within %s", callTimeout)

// A link dials when it has no connection, and drops it at any failure. It is for one goroutine.
type link struct {
	cfg         Config
	urls, hosts []string
	session     *session
}

// A session is one connection. Its context ends when it breaks or NATS denies
// it a permission, with that as the cause, and takes the socket along.
type session struct {
	ctx  context.Context
	end  context.CancelCauseFunc
	conn *nats.Conn
	js   jetstream.JetStream
}

// another returns a link to the same servers, for another goroutine.
func (l *link) another() *link { return &link{cfg: l.cfg, urls: l.urls, hosts: l.hosts} }

// call runs f within callTimeout. The end of ctx also ends a blocked write.
func (l *link) call(ctx context.Context, f func(context.Context, *session) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, errSilent)
	defer cancel()
	if l.session != nil && l.session.ctx.Err() != nil {
		l.hangUp()
	}
	if l.session == nil {
		l.session = new(session)
		l.session.ctx, l.session.end = context.WithCancelCause(context.Background())
	}
	s := l.session
	defer context.AfterFunc(ctx, func() { s.end(context.Cause(ctx)) })()

	var err error
	if s.conn == nil {
		err = l.connect(s)
	}
	if err == nil {
		if err = f(s.ctx, s); err != nil && s.ctx.Err() != nil {
			err = context.Cause(s.ctx)
		}
	}
	if err != nil {
		l.hangUp()
	}
	return err
}

func (l *link) hangUp() {
	if s := l.session; s != nil {
		s.end(nats.ErrConnectionClosed)
		s.conn.Close()
		l.session = nil
	}
}

func (l *link) connect(s *session) error {
	options, err := login(l.cfg.Credentials)
	if err != nil {
		return connector.Refuse("cannot read the credentials for NATS: %w", err)
	}
	if l.cfg.TLS != nil {
		options = append(options, nats.Secure(l.cfg.TLS))
	}
	s.conn, err = nats.Connect(strings.Join(l.urls, ","), append(options,
		nats.Name("iggybridge"),
		nats.NoReconnect(),
		nats.IgnoreDiscoveredServers(),
		nats.Timeout(dialTimeout),
		nats.SkipHostLookup(),
		nats.SetCustomDialer(s),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { s.end(explain(err)) }),
		nats.ClosedHandler(func(conn *nats.Conn) { s.end(lostConnection(conn.LastError())) }),
	)...)
	if err != nil {
		return fmt.Errorf("cannot connect to NATS at %s: %w", strings.Join(l.hosts, ", "), explain(err))
	}
	if l.cfg.Domain != "" {
		s.js, err = jetstream.NewWithDomain(s.conn, l.cfg.Domain)
	} else {
		s.js, err = jetstream.New(s.conn)
	}
	return err
}

// Dial implements [nats.CustomDialer].
func (s *session) Dial(network, address string) (net.Conn, error) {
	socket, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(s.ctx, network, address)
	if err == nil {
		context.AfterFunc(s.ctx, func() { socket.Close() })
	}
	return socket, err
}

// hasBatches reports whether the server is 2.12 or newer.
func (s *session) hasBatches() bool {
	var major, minor int
	_, _ = fmt.Sscanf(s.conn.ConnectedServerVersion(), "%d.%d", &major, &minor)
	return major > 2 || major == 2 && minor >= 12
}

func lostConnection(why error) error {
	if why == nil {
		return nats.ErrConnectionClosed
	}
	return fmt.Errorf("lost the connection to NATS: %w", explain(why))
}

// explain adds the cure to an error that needs an operator.
func explain(err error) error {
	is := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case is(nats.ErrPermissionViolation):
		return connector.Refuse("%w: grant that to the bridge's NATS user", err)
	case is(nats.ErrAuthorization, nats.ErrAuthExpired, nats.ErrAuthRevoked, nats.ErrAccountAuthExpired, nats.ErrNkeysNotSupported):
		return connector.Refuse("%w: check the credentials in BRIDGE_NATS_URL or the other BRIDGE_NATS_ settings", err)
	case untrusted:
		return connector.Refuse("%w: check the host in BRIDGE_NATS_URL, and name the server's authority in BRIDGE_NATS_TLS_CA_FILE", err)
	// The server's alert has no exported type, and may be overtaken by its hanging up.
	case strings.Contains(err.Error(), "remote error: tls:"), strings.Contains(err.Error(), "closed by remote after TLS handshake"):
		return connector.Refuse("%w: give a client certificate that the server trusts in BRIDGE_NATS_TLS_CERT_FILE and BRIDGE_NATS_TLS_KEY_FILE", err)
	case is(nats.ErrSecureConnWanted):
		return connector.Refuse("%w: turn TLS on in the server, or drop tls:// and the BRIDGE_NATS_TLS_ settings", err)
	}
	return err
}
