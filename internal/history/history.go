// Package history answers questions about the past from a stored feed alone: what
// changed ([Log]), what existed ([Show]), what differs ([Diff]), and who had access ([Access]).
//
// Those four take a question in [Words] and write lines, for the commands and
// the console's API. The console's pages ask a [Feed] directly, and get values.
// [Export] writes the feed's own events, and [Feed.FromFile] reads those in place of a broker.
//
// An answer finds its place (pinned.go), and folds the feed from there in at most
// two long reads (replay.go). The fold records which times it can speak for
// (coverage.go). A list names the rest as a [Gap], and a state in it is refused
// with a [Refusal], never guessed.
package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/feed"
)

// A Feed is a stored feed that can be asked about the past.
// It is safe for concurrent use if its functions are.
type Feed struct {
	Reader connector.FeedReader
	// Check, if set, keeps an event that fails it from deciding where an [Export] ends.
	// To make the questions fail at such an event, wrap Reader with [feed.Strict].
	Check feed.Check
	// MaxItems, if set, bounds the memory of an answer: it fails with [ErrTooLarge] on a larger state.
	MaxItems int
	// Progress, if set, is called after each batch with the number of offsets read, and to be read in all.
	Progress func(done, total int64)
	// Note, if set, is told what the asker should know besides the answer.
	Note func(text string)
	// Zone is that of the times in text and in notes. It is UTC unless set.
	Zone *time.Location

	// isFile means that the feed's end is not the present.
	isFile bool
}

func (f Feed) zone() *time.Location { return cmp.Or(f.Zone, time.UTC) }

func (f Feed) note(format string, args ...any) {
	if f.Note != nil {
		f.Note(fmt.Sprintf(format, args...))
	}
}

// errStopScan is what a visitor returns to end a scan early, without an error.
var errStopScan = errors.New("stop the scan")

// scan visits the events at the offsets from up to, but not including, to.
func (f Feed) scan(ctx context.Context, from, to int64, visit func(*feed.Stored) error) error {
	batches, stop := feed.ReadAhead(ctx, f.Reader, from, to)
	for batch := range batches {
		for i := range batch {
			err := visit(&batch[i])
			if err == nil {
				continue
			}
			_ = stop() // the visitor's error is the one that matters
			if errors.Is(err, errStopScan) {
				return nil
			}
			return err
		}
		if f.Progress != nil && to != connector.Follow {
			next := batch[len(batch)-1].Offset + 1
			f.Progress(next-from, to-from)
		}
	}
	return stop()
}
