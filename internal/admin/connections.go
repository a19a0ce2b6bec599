package admin

import (
	"net"
	"net/http"
	"slices"
	"sync"
)

// maxConnections leaves the process's file descriptors to its sinks.
const maxConnections = 512

// A connectionLimit makes room for each new connection by closing one that is between two requests
// or, if there is none, the oldest. A probe is answered long before it becomes that.
// Making the new one wait would starve the probes.
type connectionLimit struct {
	mu sync.Mutex
	// Both are in the order of their last change of state. Those that have yet to send a request are in use.
	idle, inUse []net.Conn
}

// track is an [http.Server.ConnState] hook.
func (l *connectionLimit) track(conn net.Conn, state http.ConnState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if state == http.StateNew && len(l.idle)+len(l.inUse) >= maxConnections {
		spare := slices.Concat(l.idle, l.inUse)[0]
		spare.Close()
		l.forget(spare)
	}
	l.forget(conn)
	switch state {
	case http.StateIdle:
		l.idle = append(l.idle, conn)
	case http.StateNew, http.StateActive:
		l.inUse = append(l.inUse, conn)
	}
}

func (l *connectionLimit) forget(conn net.Conn) {
	same := func(other net.Conn) bool { return other == conn }
	l.idle = slices.DeleteFunc(l.idle, same)
	l.inUse = slices.DeleteFunc(l.inUse, same)
}
