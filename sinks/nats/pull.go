package nats

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/nats-io/nats.go"
)

// Pulls begin small and grow, since many reads stop early. Two are in flight at
// a time, which bounds what a reader holds in memory.
const (
	firstPull = 32
	// pullBudget is the number of messages in one pull of each open puller together.
	pullBudget = 2048
	pullBytes  = 1 << 20
	// pullExpiry makes an idle consumer answer often enough to show that it lives.
	pullExpiry = silenceTimeout / 2
	// quietPulls is how many pulls in a row must end with no message for errQuiet.
	quietPulls = 4
)

// errQuiet means that the consumer answers, but has had no message for some seconds.
var errQuiet = errors.New("no message came")

// openPullers shares pullBudget out over the whole process. No fixed size will do: with large
// pulls every route holds megabytes while a snapshot passes, so that dozens exceed a container's
// memory, and with small ones a lone reader of a distant server spends its time on round trips.
var openPullers atomic.Int32

// A puller fetches a consumer's messages. The client's own iterator drops some
// when its buffer is full, and gives up on one that is slow to arrive.
type puller struct {
	conn    *connection
	subject string
	inbox   *nats.Subscription

	// maxMessages and maxBytes bound the next pull.
	maxMessages, maxBytes int
	// awaited is how many messages were asked for that may still come.
	awaited int
}

func newPuller(conn *connection, subject string) (*puller, error) {
	inbox, err := conn.nats.SubscribeSync(conn.nats.NewInbox())
	if err != nil {
		return nil, err
	}
	openPullers.Add(1)
	return &puller{conn: conn, subject: subject, inbox: inbox, maxMessages: firstPull, maxBytes: pullBytes}, nil
}

func (p *puller) close() {
	openPullers.Add(-1)
	_ = p.inbox.Unsubscribe() // it fails only once the connection is gone
}

func (p *puller) next(ctx context.Context) (*nats.Msg, error) {
	for ended := 0; ended < quietPulls; {
		if p.awaited < p.maxMessages {
			if err := p.request(); err != nil {
				return nil, err
			}
		}
		m, err := p.receive(ctx)
		if err != nil {
			return nil, err
		}
		if isStatus := m.Reply == ""; !isStatus {
			p.awaited--
			p.grow()
			return m, nil
		}

		if err := p.endPull(m.Header); err != nil {
			return nil, err
		}
		ended++
		if nextIsLargerThan(p.maxBytes, m.Header) {
			p.maxBytes *= 2
			ended = 0
		}
	}
	return nil, errQuiet
}

func (p *puller) request() error {
	request := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d}`, p.maxMessages, p.maxBytes, pullExpiry)
	if err := p.conn.nats.PublishRequest(p.subject, p.inbox.Subject, request); err != nil {
		return err
	}
	p.awaited += p.maxMessages
	return nil
}

// receive watches for silence only while it waits, since nothing is asked for during a visit.
func (p *puller) receive(ctx context.Context) (*nats.Msg, error) {
	if queued, _, _ := p.inbox.Pending(); queued == 0 {
		stopWatching := p.conn.endIfSilent(silenceTimeout)
		defer stopWatching()
	}
	return p.inbox.NextMsgWithContext(ctx)
}

func (p *puller) grow() {
	share := max(pullBudget/int(openPullers.Load()), firstPull)
	p.maxMessages = min(p.maxMessages+1, share)
}

// endPull stops waiting for the rest of the pull that a status ends.
func (p *puller) endPull(status nats.Header) error {
	const expired = "408"
	undelivered, err := strconv.Atoi(status.Get("Nats-Pending-Messages"))
	switch {
	case err == nil:
		p.awaited -= undelivered
	case status.Get("Status") == expired: // on a server that does not say how many
		p.awaited = 0
	default:
		return fmt.Errorf("the server says %q", status.Get("Description"))
	}
	return nil
}

// nextIsLargerThan reports whether a pull of so many bytes ended because its first message alone did not fit.
func nextIsLargerThan(bytes int, status nats.Header) bool {
	nothingFitted := status.Get("Nats-Pending-Bytes") == strconv.Itoa(bytes)
	return nothingFitted && saysPullIsFull.in(status.Get("Description"))
}
