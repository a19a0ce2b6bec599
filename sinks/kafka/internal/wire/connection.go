package wire

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/segmentio/kafka-go/protocol"
)

const (
	// maxAnswer is above the largest batch that a broker takes by default, which is 100 MiB.
	maxAnswer = 128 << 20
	// maxIdle is below the time after which brokers and load balancers hang up.
	maxIdle = time.Minute
	// maxSpare is the largest buffer that is kept for reuse.
	maxSpare = 2 << 20

	// sizePrefix is the length of the size that comes before an answer or a batch.
	sizePrefix = 4
	// answerHeader is that size and the id of the request.
	answerHeader = sizePrefix + 4
)

var errNoAnswer = fmt.Errorf("no answer within %v", silenceLimit)

// An endpoint is a broker's address, and where it was learnt.
type endpoint struct {
	addr string
	// advertisedBy is the broker that named it, or empty for an address in the Config.
	advertisedBy string
}

// A connection leads to one broker. It is made on demand and dropped after any failure.
//
// It stands in for kafka-go's Transport, which answers metadata from a cache,
// looks up the coordinator before every transactional request, and does not
// renew SASL sessions.
type connection struct {
	cfg    *Config
	broker endpoint

	socket       *socket
	stream       io.ReadWriter // the socket, or TLS over it
	versions     versions
	lastID       uint32
	lastUsed     time.Time
	loginExpires time.Time // zero if it does not
	buffer       []byte    // holds the last answer
}

// moveTo makes the next request go to another broker.
func (c *connection) moveTo(broker endpoint) {
	if broker.addr != c.broker.addr {
		c.close()
	}
	c.broker = broker
}

func (c *connection) connected() bool { return c.socket != nil }

func (c *connection) close() {
	if c.connected() {
		c.socket.Close()
	}
	c.socket = nil
	c.stream = nil
	c.loginExpires = time.Time{}
	c.buffer = nil
}

// call sends a request whose answer is an R.
func call[R protocol.Message](ctx context.Context, c *connection, request protocol.Message) (R, error) {
	var none R
	answer, err := c.exchange(ctx, request)
	if err != nil {
		return none, err
	}
	key := request.ApiKey()
	_, decoded, err := protocol.ReadResponse(bytes.NewReader(answer), key, c.versions[key])
	if err != nil {
		return none, fmt.Errorf("broker %s: %w: %w", c.broker.addr, errMalformed, err)
	}
	return decoded.(R), nil
}

// exchange returns the answer as it came, valid until the next exchange.
func (c *connection) exchange(ctx context.Context, request protocol.Message) ([]byte, error) {
	if err := c.ready(ctx); err != nil {
		return nil, err
	}
	if err := c.require(request.ApiKey()); err != nil {
		return nil, err
	}
	socket := c.socket
	stopWatching := context.AfterFunc(ctx, func() { socket.Close() })
	answer, err := c.roundTrip(request)
	interrupted := !stopWatching()
	switch {
	case interrupted:
		err = context.Cause(ctx)
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = errNoAnswer
	}
	if err != nil {
		socket.discardUnsent()
		c.close()
		return nil, fmt.Errorf("broker %s: %w", c.broker.addr, err)
	}
	return answer, nil
}

// ready connects and logs in, unless there is a connection that can still be trusted.
func (c *connection) ready(ctx context.Context) error {
	idleTooLong := time.Since(c.lastUsed) > maxIdle
	loginExpired := !c.loginExpires.IsZero() && time.Now().After(c.loginExpires)
	if idleTooLong || loginExpired {
		c.close()
	}
	if c.connected() {
		return nil
	}
	err := c.connect(ctx)
	if err == nil && c.cfg.Login != nil {
		err = c.login(ctx)
	}
	if err != nil {
		c.close()
	}
	return err
}

func (c *connection) roundTrip(request protocol.Message) ([]byte, error) {
	c.lastID++
	c.lastUsed = time.Now()
	version := c.versions[request.ApiKey()]
	if err := protocol.WriteRequest(c.stream, version, int32(c.lastID), c.cfg.ClientID, request); err != nil {
		return nil, err
	}

	var header [answerHeader]byte
	if _, err := io.ReadFull(c.stream, header[:]); err != nil {
		return nil, err
	}
	c.socket.noteAnswer(time.Since(c.lastUsed))
	size := binary.BigEndian.Uint32(header[:])
	id := binary.BigEndian.Uint32(header[sizePrefix:])
	plausibleSize := size >= answerHeader-sizePrefix && size <= maxAnswer
	if !plausibleSize || id != c.lastID {
		return nil, notKafka(header[:])
	}

	length := sizePrefix + int(size)
	c.buffer = slices.Grow(spare(c.buffer), length)[:length]
	copy(c.buffer, header[:])
	_, err := io.ReadFull(c.stream, c.buffer[answerHeader:])
	return c.buffer, err
}

// spare empties a buffer for reuse, or lets go of one that a rare large message has grown.
func spare(buffer []byte) []byte {
	if cap(buffer) > maxSpare {
		return nil
	}
	return buffer[:0]
}
