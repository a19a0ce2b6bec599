// Package stdout writes the feed as lines of JSON.
package stdout

import (
	"context"
	"fmt"
	"io"

	"iggybridge/connector"
)

// New returns a sink that writes one event a line. An event counts as delivered
// once w has taken it. Line breaks between the JSON tokens of a record become spaces.
func New(w io.Writer) connector.Sink { return &sink{w: w} }

type sink struct {
	w     io.Writer
	lines []byte
	// writing is the write in flight, which outlives its Publish if w blocks.
	writing chan written
	// torn is the rest of a line that a failed write left unfinished.
	torn []byte
}

type written struct {
	n   int
	err error
}

func (s *sink) Publish(ctx context.Context, messages []connector.Message) error {
	if err := s.await(ctx); err != nil {
		return err
	}
	s.lines = append(s.lines[:0], s.torn...)
	for _, m := range messages {
		s.lines = appendLine(s.lines, m.Body)
	}
	// A pipe that nobody reads blocks for ever, and must not keep the bridge from stopping.
	done := make(chan written, 1)
	s.writing = done
	go func() {
		n, err := s.w.Write(s.lines)
		done <- written{n, err}
	}()
	return s.await(ctx)
}

func (s *sink) await(ctx context.Context) error {
	if s.writing == nil {
		return nil
	}
	select {
	case <-ctx.Done():
		return fmt.Errorf("the output is not being read: %w", ctx.Err())
	case w := <-s.writing:
		s.writing = nil
		if w.n > 0 {
			s.torn = restOfLine(s.lines, w.n)
		}
		if w.err != nil {
			return fmt.Errorf("cannot write events: %w", w.err)
		}
		return nil
	}
}

// restOfLine returns a copy of what follows the first n bytes, up to the end of their last line.
func restOfLine(lines []byte, n int) (rest []byte) {
	for ; lines[n-1] != '\n'; n++ {
		rest = append(rest, lines[n])
	}
	return rest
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
