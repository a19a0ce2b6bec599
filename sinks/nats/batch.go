package nats

import (
	"crypto/rand"
	"strconv"

	"github.com/nats-io/nats.go"

	"iggybridge/connector"
)

const (
	batchIDHeader       = "Nats-Batch-Id"
	batchSequenceHeader = "Nats-Batch-Sequence"
	batchCommitHeader   = "Nats-Batch-Commit"
)

// An outgoing message is filled again and again, to spare allocations.
type outgoing struct {
	msg nats.Msg
	// values backs the slices in the header.
	values []string
}

func (m *outgoing) reset(body []byte) {
	if m.msg.Header == nil {
		m.msg.Header = nats.Header{}
	}
	clear(m.msg.Header)
	m.msg.Data = body
	m.values = m.values[:0]
}

func (m *outgoing) set(header, value string) {
	m.values = append(m.values, value)
	m.msg.Header[header] = m.values[len(m.values)-1:]
}

// size is what the server holds against its limits.
func (m *outgoing) size() int { return m.msg.Size() - len(m.msg.Subject) }

// A batch is messages to be stored in order. They are encoded on demand.
type batch struct {
	count       int
	largestBody int
	encode      func(i int, to *outgoing)
	// atomicID is set if they are to be stored all or none.
	atomicID string
	current  outgoing
}

func newBatch(messages []connector.Message, encode func(i int, to *outgoing)) *batch {
	b := &batch{encode: encode}
	for i := range messages {
		b.extend(len(messages[i].Body))
	}
	return b
}

// extend counts one more message, whose body has that size.
func (b *batch) extend(size int) {
	b.count++
	b.largestBody = max(b.largestBody, size)
}

func (b *batch) makeAtomic() {
	if b.count > 1 { // one message is atomic anyway
		b.atomicID = rand.Text()[:16]
	}
}

func (b *batch) isAtomic() bool { return b.atomicID != "" }

// at returns message i, which is valid until the next call.
func (b *batch) at(i int) *outgoing {
	m := &b.current
	b.encode(i, m)
	if b.isAtomic() {
		m.set(batchIDHeader, b.atomicID)
		m.set(batchSequenceHeader, strconv.Itoa(i+1))
		if i == b.count-1 {
			m.set(batchCommitHeader, "1")
		}
	}
	return m
}
