package admin

import (
	"net"
	"net/http"
	"slices"
	"sync"
)

// maxConnections leaves the process's file descriptors to its sinks.
const maxConnections = 64

// A connectionLimit makes room for each new connection by closing the one that
// has been quiet for longest or, if all are busy, the one that has been busy
// for longest. Making the new one wait would starve the probes.
type connectionLimit struct {
	mu sync.Mutex
	// Both are in the order of their last change of state.
	quiet, busy []net.Conn
}

// track is an [http.Server.ConnState] hook.
func (l *connectionLimit) track(conn net.Conn, state http.ConnState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if state == http.StateNew && len(l.quiet)+len(l.busy) >= maxConnections {
		oldest := slices.Concat(l.quiet, l.busy)[0]
		oldest.Close()
		l.forget(oldest)
	}
	l.forget(conn)
	switch state {
	case http.StateNew, http.StateIdle:
		l.quiet = append(l.quiet, conn)
	case http.StateActive:
		l.busy = append(l.busy, conn)
	}
}

func (l *connectionLimit) forget(conn net.Conn) {
	same := func(other net.Conn) bool { return other == conn }
	l.quiet = slices.DeleteFunc(l.quiet, same)
	l.busy = slices.DeleteFunc(l.busy, same)
}
