package follow

import (
	"context"
	"iter"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/connector/internal/logbuffer"
	"iggybridge/connector/mirror"
)

// A renderer makes the messages of one kind of destination: events, or keys.
type renderer interface {
	// change queues a record of a page, which the position has just passed.
	change(r iggy.Record, page iggy.Page) error
	// pageEnded is called after each whole page.
	pageEnded(answer logbuffer.Answer)
	// prepare is called before a snapshot is listed.
	prepare(ctx context.Context) error
	// delivered returns the state that the destination's consumers have at the position.
	delivered(ctx context.Context) (*mirror.State, error)
	// snapshot yields all the messages of a snapshot but the last.
	snapshot(s *Snapshot) iter.Seq[connector.Message]
	// completed returns the last message of a snapshot.
	completed(s *Snapshot) connector.Message
}
