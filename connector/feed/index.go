package feed

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sort"

	"iggybridge/connector/event"
	"iggybridge/connector/signature"
)

// A Line is one event of a [File].
type Line struct {
	// Stored has no offset if the line is a repeat.
	Stored
	// Number counts from 1, as an editor does.
	Number int64
	// Bytes is valid only during the line's visit.
	Bytes []byte
	// Place is where the event stands to those before it.
	Place event.Place
	// IsRepeat means that the line adds nothing: an earlier one has the very same event, or it is a heartbeat of a place
	// that has been passed. An event that only has the epoch and seq of another is no repeat.
	IsRepeat bool
}

// Index reads the file once, and visits every line. With a check, it checks each line's signature first.
// It fails with a [*LineError] at a line that is damaged or untrusted, and returns an error of visit as it is.
//
// Its memory follows the number of the file's epochs and overlaps.
func (f *File) Index(ctx context.Context, check Check, visit func(*Line) error) error {
	f.pieces, f.end = nil, 0
	x := indexer{file: f, epochs: map[string]*epochIndex{}}
	lines := func(take func(position, []byte) error) error { return f.eachLine(ctx, take) }
	return CheckEach(check, lines, func(at position, text []byte, distrust error) error {
		e, err := event.Decode(text)
		if err != nil {
			return &LineError{at.line, whyNoEvent(text, err)}
		}
		if distrust != nil {
			return &LineError{at.line, &UntrustedError{Event: e, Why: distrust}}
		}
		line := Line{Stored: Stored{Event: e}, Number: at.line, Bytes: text}
		if err := x.add(&line, at); err != nil {
			return err
		}
		return visit(&line)
	})
}

func (f *File) eachLine(ctx context.Context, visit func(position, []byte) error) error {
	lines := newLineReader(f.content, startOfFile)
	for ctx.Err() == nil {
		line, err := lines.read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := visit(lines.at, line); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// An indexer cuts a file into pieces, and leaves its repeats out of them.
type indexer struct {
	file     *File
	sequence event.Sequence
	epochs   map[string]*epochIndex
	// open is the epoch of the last piece, or nil if a repeat has ended that.
	open *epochIndex
	// original, while lines repeat, is at the event that the next one is likely to repeat.
	original *cursor
}

// An epochIndex finds the events of one epoch.
type epochIndex struct {
	lastSeq uint64
	pieces  []epochPiece
}

type epochPiece struct {
	// index is that in the file's pieces.
	index int
	// seqBefore is how far the epoch had come before it.
	seqBefore uint64
}

func (x *indexer) add(line *Line, at position) error {
	isCopy, err := x.isCopy(line)
	if err != nil {
		return err
	}
	switch {
	case isCopy:
		line.Place = event.Repeat
	case line.OfRoute(): // on the first line, it would make the feed's own events foreign
		line.Place = event.Foreign
	default:
		line.Place = x.sequence.Observe(&line.Event)
	}
	line.IsRepeat = isCopy || line.Place == event.Repeat && line.Kind() == event.KindHeartbeat
	if line.IsRepeat {
		x.open = nil
		return nil
	}

	epoch := x.epochs[line.Epoch]
	if epoch == nil {
		epoch = new(epochIndex)
		x.epochs[line.Epoch] = epoch
	}
	if epoch != x.open || x.isFull(at) {
		epoch.pieces = append(epoch.pieces, epochPiece{index: len(x.file.pieces), seqBefore: epoch.lastSeq})
		x.file.pieces = append(x.file.pieces, piece{offset: x.file.end, at: at})
		x.open = epoch
	}
	epoch.lastSeq = max(epoch.lastSeq, line.Seq)
	line.Offset = x.file.end
	x.file.end++
	return nil
}

// isFull reports whether the last piece is so long that a read from its middle would be slow.
// Pieces grow with the file, so that a long epoch adds only a few thousand.
func (x *indexer) isFull(next position) bool {
	const smallest, few = 64 << 10, 2048
	last := x.file.pieces[len(x.file.pieces)-1]
	return next.byte-last.at.byte > max(smallest, x.file.content.Size()/few)
}

// isCopy reports whether the file has had the very same event. It compares with the file itself, and so remembers no event.
func (x *indexer) isCopy(line *Line) (bool, error) {
	if x.original != nil {
		found, err := x.findOriginal(line, x.original.offset+1)
		if found || err != nil {
			return found, err
		}
	}
	epoch := x.epochs[line.Epoch]
	if epoch == nil || line.Seq == 0 || line.Seq > epoch.lastSeq {
		return false, nil
	}
	after := sort.Search(len(epoch.pieces), func(i int) bool { return epoch.pieces[i].seqBefore >= line.Seq })
	index := epoch.pieces[after-1].index
	pieceEnd := x.file.end
	if index+1 < len(x.file.pieces) {
		pieceEnd = x.file.pieces[index+1].offset
	}
	x.original = x.file.cursorAt(x.file.pieces[index].offset)
	return x.findOriginal(line, pieceEnd)
}

// findOriginal moves the cursor past the event that a line repeats. If there is none before an offset, it drops the cursor.
func (x *indexer) findOriginal(line *Line, before int64) (bool, error) {
	// After a crash, an event may be published again under a new key.
	wanted := signature.Strip(line.Bytes)
	wanted = wanted[:len(wanted)-len("}")]
	for x.original.offset < min(before, x.file.end) {
		earlier, err := x.original.read()
		if err != nil {
			return false, err
		}
		if !bytes.HasPrefix(earlier, wanted) {
			continue
		}
		if len(signature.Strip(earlier)) == len(wanted)+len("}") {
			return true, nil
		}
	}
	x.original = nil
	return false, nil
}
