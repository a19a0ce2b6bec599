package wire

import (
	"net"
	"time"
)

const (
	// silenceLimit is how long a broker may be silent before it counts as down.
	silenceLimit = 5 * time.Second
	// brokerTimeoutMs makes the broker give up, and say why, before the socket does.
	brokerTimeoutMs = 4000
	// slowestUpload is the bytes a second that are expected of a network whose speed is not known.
	slowestUpload = 48 << 10
)

// A socket gives up when no byte has moved for a while, however long a request takes.
type socket struct {
	net.Conn
	// unanswered counts the bytes of the request in flight.
	unanswered int
	// largestQuick is the size of the largest request that was answered within a second.
	largestQuick int
}

func (s *socket) Write(p []byte) (int, error) {
	s.unanswered += len(p)
	if err := s.SetWriteDeadline(s.deadline()); err != nil {
		return 0, err
	}
	return s.Conn.Write(p)
}

func (s *socket) Read(p []byte) (int, error) {
	if err := s.SetReadDeadline(s.deadline()); err != nil {
		return 0, err
	}
	return s.Conn.Read(p)
}

// deadline leaves time for what was written to drain from buffers on the way,
// which looks like silence. A network that has proved quick needs none.
func (s *socket) deadline() time.Time {
	slowBytes := max(s.unanswered-2*s.largestQuick, 0)
	draining := time.Duration(slowBytes) * time.Second / slowestUpload
	return time.Now().Add(silenceLimit + draining)
}

// discardUnsent keeps a request that was given up from crowding out the next on a slow network.
func (s *socket) discardUnsent() {
	if tcp, ok := s.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // fails if it is closed already
	}
}

func (s *socket) noteAnswer(after time.Duration) {
	if after < time.Second {
		s.largestQuick = max(s.largestQuick, s.unanswered)
	} else {
		s.largestQuick = 0
	}
	s.unanswered = 0
}
