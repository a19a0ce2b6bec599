package app

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/internal/settings"
)

// A Kind is a type of sink, which BRIDGE_SINKS and routes can name.
type Kind struct {
	name string
	// prefix begins its variables. Two kinds may share theirs.
	prefix string
	// byDefault makes it a sink when BRIDGE_SINKS is unset and its required variables are set.
	byDefault   bool
	newSettings func() any
	newSink     func(settings any, in Instance) (connector.Sink, error)
}

// NewKind returns a kind whose settings are the struct S, read from the
// variables under BRIDGE_<NAME>_. Its fields have the types and tags that
// envconfig knows, or the type [Secret]. The tags oneof, min and max bound them.
//
// Every command calls newSink, so it must not connect or create anything. An
// error of it is a bad setting. The sink keeps its checkpoint in a file, unless
// it is a [connector.Destination] too. It may also be a [Checker], a [Scanner], a
// [CheckpointKeeper] or anything that [connector.AtLeastOnce] looks for, and may have a method Close.
func NewKind[S any](name string, newSink func(settings S, in Instance) (connector.Sink, error)) Kind {
	return Kind{
		name:        name,
		prefix:      settings.Prefix + "_" + variableName(name),
		newSettings: func() any { return new(S) },
		newSink:     func(spec any, in Instance) (connector.Sink, error) { return newSink(*spec.(*S), in) },
	}
}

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
	// Logger adds the name to each line.
	Logger *slog.Logger

	// retentionIsDefault means that the user did not set Retention.
	retentionIsDefault bool
	// brokerPrefix begins the variables that it was set up by, as in BRIDGE_SINK_BACKUP_.
	brokerPrefix string
	// place, where set, replaces the one that a broker's own settings name.
	place place
}

// A place is where in a broker an instance writes.
type place struct {
	stream, subjectPrefix, topic string
	// settingPrefix begins the variables that give them, as in BRIDGE_ROUTE_ALERTS_.
	settingPrefix string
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

// sinkName is the rule for the name of a kind or a sink, once [settings.Word] has tidied it.
var sinkName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,39}$`)

// variableName returns a name as it is written inside a variable's.
func variableName(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }

func vetKinds(kinds []Kind) error {
	for i, kind := range kinds {
		if !sinkName.MatchString(kind.name) || slices.Contains([]string{"iggy", "sink", "route"}, kind.name) {
			return fmt.Errorf("this build has a kind of sink named %q: use lower-case letters, digits and dashes, and none of iggy, sink and route", kind.name)
		} else if _, taken := findKind(kinds[:i], kind.name); taken {
			return fmt.Errorf("this build has two kinds of sink named %q", kind.name)
		} else if err := settings.Vet(kind.prefix, kind.newSettings()); err != nil {
			return fmt.Errorf("this build declares the settings of the kind %q wrongly:\n%w", kind.name, err)
		}
	}
	return nil
}

func findKind(kinds []Kind, name string) (Kind, bool) {
	for _, kind := range kinds {
		if kind.name == settings.Word(name) {
			return kind, true
		}
	}
	return Kind{}, false
}

func kindNames(kinds []Kind) string {
	var names []string
	for _, kind := range kinds {
		names = append(names, kind.name)
	}
	return strings.Join(names, ", ")
}
