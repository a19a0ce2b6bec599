package delivery

import (
	"context"
	"errors"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
)

// A Producer makes the steps that a [Holder] commits. Only Describe is called while Produce runs.
type Producer interface {
	// Probe reports whether Produce could work now: a bridge that cannot read
	// must not keep one that can from writing. It is called about once a second
	// between terms, and tells the [Monitor] of a failure itself.
	Probe(ctx context.Context) error
	// Begin returns the progress with which a term begins. The lease is not
	// renewed meanwhile, so slow work belongs in Produce.
	Begin(ctx context.Context, t Takeover) (progress.Progress, error)
	// Produce fills the queue for one term, until ctx ends. When it returns by
	// itself, what it has queued is committed and the lease is released. Then nil
	// ends the holder's run, as does an error from [connector.Stop]. After any other error
	// the holder waits for its turn again.
	Produce(ctx context.Context, from progress.Progress, out *Queue) error
	// CompleteAt returns the time up to which a destination with this progress
	// lacks nothing, or zero if it cannot tell. It is called about once a second between terms.
	CompleteAt(ctx context.Context, p progress.Progress) (time.Time, error)
	// Describe says what consumers have been given once p is committed.
	Describe(p progress.Progress) Standing
}

// A Watcher is a [Producer] that wants to see each checkpoint that is found between terms.
type Watcher interface {
	// Watch returns an error if this bridge must not take over from found. Any
	// but [ErrUnsure] is reported as a problem.
	Watch(found checkpoint.Checkpoint, holder Liveness) error
}

// A Keeper is a [Watcher] that keeps what a takeover will need, since its source may evict that.
type Keeper interface {
	// WouldLose reports whether a takeover from found, which has been watched,
	// would lose changes that only the holder may still have.
	WouldLose(found checkpoint.Checkpoint) bool
}

// ErrUnsure puts a takeover off, quietly, until the holder's [Liveness] is known.
var ErrUnsure = errors.New("it is not yet known whether the holder is alive")

// Liveness is what is known of the bridge that wrote a checkpoint.
type Liveness int

const (
	// Unknown is a holder that has not been watched for long enough.
	Unknown Liveness = iota
	// Alive has committed since the previous look.
	Alive
	// Gone has released the lease, or has missed a renewal.
	Gone
)

// A Takeover is what is known at the start of a term.
type Takeover struct {
	connector.Grant
	// Remembered is the newest checkpoint that this process has seen or committed.
	Remembered checkpoint.Checkpoint
}

// RolledBack reports whether the checkpoint is missing or older, although this process has seen one.
func (t Takeover) RolledBack() bool {
	return t.Checkpoint.Lease.Revision < t.Remembered.Lease.Revision
}

// A Standing is the part of a [connector.Status] that only the producer can tell.
type Standing struct {
	LogID      string
	Op         uint64
	Cursor     iggy.Cursor
	Rebuilding event.Reason
	// Position is the place in Iggy's log, for [Monitor.Stored]. A route has none.
	Position progress.Position
	// NotReadyReason is set while consumers are not being given every change.
	// The status is then not ready, and its op stands still while its lag grows.
	NotReadyReason string
}
