package app

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"time"
)

// A screen puts an answer on stdout, and notes and progress on stderr, without mixing their lines.
type screen struct {
	out *bufio.Writer
	// atOnce keeps no line waiting.
	atOnce bool
	// status is nil unless stderr is a terminal.
	status    io.Writer
	nextShown time.Time
	showing   bool
}

// progressInterval also keeps a quick answer free of progress.
const progressInterval = 250 * time.Millisecond

func newScreen(follow bool) *screen {
	s := &screen{
		out:       bufio.NewWriterSize(os.Stdout, 64<<10),
		atOnce:    follow || isTerminal(os.Stdout),
		nextShown: time.Now().Add(progressInterval),
	}
	if isTerminal(os.Stderr) {
		s.status = os.Stderr
	}
	return s
}

func (s *screen) Write(text []byte) (int, error) {
	n, err := s.out.Write(text)
	if err == nil && s.atOnce {
		err = s.flush()
	}
	return n, err
}

// flush also takes the progress away.
func (s *screen) flush() error {
	if s.showing {
		s.showing = false
		fmt.Fprint(s.status, "\r\x1b[K")
	}
	return s.out.Flush()
}

func (s *screen) progress(done, total int64) {
	now := time.Now()
	if s.status == nil || !now.After(s.nextShown) {
		return
	}
	s.nextShown = now.Add(progressInterval)
	s.showing = true
	fmt.Fprintf(s.status, "\rReading the feed: %d%%", 100*done/total)
}

func (s *screen) note(text string) {
	_ = s.flush() // the error stays, and the last flush returns it
	fmt.Fprintln(os.Stderr, text)
}
