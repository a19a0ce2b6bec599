package nats

import (
	"cmp"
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

// A connection's context ends when it breaks or NATS denies it a permission,
// with that as the cause, and takes the socket along.
type connection struct {
	ctx    context.Context
	end    context.CancelCauseFunc
	server server
	nats   *nats.Conn
	js     jetstream.JetStream
	// acks receives the answers to what is published. It is nil until then.
	acks *nats.Subscription

	received atomic.Int64 // bytes
	dialErr  error
}

// options reads the credentials and the authorities as they are now.
func (c *Config) options() ([]nats.Option, error) {
	options, err := login(c.Credentials)
	if err != nil {
		return nil, connector.Refuse("cannot read the credentials for NATS: %w", c.renamed(err))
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
		nats.SyncQueueLen(4*largestPull), // the default takes half a megabyte for each subscription
	), nil
}

func dial(ctx context.Context, s server, cfg *Config, options []nats.Option) (_ *connection, err error) {
	c := &connection{server: s}
	c.ctx, c.end = context.WithCancelCause(context.Background())
	defer context.AfterFunc(ctx, func() { c.end(context.Cause(ctx)) })()
	c.nats, err = nats.Connect(s.url, append(slices.Clip(options),
		nats.SetCustomDialer(c),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { c.end(cfg.renamed(explain(err))) }),
		nats.ClosedHandler(func(conn *nats.Conn) {
			c.end(fmt.Errorf("lost the connection to NATS at %s: %w", s.host, cfg.renamed(explain(cmp.Or(conn.LastError(), nats.ErrConnectionClosed)))))
		}),
	)...)
	// The client's own deadline would end a request whose answer is still arriving.
	unhurried := jetstream.WithDefaultTimeout(time.Hour)
	switch {
	case c.dialErr != nil: // of which the client says only "no servers available"
		err = c.dialErr
	case err != nil:
		err = cfg.renamed(explainGreeting(err, c.received.Load() > 0))
	case cfg.Domain != "":
		c.js, err = jetstream.NewWithDomain(c.nats, cfg.Domain, unhurried)
	default:
		c.js, err = jetstream.New(c.nats, unhurried)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// Dial implements [nats.CustomDialer].
func (c *connection) Dial(network, address string) (net.Conn, error) {
	socket, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(c.ctx, network, address)
	if c.dialErr = err; err != nil {
		return nil, err
	}
	context.AfterFunc(c.ctx, func() { socket.Close() })
	// The client sets no deadline for a WebSocket's handshake. It lifts this one after the greeting.
	return countingSocket{socket, &c.received}, socket.SetDeadline(time.Now().Add(dialTimeout))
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

// endIfSilent ends the connection if nothing arrives for about the limit, until stop is called.
func (c *connection) endIfSilent(limit time.Duration) (stop func()) {
	const interval = time.Second
	stopped, heard := make(chan struct{}), c.received.Load()
	// Counting intervals, where a clock would go on, keeps a paused process from blaming the server.
	timer := time.AfterFunc(interval, func() {
		for silence := interval; silence < limit; silence += interval {
			if now := c.received.Load(); now != heard {
				heard, silence = now, 0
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

func (c *connection) close() {
	c.end(nats.ErrConnectionClosed)
	c.nats.Close()
}

// The first versions that will do at all, that accept a stream with atomic batches, and in which those work.
var (
	oldestServer  = [3]int{2, 9, 0}
	offersBatches = [3]int{2, 12, 0}
	soundBatches  = [3]int{2, 12, 1}
)

func (c *connection) atLeast(version [3]int) bool {
	var have [3]int
	_, _ = fmt.Sscanf(c.nats.ConnectedServerVersion(), "%d.%d.%d", &have[0], &have[1], &have[2])
	return slices.Compare(have[:], version[:]) >= 0
}
