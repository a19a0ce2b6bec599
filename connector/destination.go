package connector

import (
	"context"
	"time"

	"iggybridge/checkpoint"
)

// A Message is one event or, for a destination of keys, one write to a key.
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
// writer at a time. It is called from one goroutine. Every call must give up
// after a few seconds in which nothing moves.
type Destination interface {
	// Look connects if need be, creates what is missing, and returns the
	// checkpoint, or the zero one. It does not disturb the writer.
	Look(ctx context.Context) (checkpoint.Checkpoint, error)
	// Acquire follows a Look. Once it and the next Commit have succeeded, no
	// earlier writer can commit.
	Acquire(ctx context.Context) (Grant, error)
	// Commit stores the messages, in order, and then the checkpoint. There may
	// be no messages. After an error other than [*TooLargeError] and
	// [*BusyError] the outcome is unknown, and the next call is Look.
	Commit(ctx context.Context, messages []Message, next checkpoint.Checkpoint) error
}

// A Grant is what a new writer needs to know. What a destination can do is
// told here rather than by its type, so that a wrapper cannot hide it.
type Grant struct {
	// Checkpoint is the last that an earlier writer can have committed.
	Checkpoint checkpoint.Checkpoint
	// Lost means that the messages do not match the checkpoint: they were
	// deleted or rolled back under it, they go on past it, or there were some
	// and it is missing.
	Lost bool
	// MaxBatch is the most messages that one commit takes. The default is 1,000.
	MaxBatch int
	// Retention is how long the destination keeps an event. Zero means for ever, or unknown.
	Retention time.Duration
	// State is set by a destination that holds one key for each entity, rather than the feed.
	State Loader
	// Feed is set by a destination whose events can be read back. After a loss,
	// its last events show where to go on.
	Feed FeedReader
}

// A Loader is a sink or a destination of keys: it is given the current state, one
// key for each entity, rather than the feed. As a [Destination] it need not commit
// atomically, but it must fence every write, and should name itself in [Grant.State].
type Loader interface {
	// Load visits the writes that make up what it holds, in order. It is called
	// after Acquire, and may run beside other calls that carry no messages.
	Load(ctx context.Context, visit func(Message)) error
}

// StatusKey is the key under which a destination of keys holds its [StateStatus].
const StatusKey = "_status"

// StateStatus says how current a destination of keys is. Unless Syncing, its
// keys have caught up with the server's state at Op.
type StateStatus struct {
	LogID   string `json:"log_id"`
	Op      uint64 `json:"op"`
	Syncing bool   `json:"syncing"`
}

// Follow is the end of a [FeedReader]'s range that has none.
const Follow int64 = -1

// A FeedReader reads stored events back from any place, as a consumer sees
// them. It creates nothing, and is safe for concurrent use.
//
// Offsets grow along the feed. Some hold no event, and a destination that is
// made anew uses them again.
type FeedReader interface {
	// Offsets returns the first offset that is still held, and the one after
	// the last that can be read. Both are zero if the destination does not exist.
	Offsets(ctx context.Context) (first, end int64, err error)
	// ReadFeed visits the events from one offset up to another, which is left
	// out, or with [Follow] until ctx ends. It begins at the first that is still
	// held if from is lower. It does not retry, and returns an error of visit as
	// it is. An event is valid only during its visit.
	ReadFeed(ctx context.Context, from, to int64, visit func(offset int64, event []byte) error) error
}
