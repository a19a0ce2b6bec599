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
	b := checkBatch[P]{check: check, visit: visit}
	readErr := read(b.add)
	if err := b.flush(); err != nil {
		return err
	}
	return readErr
}

// A batch of checks ends with so many messages, or so many bytes.
const checkMessages, checkBytes = 512, 1 << 20

type checkBatch[P any] struct {
	check Check
	visit func(P, []byte, error) error

	taken   int
	waiting []waitingMessage[P]
	// copies holds the bytes of those that wait, since a message is only lent.
	copies []byte
}

type waitingMessage[P any] struct {
	place    P
	message  []byte
	distrust error
}

func (b *checkBatch[P]) add(place P, message []byte) error {
	b.taken++
	if b.taken <= glance {
		return b.visit(place, message, b.check(message))
	}
	start := len(b.copies)
	b.copies = append(b.copies, message...)
	b.waiting = append(b.waiting, waitingMessage[P]{place: place, message: b.copies[start:]})
	if len(b.waiting) < checkMessages && len(b.copies) < checkBytes {
		return nil
	}
	return b.flush()
}

func (b *checkBatch[P]) flush() error {
	batch := b.waiting
	b.waiting, b.copies = b.waiting[:0], b.copies[:0]

	var (
		workers sync.WaitGroup
		claimed atomic.Int64
	)
	for range min(runtime.GOMAXPROCS(0), len(batch)) {
		workers.Go(func() {
			for i := claimed.Add(1) - 1; i < int64(len(batch)); i = claimed.Add(1) - 1 {
				batch[i].distrust = b.check(batch[i].message)
			}
		})
	}
	workers.Wait()

	for _, m := range batch {
		if err := b.visit(m.place, m.message, m.distrust); err != nil {
			return err
		}
	}
	return nil
}
