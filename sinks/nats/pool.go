package nats

import "sync"

// maxIdle is how many connections are kept between reads.
const maxIdle = 2

// A pool keeps connections between reads, which may come from any goroutine.
type pool struct {
	newClient func() *client

	mu     sync.Mutex
	idle   []*client
	closed bool
}

func (p *pool) take() *client {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return p.newClient()
	}
	via := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return via
}

func (p *pool) put(via *client) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle) == maxIdle {
		via.disconnect()
		return
	}
	p.idle = append(p.idle, via)
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, via := range p.idle {
		via.disconnect()
	}
	p.idle = nil
	p.closed = true
}
