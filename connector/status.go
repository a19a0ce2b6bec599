package connector

import (
	"time"

	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
)

// Role is what a pipeline does for its destination.
type Role string

// The roles of a pipeline.
const (
	// Waiting has yet to reach the source or the destination.
	Waiting Role = "waiting"
	// Standby watches the lease of another bridge.
	Standby Role = "standby"
	// Active holds the lease.
	Active Role = "active"
	// Stopped has returned from Run.
	Stopped Role = "stopped"
)

// Cause sorts a pipeline's errors.
type Cause string

// The causes of an error.
const (
	// CauseIggy is a source that is unreachable, refuses, or answers nonsense.
	CauseIggy Cause = "iggy"
	// CauseBehind is a source that has not reached the cursor.
	CauseBehind Cause = "behind"
	// CauseRebuild is a snapshot that had to be given up.
	CauseRebuild Cause = "rebuild"
	// CauseSink is a destination or a checkpoint store that failed.
	CauseSink Cause = "sink"
	// CauseFenced is a commit that was refused in favour of another bridge.
	CauseFenced Cause = "fenced"
	// CauseTooLarge is a message above the destination's limit.
	CauseTooLarge Cause = "too_large"
	// CauseFeed is a feed that a route cannot read.
	CauseFeed Cause = "feed"
	// CauseWhere is an event that a route left out, because its WHERE failed on it.
	CauseWhere Cause = "where"
)

// Status is what a pipeline is doing. Its counts are since Run began.
type Status struct {
	Name string `json:"name"`
	// Route means that it is a route. Its head is then that of the feed, where this bridge writes that.
	Route bool `json:"route,omitempty"`
	Role  Role `json:"role"`
	// Holder is the bridge that has the lease, if one is known.
	Holder string `json:"holder,omitempty"`
	// Ready means that it is delivering, or is a healthy standby.
	Ready bool `json:"ready"`
	// Problem says what is wrong, if anything is.
	Problem string `json:"problem,omitempty"`

	LogID string `json:"log_id,omitempty"`
	// Cursor is where reading would go on. Records that follow it may have been delivered already.
	Cursor iggy.Cursor `json:"cursor,omitempty"`
	// Op is the op up to which the destination is complete.
	Op uint64 `json:"op"`
	// HeadOp and OldestOp bound what the server retained when it last answered.
	// The cursor expires when OldestOp passes Op.
	HeadOp   uint64 `json:"head_op"`
	OldestOp uint64 `json:"oldest_op"`
	// EvictedChanges is how many changes this process holds that the server has evicted and the
	// destination still lacks. Until it has seen a checkpoint, it counts all that it holds and the server has evicted.
	EvictedChanges int `json:"evicted_changes"`
	// Epoch and Seq name the last event that was committed.
	Epoch string `json:"epoch,omitempty"`
	Seq   uint64 `json:"seq"`
	// Rebuilding is the reason of a rebuild that is owed or under way.
	Rebuilding event.Reason `json:"rebuilding,omitempty"`
	// CompleteAt is the time up to which the destination is known to lack nothing,
	// whichever bridge writes it. Until that is known, it is when this one first reached it.
	CompleteAt time.Time `json:"complete_at,omitzero"`
	// CompleteAtIsAssumed means that it is not known yet, so nothing may be built on it.
	CompleteAtIsAssumed bool `json:"-"`
	// LastCommit is when a commit last succeeded. Renewing the lease is one.
	LastCommit time.Time `json:"last_commit,omitzero"`

	// Messages counts what was committed: events by their kind, and the writes
	// to a state destination as "put" and "delete".
	Messages map[string]uint64       `json:"messages"`
	Rebuilds map[event.Reason]uint64 `json:"rebuilds"`
	Errors   map[Cause]uint64        `json:"errors"`
	// Commits counts those that had messages, and CommitTime is how long they took in all.
	Commits    uint64        `json:"commits"`
	CommitTime time.Duration `json:"commit_time_ns"`
}
