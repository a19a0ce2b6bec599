package connector

import (
	"context"
	"time"

	"iggybridge/checkpoint"
)

// A Sink is the simplest place to publish to. [AtLeastOnce] makes a [Destination] of it.
type Sink interface {
	// Publish stores the messages in order, and returns once they are all
	// acknowledged. After an error they are offered again, so none may overtake
	// one that failed. It must return when ctx ends, and must not keep the slice.
	// It may return a [*TooLargeError], a [*BusyError], or an error from [Refuse] or [Stop].
	Publish(ctx context.Context, messages []Message) error
}

// A LimitedSink says how it wants to be called.
type LimitedSink interface {
	Sink
	// Limits is called after each Open, if the sink has one.
	Limits() Limits
}

// Limits bound the calls of a [Sink]. A zero field means its default.
type Limits struct {
	// MaxBatch is the most messages that one Publish takes. The default is 1,000.
	MaxBatch int
	// Timeout ends the context of each Publish. The default is a minute.
	Timeout time.Duration
	// Retention is how long the sink keeps an event. The default is for ever.
	Retention time.Duration
}

// An AuditedSink can tell when what it published is gone. Its Publish is also
// called with no messages, so that it can check on an idle destination.
type AuditedSink interface {
	Sink
	// Open connects if need be, and creates what is missing. It reports whether
	// the destination fails to match the saved checkpoint, as [Grant.Lost] does.
	Open(ctx context.Context, saved checkpoint.Checkpoint) (lost bool, err error)
	// Receipt identifies the last message that Open found or Publish stored.
	Receipt() checkpoint.Receipt
}
