package nats

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// silenceTimeout is how long a call may go with no byte from the server.
	silenceTimeout = 4 * time.Second
	// slowestLink, in bytes a second, says how much longer one large message may
	// take. The system buffers it whole, so there is no telling how far it has got.
	slowestLink = 16 << 10
)

// errSilent is wrapped by the error of a call that was given up on.
var errSilent = errors.New("no answer")

// A client dials when it has no connection, and drops it at any failure. It is for one goroutine.
type client struct {
	cfg     *Config
	servers []server
	// preferred is the index of the server to dial first. All the clients of a
	// sink share it, so that only one of them waits for a server that is silent.
	preferred  *atomic.Int64
	connection *connection
}

func newClient(cfg *Config, servers []server) *client {
	return &client{cfg: cfg, servers: servers, preferred: new(atomic.Int64)}
}

// another returns a client of the same servers, for another goroutine.
func (c *client) another() *client {
	return &client{cfg: c.cfg, servers: c.servers, preferred: c.preferred}
}

func (c *client) hosts() string {
	var hosts []string
	for _, s := range c.servers {
		hosts = append(hosts, s.host)
	}
	return strings.Join(hosts, ", ")
}

// call runs f for as long as the server is heard from. The end of ctx also ends a blocked write.
func (c *client) call(ctx context.Context, f func(context.Context, *connection) error) error {
	return c.callSending(ctx, 0, f)
}

// callSending is call for an f that sends messages of up to so many bytes.
func (c *client) callSending(ctx context.Context, largest int, f func(context.Context, *connection) error) error {
	if err := c.connect(ctx); err != nil {
		return err
	}
	conn := c.connection
	detach := conn.endWith(ctx)
	defer detach()
	timeToSend := time.Duration(largest/slowestLink) * time.Second
	stopWatching := conn.endIfSilent(silenceTimeout + timeToSend)
	defer stopWatching()

	err := f(conn.ctx, conn)
	if err == nil {
		return nil
	}
	if !conn.alive() {
		err = context.Cause(conn.ctx)
	}
	if mayBeCutOff(err) {
		next := (conn.server.index + 1) % len(c.servers)
		c.preferred.Store(int64(next))
	}
	c.disconnect()
	return err
}

// connect keeps a connection that is alive, and otherwise tries each server once.
func (c *client) connect(ctx context.Context) error {
	if c.connection != nil && !c.connection.alive() {
		c.disconnect()
	}
	if c.connection != nil || ctx.Err() != nil {
		return ctx.Err()
	}
	options, err := c.cfg.options()
	if err != nil {
		return err
	}
	var failures error
	first := int(c.preferred.Load())
	for i := range c.servers {
		s := c.servers[(first+i)%len(c.servers)]
		conn, err := dial(ctx, s, c.cfg, options)
		if err == nil {
			c.connection = conn
			c.preferred.Store(int64(s.index))
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if failures == nil {
			failures = fmt.Errorf("at %s: %w", s.host, err)
		} else {
			failures = fmt.Errorf("%w; at %s: %w", failures, s.host, err)
		}
	}
	return fmt.Errorf("cannot connect to NATS %w", failures)
}

func (c *client) disconnect() {
	if c.connection != nil {
		c.connection.close()
		c.connection = nil
	}
}
