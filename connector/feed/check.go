package feed

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// A Check returns why an event's signature does not hold, or nil. It must be safe for concurrent use.
// The nil Check passes every event.
type Check func(event []byte) error

// CheckEach checks on all cores the messages that read gives, each with its place, and visits them
// in order with the result. It returns the first error of visit, or else that of read.
//
// The first few are visited as they come, so that a short read takes no more than it needs.
// Later ones wait for a batch to fill, so read must come to an end.
func CheckEach[P any](check Check, read func(take func(P, []byte) error) error, visit func(place P, message []byte, distrust error) error) error {
	if check == nil {
		return read(func(place P, message []byte) error { return visit(place, message, nil) })
	}
	c := checker[P]{check: check, visit: visit, filling: new(checkBatch[P]), checking: new(checkBatch[P])}
	readErr := read(c.take)
	for c.visitErr == nil && !c.isEmpty() {
		c.advance()
	}
	c.checking.workers.Wait()
	if c.visitErr != nil {
		return c.visitErr
	}
	return readErr
}

// A batch of checks ends with so many messages, or so many bytes.
const checkMessages, checkBytes = 512, 1 << 20

// A checker has one batch checked while it visits the one before and fills the next, so that no core waits.
type checker[P any] struct {
	check Check
	visit func(P, []byte, error) error

	taken             int
	filling, checking *checkBatch[P]
	visitErr          error
}

func (c *checker[P]) isEmpty() bool { return len(c.filling.messages)+len(c.checking.messages) == 0 }

func (c *checker[P]) take(place P, message []byte) error {
	c.taken++
	if c.taken <= glance {
		return c.visit(place, message, c.check(message))
	}
	c.filling.add(place, message)
	if c.filling.isFull() {
		c.advance()
	}
	return c.visitErr
}

func (c *checker[P]) advance() {
	checked := c.checking
	checked.workers.Wait()
	c.checking = c.filling
	c.checking.start(c.check)

	for _, m := range checked.messages {
		c.visitErr = c.visit(m.place, m.message, m.distrust)
		if c.visitErr != nil {
			break
		}
	}
	checked.messages = checked.messages[:0]
	checked.copies = checked.copies[:0]
	c.filling = checked
}

type checkBatch[P any] struct {
	messages []checkedMessage[P]
	// copies holds their bytes, since a message is only lent.
	copies  []byte
	workers sync.WaitGroup
}

type checkedMessage[P any] struct {
	place    P
	message  []byte
	distrust error
}

func (b *checkBatch[P]) add(place P, message []byte) {
	start := len(b.copies)
	b.copies = append(b.copies, message...)
	b.messages = append(b.messages, checkedMessage[P]{place: place, message: b.copies[start:]})
}

func (b *checkBatch[P]) isFull() bool {
	return len(b.messages) == checkMessages || len(b.copies) >= checkBytes
}

func (b *checkBatch[P]) start(check Check) {
	var claimed atomic.Int64
	for range min(runtime.GOMAXPROCS(0), len(b.messages)) {
		b.workers.Go(func() {
			for i := claimed.Add(1) - 1; i < int64(len(b.messages)); i = claimed.Add(1) - 1 {
				b.messages[i].distrust = check(b.messages[i].message)
			}
		})
	}
}
