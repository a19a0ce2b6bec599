package admin

import (
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// maxConnections leaves the process's file descriptors to its sinks.
	maxConnections = 512
	// grace is how long a connection is safe from newer ones. That is enough to answer a probe.
	grace = 500 * time.Millisecond
)

// A connectionLimit makes room for each new connection by closing one that is between two
// requests or, if there is none, the oldest. Waiting for one to end would starve the probes.
type connectionLimit struct {
	mu sync.Mutex
	// Both are in the order of their last change of state. Those that have yet to send a request are in use.
	idle, inUse []connection
}

type connection struct {
	net.Conn
	since time.Time
}

// track is an [http.Server.ConnState] hook. While it waits for room, the server accepts no more.
func (l *connectionLimit) track(conn net.Conn, state http.ConnState) {
	for state == http.StateNew && !l.makeRoom() {
		time.Sleep(time.Millisecond)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.forget(conn)
	switch state {
	case http.StateIdle:
		l.idle = append(l.idle, connection{conn, time.Now()})
	case http.StateNew, http.StateActive:
		l.inUse = append(l.inUse, connection{conn, time.Now()})
	}
}

// makeRoom reports whether a new connection fits. It closes none that is in use and still in its grace.
func (l *connectionLimit) makeRoom() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	var spare net.Conn
	switch {
	case len(l.idle)+len(l.inUse) < maxConnections:
		return true
	case len(l.idle) > 0:
		spare = l.idle[0].Conn
	case time.Since(l.inUse[0].since) >= grace:
		spare = l.inUse[0].Conn
	default:
		return false
	}
	spare.Close()
	l.forget(spare)
	return true
}

func (l *connectionLimit) forget(conn net.Conn) {
	same := func(other connection) bool { return other.Conn == conn }
	l.idle = slices.DeleteFunc(l.idle, same)
	l.inUse = slices.DeleteFunc(l.inUse, same)
}
