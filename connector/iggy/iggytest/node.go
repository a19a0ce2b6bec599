package iggytest

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

// Node is one server of the cluster. It has its own address, logins and retention.
type Node struct {
	cluster *Server
	url     string
	http    *http.Server
	serving sync.WaitGroup

	// Guarded by cluster.mu.
	capacity  [ringCount]int
	evicted   [ringCount]int // brought up to date by evict
	frozen    *view
	down      bool
	conns     map[net.Conn]struct{}
	starting  bool
	delay     time.Duration
	issued    map[string]login // by login token
	listed    int              // pages of listings with sessions
	logins    int
	requests  int
	intercept func(http.ResponseWriter, *http.Request) bool
}

func startNode(s *Server) (*Node, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("iggytest: start a node: %w", err)
	}
	scheme := "http://"
	if s.opts.TLS != nil {
		scheme = "https://"
		listener = tls.NewListener(listener, s.opts.TLS)
	}
	n := &Node{
		cluster:  s,
		url:      scheme + listener.Addr().String(),
		capacity: [ringCount]int{cmp.Or(s.opts.ResourceCapacity, 65536), cmp.Or(s.opts.ActivityCapacity, 16384)},
		conns:    map[net.Conn]struct{}{},
		issued:   map[string]login{},
	}
	n.http = &http.Server{
		Handler:   http.HandlerFunc(n.serve),
		ConnState: n.track,
		ErrorLog:  slog.NewLogLogger(slog.DiscardHandler, slog.LevelError), // broken connections are routine here
	}
	n.serving.Go(func() { _ = n.http.Serve(listener) }) // it returns only when closed
	return n, nil
}

func (n *Node) close() {
	_ = n.http.Close()
	n.serving.Wait()
}

func (n *Node) lock() (unlock func()) {
	n.cluster.mu.Lock()
	return n.cluster.mu.Unlock
}

// URL returns the node's base address, which never changes.
func (n *Node) URL() string { return n.url }

// SetDown cuts the node's connections and drops new ones unanswered, or ends that.
// The port stays bound, so that no other program can take it.
func (n *Node) SetDown(down bool) {
	defer n.lock()()
	n.down = down
	if down {
		for conn := range n.conns {
			cut(conn)
		}
	}
}

// SetDelay makes the node distant: each answer takes this much longer, half on the way there and half on the way back.
func (n *Node) SetDelay(roundTrip time.Duration) {
	defer n.lock()()
	n.delay = roundTrip
}

// SetStarting makes the node one that has not seen op 1 yet, or ends that. It answers behind, with no log id.
func (n *Node) SetStarting(starting bool) {
	defer n.lock()()
	n.starting = starting
}

func (n *Node) track(conn net.Conn, state http.ConnState) {
	defer n.lock()()
	switch {
	case state == http.StateClosed || state == http.StateHijacked:
		delete(n.conns, conn)
	case n.down:
		cut(conn)
	default:
		n.conns[conn] = struct{}{}
	}
}

// cut closes a connection without the TLS farewell, which can block.
func cut(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	_ = conn.Close()
}

// Freeze cuts the node off from the cluster. Until [Node.Thaw] it answers from the log and the state that it has now.
func (n *Node) Freeze() {
	defer n.lock()()
	v := n.view()
	v.state = v.state.clone()
	n.frozen = &v
}

// Thaw lets a frozen node catch up at once.
func (n *Node) Thaw() {
	defer n.lock()()
	n.frozen = nil
}

// Restart makes the node forget the login tokens that it issued.
func (n *Node) Restart() {
	defer n.lock()()
	clear(n.issued)
}

// SetCapacity resizes the node's rings, each to at least one record. A larger ring gets nothing back that was evicted.
func (n *Node) SetCapacity(resource, activity int) {
	defer n.lock()()
	n.evict()
	n.capacity = [ringCount]int{max(resource, 1), max(activity, 1)}
}

// Logins returns how many logins the node has checked, refused ones included.
func (n *Node) Logins() int {
	defer n.lock()()
	return n.logins
}

// Requests returns how many requests the node has received, intercepted ones included.
func (n *Node) Requests() int {
	defer n.lock()()
	return n.requests
}

// Intercept shows every request to f first, and the node answers those that f does not handle. Nil removes it.
// Calls of f may overlap, and may block or use the [Server].
func (n *Node) Intercept(f func(w http.ResponseWriter, r *http.Request) (handled bool)) {
	defer n.lock()()
	n.intercept = f
}

func (n *Node) evict() {
	log := &n.cluster.model.log
	for r, indexes := range log.rings {
		if excess := len(indexes) - n.capacity[r]; excess > n.evicted[r] {
			n.evicted[r] = excess
			log.noteEvicted(ring(r), log.records[indexes[excess-1]].Op)
		}
	}
}

func (n *Node) view() view {
	if n.frozen != nil {
		return *n.frozen
	}
	n.evict()
	return view{n.cluster.model.log, n.evicted, n.cluster.model.state}
}
