package app

import (
	"context"
	"log/slog"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/cmd/iggybridge/app/config"
	"iggybridge/connector"
	"iggybridge/connector/signature"
	"iggybridge/internal/settings"
)

// A Secret is a setting that may also be given as a file, in the same variable
// with _FILE. Its method Read returns the text, and reads the file on every
// call, so that it can be rotated. It prints as a placeholder.
type Secret = settings.Secret

// An Instance is one use of a kind, as a sink or as a route's destination.
type Instance struct {
	// Name is unique among the sinks and routes.
	Name string
	// Source is that of the events.
	Source string
	// Route means that it gets entity events rather than the feed.
	Route bool
	// Retention is how long it should keep an event, if it has a say. It is negative for ever.
	Retention time.Duration
	// Logger adds the name to each line. The command check shows its warnings as rows.
	Logger *slog.Logger

	// keys is nil unless the bridge signs.
	keys *signature.Keyring
	// retentionIsDefault means that the user did not set Retention.
	retentionIsDefault bool
	// brokerPrefix begins the variables that it was set up by, as in BRIDGE_SINK_BACKUP_.
	brokerPrefix string
	// routeConfig says where in the broker a route writes. It is nil for a sink.
	routeConfig *config.Route
	// routePrefix begins a route's own variables, as in BRIDGE_ROUTE_ALERTS_.
	routePrefix string
}

// inWords returns the likes of "the sink nats".
func (in Instance) inWords() string {
	if in.Route {
		return "the route " + in.Name
	}
	return "the sink " + in.Name
}

// A Checker is a sink that the command check can try.
type Checker interface {
	// Check reports on each thing that the sink needs, without writing or
	// creating anything. If keepsCheckpoint, it is to be used as a [connector.Destination].
	// A report with no error that begins with "cannot tell " is shown as a warning.
	Check(ctx context.Context, keepsCheckpoint bool, report func(what string, err error))
}

// A Scanner is a sink that the commands verify and tail can read back.
type Scanner interface {
	// Scan visits what the sink holds, in order: up to its present end, or
	// until ctx ends if follow is set. It need only set Body, and for a key Subject.
	Scan(ctx context.Context, follow bool, visit func(connector.Message) error) error
}

// A CheckpointKeeper is a [connector.Destination] whose checkpoint the commands can reach.
type CheckpointKeeper interface {
	// ReadCheckpoint returns the zero checkpoint if there is none. It creates nothing.
	ReadCheckpoint(ctx context.Context) (checkpoint.Checkpoint, error)
	// RemoveCheckpoint removes a damaged one too.
	RemoveCheckpoint(ctx context.Context) error
}
