// Package connector follows Iggy's metadata change log into one destination.
//
// A [Pipeline] waits for its turn, then serves a term: a follower reads the log
// and drafts messages, each with the checkpoint that holds after it, and a
// writer commits them. Any failed commit ends the term, and the next one starts
// from the destination's checkpoint. So a crash, a lost acknowledgement and a
// failover all take the same path.
//
// The package knows no broker and no HTTP. To publish somewhere new, implement [Sink].
package connector

import (
	"context"
	"errors"
	"fmt"

	"iggybridge/checkpoint"
	"iggybridge/connector/iggy"
)

// A Source answers queries about the change log. [*iggy.Reader] is one.
type Source interface {
	Read(ctx context.Context, q iggy.Query) (iggy.Page, error)
}

// A Message is one event of the feed or, for a [StateDestination], one write to a key.
type Message struct {
	// Type, ID, Epoch and Seq repeat the event's attributes. They are zero for a key.
	Type, ID, Epoch string
	Seq             uint64
	// Subject is the event's subject, which may be empty, or the key.
	Subject string
	// Body is the whole event or the key's value, as JSON. It is nil to delete a key.
	Body []byte
}

// A Destination stores messages together with a checkpoint, and admits one
// writer at a time. A pipeline calls it from one goroutine. Every call must
// give up after a few seconds without an answer.
type Destination interface {
	// Look connects if need be, creates what is missing, and returns the
	// checkpoint, or the zero one. It does not disturb the writer.
	Look(ctx context.Context) (checkpoint.Checkpoint, error)
	// Acquire follows a Look. Once it and the next Commit have succeeded, no
	// earlier writer can commit.
	Acquire(ctx context.Context) (Grant, error)
	// Commit stores the messages, in order, and then the checkpoint. There may
	// be no messages. After an error other than [*TooLargeError] the outcome
	// is unknown, and the next call is Look.
	Commit(ctx context.Context, messages []Message, next checkpoint.Checkpoint) error
}

// A Grant is what a new writer needs to know.
type Grant struct {
	// Checkpoint is the last that an earlier writer can have committed.
	Checkpoint checkpoint.Checkpoint
	// Lost means that the messages do not match the checkpoint: they were
	// deleted or rolled back under it, or there were some and it is missing.
	Lost bool
	// MaxBatch is the most messages that one commit takes.
	MaxBatch int
}

// A StateDestination holds the current state, one key for each entity, rather
// than the feed. It need not commit atomically, but it must fence every write.
type StateDestination interface {
	Destination
	Loader
}

// A Loader can read back the keys that were written to it.
type Loader interface {
	// Load visits the writes that make up what it holds, in order. It is called
	// after Acquire, and may run during a Commit that has no messages.
	Load(ctx context.Context, visit func(Message)) error
}

// StatusKey is the key under which a [StateDestination] holds its [StateStatus].
const StatusKey = "_status"

// StateStatus says how current a [StateDestination] is. Unless Syncing, its
// keys have caught up with the server's state at Op.
type StateStatus struct {
	LogID   string `json:"log_id"`
	Op      uint64 `json:"op"`
	Syncing bool   `json:"syncing"`
}

// ErrFenced is wrapped by the error of a commit that was refused because
// another bridge is acquiring the destination, and may not show in its
// checkpoint yet. The pipeline then keeps out for a whole lease.
var ErrFenced = errors.New("fenced by another bridge")

// A TooLargeError means that nothing was stored, because one message exceeds a
// limit. The pipeline delivers those before it, and offers it again until it fits.
type TooLargeError struct {
	// Index is the message's place in the batch.
	Index int
	// Limit is in bytes, and Setting is what to raise.
	Limit   int
	Setting string
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("too large for the limit of %d bytes: raise %s, and delivery goes on", e.Limit, e.Setting)
}

// ErrRefused matches the errors that only an operator can cure: wrong
// credentials, a missing permission, an unfit destination. One ends a pipeline
// that has never reached that server before; later on it is retried like any other.
var ErrRefused = errors.New("refused")

// Refuse formats an error that matches [ErrRefused].
func Refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

type refusal struct{ error }

func (r refusal) Is(target error) bool { return target == ErrRefused }
func (r refusal) Unwrap() error        { return r.error }

// A halt stops one pipeline for good.
type halt struct{ error }

func haltf(format string, args ...any) error { return halt{fmt.Errorf(format, args...)} }
