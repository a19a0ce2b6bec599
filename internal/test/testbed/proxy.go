package testbed

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"iter"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

// Proxy is a loopback TCP proxy that slows or breaks connections on demand.
type Proxy struct {
	listener net.Listener
	target   string
	armed    atomic.Pointer[loss]
	split    atomic.Pointer[split]
	running  sync.WaitGroup

	toTarget, toClients lane

	mu      sync.Mutex
	down    bool
	clients map[net.Conn]context.CancelFunc // which drops what is under way
}

// NewProxy starts a proxy in front of target, a server that the test runs.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	p := startProxy(t, target)
	t.Cleanup(p.close)
	return p
}

func startProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", FreeAddr(t))
	must(t, "start a proxy", err)
	p := &Proxy{listener: listener, target: target, clients: map[net.Conn]context.CancelFunc{}}
	p.running.Go(p.accept)
	return p
}

// Addr is the host and port that clients connect to.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Cut drops every open connection. New ones are accepted.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for client, drop := range p.clients {
		drop()
		client.Close()
	}
}

// SetDown drops every open connection, and each new one, for as long as down is true.
func (p *Proxy) SetDown(down bool) {
	p.mu.Lock()
	p.down = down
	p.mu.Unlock()
	if down {
		p.Cut()
	}
}

// LoseReplyTo passes the next matching request on, waits for the broker's reply, and cuts that
// connection in place of delivering it. The channel is closed then. It cannot see into TLS, and a
// second call replaces a loss that is still waiting for its request.
func (p *Proxy) LoseReplyTo(request Matcher) <-chan struct{} {
	l := &loss{request: request, happened: make(chan struct{})}
	p.armed.Store(l)
	return l.happened
}

type loss struct {
	request  Matcher
	isReply  func([]byte) bool
	happened chan struct{}
}

// A Matcher looks for a request in bytes from a client. It returns nil if there is none, and
// otherwise a function that recognises the reply in bytes from the broker.
type Matcher func(sent []byte) (isReply func(received []byte) bool)

// NATSBatchCommit matches the message that commits an atomic batch.
func NATSBatchCommit(sent []byte) func([]byte) bool {
	if !bytes.Contains(sent, []byte("Nats-Batch-Commit")) {
		return nil
	}
	return func(received []byte) bool {
		return bytes.Contains(received, []byte(`"batch":"`)) || bytes.Contains(received, []byte(`{"error":`))
	}
}

// KafkaEndTxn matches the request that commits or aborts a transaction.
func KafkaEndTxn(sent []byte) func([]byte) bool {
	// A request starts with its size (4 bytes), API key (2), version (2) and correlation id (4).
	const endTxn, headerSize = 26, 12
	if len(sent) < headerSize {
		return nil
	}
	isWholeRequest := int(binary.BigEndian.Uint32(sent)) == len(sent)-4
	apiKey := binary.BigEndian.Uint16(sent[4:])
	if !isWholeRequest || apiKey != endTxn {
		return nil
	}
	correlationID := bytes.Clone(sent[8:headerSize])
	return func(received []byte) bool { return bytes.Contains(received, correlationID) }
}

func (p *Proxy) close() {
	p.listener.Close()
	p.SetDown(true)
	p.running.Wait()
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.running.Go(func() {
			defer client.Close()
			ctx, drop := context.WithCancel(context.Background())
			defer drop()
			if p.admit(client, drop) {
				p.serve(ctx, client)
				p.forget(client)
			}
		})
	}
}

func (p *Proxy) admit(client net.Conn, drop context.CancelFunc) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.down {
		p.clients[client] = drop
	}
	return !p.down
}

func (p *Proxy) forget(client net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.clients, client)
}

func (p *Proxy) serve(ctx context.Context, client net.Conn) {
	broker, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { broker.Close() })
	var losing atomic.Pointer[loss]
	var requests sync.WaitGroup
	var first greeting
	requests.Go(func() {
		defer broker.Close()
		toBroker := p.toTarget.carry(ctx, broker)
		defer toBroker.drain()
		p.forwardRequests(gate{ctx, p, &first, toBroker}, io.TeeReader(client, &first), &losing)
	})
	toClient := p.toClients.carry(ctx, client)
	lost := forwardReplies(gate{ctx, p, &first, toClient}, broker, &losing)
	toClient.drain()
	client.Close()
	broker.Close()
	requests.Wait()

	if l := losing.Load(); lost {
		close(l.happened)
	} else if l != nil {
		p.armed.CompareAndSwap(nil, l) // The connection broke before the reply: take the next request.
	}
}

func (p *Proxy) forwardRequests(broker io.Writer, client io.Reader, losing *atomic.Pointer[loss]) {
	for chunk, seam := range chunks(client) {
		if l := p.armed.Load(); l != nil && losing.Load() == nil {
			isReply := l.request(chunk)
			if isReply == nil {
				isReply = l.request(seam)
			}
			if isReply != nil && p.armed.CompareAndSwap(l, nil) {
				l.isReply = isReply
				losing.Store(l)
			}
		}
		if _, err := broker.Write(chunk); err != nil {
			return
		}
	}
}

// forwardReplies reports whether it ended by swallowing the awaited reply.
func forwardReplies(client io.Writer, broker io.Reader, losing *atomic.Pointer[loss]) bool {
	var swallowed []byte
	for chunk := range chunks(broker) {
		if l := losing.Load(); l != nil {
			swallowed = append(swallowed, chunk...)
			if l.isReply(swallowed) {
				return true
			}
			continue
		}
		if _, err := client.Write(chunk); err != nil {
			break
		}
	}
	return false
}

// chunks yields each read, and the bytes around its start, in which a word split between two reads is whole.
func chunks(r io.Reader) iter.Seq2[[]byte, []byte] {
	const margin = len("Nats-Batch-Commit") - 1
	return func(yield func(chunk, seam []byte) bool) {
		buffer := make([]byte, 64<<10)
		var tail []byte
		for {
			n, err := r.Read(buffer)
			chunk := buffer[:n]
			if err != nil || !yield(chunk, slices.Concat(tail, chunk[:min(n, margin)])) {
				return
			}
			tail = append(tail[:0], chunk[max(0, n-margin):]...)
		}
	}
}
