package feed

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// maxLine is the longest line of a file, in bytes. No broker holds a larger event.
const maxLine = 64 << 20

// A LineError is a line of a file that is not what the feed held.
type LineError struct {
	// Line counts from 1, as an editor does.
	Line int64
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

func (e *LineError) Unwrap() error { return e.Err }

var errOverlong = fmt.Errorf("it is longer than %d MiB, which no event is: give a file with one event a line, as export prints it", maxLine>>20)

// A position is where a line begins in a file.
type position struct{ byte, line int64 }

var startOfFile = position{line: 1}

// A lineReader returns the lines of a file that are not blank, without what editors put around them.
type lineReader struct {
	scanner *bufio.Scanner
	// at is the position of the line that was returned last, and next that of the one after it.
	at, next position
}

func newLineReader(file *io.SectionReader, from position) *lineReader {
	r := &lineReader{next: from}
	r.scanner = bufio.NewScanner(io.NewSectionReader(file, from.byte, file.Size()-from.byte))
	r.scanner.Buffer(make([]byte, 32<<10), maxLine+len("\r\n"))
	r.scanner.Split(r.split)
	return r
}

func (r *lineReader) split(data []byte, atEOF bool) (advance int, line []byte, err error) {
	advance, line, err = bufio.ScanLines(data, atEOF)
	if advance > 0 {
		r.at = r.next
		r.next = position{byte: r.at.byte + int64(advance), line: r.at.line + 1}
	}
	return advance, line, err
}

// byteOrderMark can begin any line, since files are concatenated.
const byteOrderMark = "\uFEFF"

// read returns [io.EOF] after the last line. A line is valid until the next call.
func (r *lineReader) read() ([]byte, error) {
	for r.scanner.Scan() {
		line := bytes.Trim(r.scanner.Bytes(), byteOrderMark+" \t\r")
		if len(line) > 0 {
			return line, nil
		}
	}
	switch err := r.scanner.Err(); {
	case err == nil:
		return nil, io.EOF
	case errors.Is(err, bufio.ErrTooLong):
		return nil, &LineError{r.next.line, errOverlong}
	default:
		return nil, fmt.Errorf("the file cannot be read: %w", withoutPath(err))
	}
}

// whyNoEvent names the usual ways in which a line gets damaged, and the cure.
func whyNoEvent(line []byte, decodeErr error) error {
	begins := func(prefix string) bool { return bytes.HasPrefix(line, []byte(prefix)) }
	switch {
	case begins("\xff\xfe"), begins("\xfe\xff"), begins("{\x00"), begins("\x00{\x00"):
		return errors.New("it is UTF-16, as the > of Windows PowerShell writes it: save the file as UTF-8, or export it again from cmd.exe or PowerShell 7.4")
	case begins("\x1f\x8b"), begins("\x28\xb5\x2f\xfd"), begins("\xfd7zXZ"), begins("BZh"), begins("PK\x03\x04"):
		return errors.New("it is compressed: unpack the file first")
	case bytes.Contains(line, []byte("}\r{")):
		return errors.New("it holds several events, with a carriage return alone between them: save the file with LF or CRLF")
	case bytes.Contains(line, []byte(`}{"specversion"`)):
		return errors.New("it holds two events, as when a file with no last newline is joined to the next: put a line break between them")
	}
	return fmt.Errorf("%w: the file must have one event a line, as export prints them, so restore this line or remove it", decodeErr)
}
