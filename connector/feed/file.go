package feed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sort"

	"iggybridge/connector"
)

// A File is a feed in a file, with one event a line: an export, several of them, or the output of the stdout sink.
//
// Once it has been indexed, it is a [connector.FeedReader] whose offsets count its
// events, without the lines that repeat earlier ones. It keeps the size that it had when it was opened.
type File struct {
	file    *os.File
	content *io.SectionReader
	// pieces are in the order of the file.
	pieces []piece
	end    int64
}

// A piece is events of one epoch that follow one another in the file. It ends at the offset of the next piece.
type piece struct {
	offset int64
	at     position
}

// OpenFile reads nothing yet. Its errors do not repeat the path.
func OpenFile(path string) (*File, error) {
	info, err := os.Stat(path) // before it is opened, since that would wait on a named pipe
	switch {
	case err != nil:
		return nil, withoutPath(err)
	case info.IsDir():
		return nil, errors.New("it is a folder: concatenate its exports into one file, oldest first")
	case !info.Mode().IsRegular():
		return nil, errors.New("it is a pipe or a device, which cannot be read twice: save it as a file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	return &File{file: file, content: io.NewSectionReader(file, 0, info.Size())}, nil
}

// withoutPath is for a path that a user typed, which may be an address with a password.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// Close releases the file.
func (f *File) Close() error { return f.file.Close() }

// Offsets implements [connector.FeedReader].
func (f *File) Offsets(context.Context) (first, end int64, err error) { return 0, f.end, nil }

// ReadFeed implements [connector.FeedReader]. A file cannot be followed.
func (f *File) ReadFeed(ctx context.Context, from, to int64, visit func(offset int64, event []byte) error) error {
	if to == connector.Follow {
		return errors.New("a file cannot be followed")
	}
	for c := f.cursorAt(max(from, 0)); c.offset < min(to, f.end); {
		if err := ctx.Err(); err != nil {
			return err
		}
		offset := c.offset
		line, err := c.read()
		if err != nil {
			return err
		}
		if err := visit(offset, line); err != nil {
			return err
		}
	}
	return nil
}

// LineOf returns the number of the line that has the event at an offset.
func (f *File) LineOf(offset int64) (int64, error) {
	c := f.cursorAt(offset)
	if _, err := c.read(); err != nil {
		return 0, err
	}
	return c.lines.at.line, nil
}

// A cursor reads a file's events in order, from piece to piece.
type cursor struct {
	file *File
	// offset is that of the next event.
	offset int64
	// piece is the index of the one that lines is reading. Both are set at the first read.
	piece int
	lines *lineReader
}

func (f *File) cursorAt(offset int64) *cursor { return &cursor{file: f, offset: offset} }

// read returns the next event, which must exist. It is valid until the next call.
func (c *cursor) read() ([]byte, error) {
	pieces := c.file.pieces
	leavesPiece := c.piece+1 < len(pieces) && pieces[c.piece+1].offset <= c.offset
	if c.lines == nil || leavesPiece {
		if err := c.seek(); err != nil {
			return nil, err
		}
	}
	c.offset++
	return c.nextLine()
}

func (c *cursor) seek() error {
	pieces := c.file.pieces
	c.piece = sort.Search(len(pieces), func(i int) bool { return pieces[i].offset > c.offset }) - 1
	start := pieces[c.piece]
	if c.lines == nil || c.lines.next != start.at {
		c.lines = newLineReader(c.file.content, start.at)
	}
	for range c.offset - start.offset {
		if _, err := c.nextLine(); err != nil {
			return err
		}
	}
	return nil
}

func (c *cursor) nextLine() ([]byte, error) {
	line, err := c.lines.read()
	if errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("the file was cut short at line %d while it was read: ask again, or use a copy", c.lines.next.line)
	}
	return line, err
}
