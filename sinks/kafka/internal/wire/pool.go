package wire

import (
	"context"
	"sync"
)

// maxIdleReaders is how many connections are kept between reads.
const maxIdleReaders = 4

// A Pool lends connections to a topic's leader. It is safe for concurrent use.
type Pool struct {
	cfg   *Config
	topic string

	mu   sync.Mutex
	idle []*Partition
	// closings counts the calls of Close, so that a partition which was lent before one is not kept.
	closings int
}

// NewPool does not connect.
func NewPool(cfg *Config, topic string) *Pool { return &Pool{cfg: cfg, topic: topic} }

// Use calls read with a partition that is ready to be read, and the first offset that it holds.
func (pool *Pool) Use(ctx context.Context, read func(p *Partition, start int64) error) error {
	p, closings := pool.take()
	defer pool.put(p, closings)
	p.cluster.TurnToAnother() // in case the last answer led nowhere
	start, err := p.Find(ctx)
	p.cluster.Close() // a reader needs only the leader
	if err != nil {
		return err
	}
	return read(p, start)
}

func (pool *Pool) take() (p *Partition, closings int) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if len(pool.idle) == 0 {
		return NewCluster(pool.cfg).Partition(pool.topic, Format{}), pool.closings
	}
	last := len(pool.idle) - 1
	p = pool.idle[last]
	pool.idle = pool.idle[:last]
	return p, pool.closings
}

func (pool *Pool) put(p *Partition, closings int) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	closedMeanwhile := closings != pool.closings
	if closedMeanwhile || len(pool.idle) >= maxIdleReaders {
		p.Close()
		return
	}
	pool.idle = append(pool.idle, p)
}

// Close hangs up, and on each lent partition when it comes back. The pool can be used again.
func (pool *Pool) Close() {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	for _, p := range pool.idle {
		p.Close()
	}
	pool.idle = nil
	pool.closings++
}
