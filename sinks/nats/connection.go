package nats

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/connector"
	"iggybridge/internal/base/tlsreload"
)

// dialTimeout bounds the dialling of one server, and then its greeting.
const dialTimeout = 2 * time.Second

// A connection is to one server, and is never mended.
type connection struct {
	// ctx ends when the connection breaks or NATS denies it a permission, with
	// that as the cause. Its end closes the socket.
	ctx    context.Context
	end    context.CancelCauseFunc
	server server
	nats   *nats.Conn
	js     jetstream.JetStream
	// acks receives the answers to what is published. It is nil until then.
	acks *nats.Subscription

	bytesReceived atomic.Int64
	dialErr       error
}

// options reads the credentials and the authorities as they are now.
func (c *Config) options() ([]nats.Option, error) {
	options, err := c.login()
	if err != nil {
		return nil, connector.Refuse("cannot read the credentials for NATS: %w", err)
	}
	if c.TLS != nil {
		options = append(options, nats.Secure(tlsreload.Current(c.TLS)))
	}
	if c.TLSFirst {
		options = append(options, nats.TLSHandshakeFirst())
	}
	if c.InboxPrefix != "" {
		options = append(options, nats.CustomInboxPrefix(c.InboxPrefix))
	}
	return append(options,
		nats.Name("iggybridge"),
		nats.NoReconnect(),
		nats.IgnoreDiscoveredServers(),
		nats.Timeout(dialTimeout),
		nats.FlusherTimeout(0),
		nats.SkipHostLookup(),
		// The default takes half a megabyte for each subscription, and every route has some.
		nats.SyncQueueLen(4*pullBudget),
	), nil
}

func dial(ctx context.Context, s server, cfg *Config, options []nats.Option) (*connection, error) {
	c := &connection{server: s}
	c.ctx, c.end = context.WithCancelCause(context.Background())
	detach := c.endWith(ctx)
	defer detach()
	if err := c.open(cfg, options); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *connection) open(cfg *Config, options []nats.Option) (err error) {
	onError := func(_ *nats.Conn, _ *nats.Subscription, err error) { c.end(cfg.explain(err)) }
	onClose := func(conn *nats.Conn) {
		cause := conn.LastError()
		if cause == nil {
			cause = nats.ErrConnectionClosed
		}
		c.end(fmt.Errorf("lost the connection to NATS at %s: %w", c.server.host, cfg.explain(cause)))
	}
	options = append(slices.Clip(options), nats.SetCustomDialer(c), nats.ErrorHandler(onError), nats.ClosedHandler(onClose))
	c.nats, err = nats.Connect(c.server.url, options...)
	if c.dialErr != nil {
		return c.dialErr // of which the client says only "no servers available"
	}
	if err != nil {
		heard := c.bytesReceived.Load() > 0
		return cfg.explainGreeting(err, heard)
	}

	// The client's own deadline would end a request whose answer is still arriving.
	unhurried := jetstream.WithDefaultTimeout(time.Hour)
	if cfg.Domain == "" {
		c.js, err = jetstream.New(c.nats, unhurried)
	} else {
		c.js, err = jetstream.NewWithDomain(c.nats, cfg.Domain, unhurried)
	}
	return err
}

// Dial implements [nats.CustomDialer].
func (c *connection) Dial(network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	socket, err := dialer.DialContext(c.ctx, network, address)
	c.dialErr = err
	if err != nil {
		return nil, err
	}
	context.AfterFunc(c.ctx, func() { socket.Close() })
	// The client sets no deadline for a WebSocket's handshake. It lifts this one after the greeting.
	err = socket.SetDeadline(time.Now().Add(dialTimeout))
	return countingSocket{socket, &c.bytesReceived}, err
}

type countingSocket struct {
	net.Conn
	received *atomic.Int64
}

func (s countingSocket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	s.received.Add(int64(n))
	return n, err
}

// endWith ends the connection if ctx ends, until detach is called.
func (c *connection) endWith(ctx context.Context) (detach func() bool) {
	return context.AfterFunc(ctx, func() { c.end(context.Cause(ctx)) })
}

// endIfSilent ends the connection if nothing arrives for about the limit, until stop is called.
func (c *connection) endIfSilent(limit time.Duration) (stop func()) {
	const interval = time.Second
	stopped := make(chan struct{})
	heard := c.bytesReceived.Load()
	// It counts intervals and reads no clock, so that a process which was paused does not blame the server.
	timer := time.AfterFunc(interval, func() {
		for silence := interval; silence < limit; silence += interval {
			if now := c.bytesReceived.Load(); now != heard {
				heard = now
				silence = 0
			}
			select {
			case <-stopped:
				return
			case <-time.After(interval):
			}
		}
		c.end(fmt.Errorf("%w from NATS at %s for %s: it or the network has stalled, or JetStream has no leader", errSilent, c.server.host, limit))
	})
	return func() {
		timer.Stop()
		close(stopped)
	}
}

func (c *connection) alive() bool { return c.ctx.Err() == nil }

func (c *connection) close() {
	c.end(nats.ErrConnectionClosed)
	c.nats.Close()
}
