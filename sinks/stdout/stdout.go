// Package stdout writes the feed as lines of JSON.
package stdout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"syscall"
	"time"

	"iggybridge/connector"
	"iggybridge/sinks/internal/sent"
)

// stallTimeout is how long a write may block before that is reported. The write goes on.
const stallTimeout = 3 * time.Second

// New returns a sink that writes one event a line. An event counts as delivered
// once w has taken it. Line breaks between the JSON tokens of a record become spaces.
//
// If w is a pipe, the sink stops when its reader closes it, provided that the
// program ignores SIGPIPE. A program that ends while the pipe is full leaves no
// half line in it. That holds for lines of up to 512 bytes, and on Linux about 1 MiB.
func New(w io.Writer) connector.Sink {
	s := &sink{w: w}
	if endsMidLine(w) {
		s.torn = []byte{'\n'}
	}
	return s
}

type sink struct {
	w io.Writer
	// lines is what the last write was given.
	lines []byte
	// inFlight gives the result of a write, which outlives its Publish if w blocks. It is nil between writes.
	inFlight chan writeResult
	sent     sent.Log
	// torn is the rest of a line that a failed write left unfinished.
	torn []byte
}

type writeResult struct {
	n   int
	err error
}

func (s *sink) Publish(ctx context.Context, messages []connector.Message) error {
	if err := s.awaitWrite(ctx); err != nil {
		return err
	}
	done := s.sent.Skip(messages)
	for done < len(messages) {
		if err := ctx.Err(); err != nil {
			return err
		}
		taken := s.fill(messages[done:])
		s.sent.Add(taken)
		done += len(taken)
		s.beginWrite()
		if err := s.awaitWrite(ctx); err != nil {
			return err
		}
	}
	s.sent.Finish(messages)
	return nil
}

// fill makes as many lines as a pipe takes whole or not at all, and at least one. It returns their messages.
func (s *sink) fill(messages []connector.Message) (taken []connector.Message) {
	s.lines = append(s.lines[:0], s.torn...)
	for i := range messages {
		body := messages[i].Body
		fits := len(s.lines)+len(body) < atomicWrite
		if !fits && i > 0 {
			return messages[:i]
		}
		s.lines = appendLine(s.lines, body)
	}
	return messages
}

// beginWrite uses a goroutine, since a pipe that nobody reads blocks for ever, and must not keep the bridge from stopping.
func (s *sink) beginWrite() {
	result := make(chan writeResult, 1)
	s.inFlight = result
	go func() {
		awaitRoom(s.w, len(s.lines))
		n, err := s.w.Write(s.lines)
		result <- writeResult{n, err}
	}()
}

func (s *sink) awaitWrite(ctx context.Context) error {
	if s.inFlight == nil {
		return nil
	}
	select {
	case <-ctx.Done():
		return fmt.Errorf("the output is not being read: %w", ctx.Err())
	case <-time.After(stallTimeout):
		return &connector.BusyError{Err: errors.New("the program that reads stdout is taking no more")}
	case result := <-s.inFlight:
		return s.endWrite(result)
	}
}

func (s *sink) endWrite(result writeResult) error {
	s.inFlight = nil
	if result.n > 0 {
		s.torn = restOfLine(s.lines, result.n)
	}
	if result.err == nil {
		return nil
	}
	s.sent = sent.Log{} // it counted these lines in advance
	if isClosedPipe(result.err) {
		return connector.Stop("the program that read stdout has closed it: %w", result.err)
	}
	return fmt.Errorf("cannot write events: %w", result.err)
}

func isClosedPipe(err error) bool {
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, io.ErrClosedPipe) {
		return true
	}
	const (
		windowsBrokenPipe = syscall.Errno(109)
		windowsNoData     = syscall.Errno(232)
	)
	return runtime.GOOS == "windows" && (errors.Is(err, windowsBrokenPipe) || errors.Is(err, windowsNoData))
}

// restOfLine returns a copy of what follows the first n bytes, up to the end of their last line.
func restOfLine(lines []byte, n int) []byte {
	end := n + bytes.IndexByte(lines[n-1:], '\n')
	return bytes.Clone(lines[n:end])
}

// appendLine relies on JSON having no raw line break inside a string.
func appendLine(lines, body []byte) []byte {
	start := len(lines)
	lines = append(lines, body...)
	for i, c := range lines[start:] {
		if c == '\n' || c == '\r' {
			lines[start+i] = ' '
		}
	}
	return append(lines, '\n')
}
