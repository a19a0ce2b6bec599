package nats

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"iggybridge/internal/base/delay"

	"github.com/nats-io/nats.go"
)

// Pulls grow from the first size to the largest, since many reads stop early.
// Two are in flight at a time, which bounds what a reader holds in memory.
const (
	firstPull   = 32
	largestPull = 2048 // for all of a process's pullers together, since it may have dozens of routes
	pullBytes   = 1 << 20
	// pullExpiry makes an idle consumer answer often enough to show that it lives.
	pullExpiry = silenceTimeout / 2
)

// errQuiet means that the consumer answers, but has had no message for some seconds.
var errQuiet = errors.New("no message came")

// pullers counts those that are open.
var pullers atomic.Int32

// A puller fetches a consumer's messages. The client's own iterator drops some
// when its buffer is full, and gives up on one that is slow to arrive.
type puller struct {
	conn    *connection
	subject string
	inbox   *nats.Subscription

	size, maxBytes int
	// awaited is how many messages were asked for that may still come.
	awaited int
}

func newPuller(conn *connection, subject string) (*puller, error) {
	inbox, err := conn.nats.SubscribeSync(conn.nats.NewInbox())
	if err != nil {
		return nil, err
	}
	pullers.Add(1)
	return &puller{conn: conn, subject: subject, inbox: inbox, size: firstPull, maxBytes: pullBytes}, nil
}

func (p *puller) close() {
	pullers.Add(-1)
	_ = p.inbox.Unsubscribe() // it fails only once the connection is gone
}

func (p *puller) next(ctx context.Context) (*nats.Msg, error) {
	for fruitless := 0; ; fruitless++ {
		if p.awaited < p.size {
			expiry := pullExpiry/4 + delay.UntilBeat(time.Now().Add(pullExpiry/4), pullExpiry)
			request := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d}`, p.size, p.maxBytes, expiry)
			if err := p.conn.nats.PublishRequest(p.subject, p.inbox.Subject, request); err != nil {
				return nil, err
			}
			p.awaited += p.size
		}
		m, err := p.receive(ctx)
		if err != nil {
			return nil, err
		} else if m.Reply != "" {
			p.awaited, p.size = p.awaited-1, min(p.size+1, max(largestPull/int(pullers.Load()), firstPull))
			return m, nil
		}

		// It is a status, which ends one pull.
		reason := m.Header.Get("Description")
		undelivered, err := strconv.Atoi(m.Header.Get("Nats-Pending-Messages"))
		switch p.awaited -= undelivered; {
		case err != nil && m.Header.Get("Status") == "408": // from a server that does not say how many
			p.awaited = 0
		case err != nil:
			return nil, fmt.Errorf("the server says %q", reason)
		case strings.Contains(reason, "Exceeds MaxBytes") && m.Header.Get("Nats-Pending-Bytes") == strconv.Itoa(p.maxBytes): // with one message
			p.maxBytes, fruitless = 2*p.maxBytes, -1
		}
		if fruitless >= 3 {
			return nil, errQuiet
		}
	}
}

// receive watches for silence only while it waits, since nothing is asked for during a visit.
func (p *puller) receive(ctx context.Context) (*nats.Msg, error) {
	if queued, _, _ := p.inbox.Pending(); queued == 0 {
		defer p.conn.endIfSilent(silenceTimeout)()
	}
	return p.inbox.NextMsgWithContext(ctx)
}
