package app

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"iggybridge/cmd/iggybridge/app/config"
	"iggybridge/connector"
	"iggybridge/internal/settings"
)

// A Kind is a type of sink, which BRIDGE_SINKS and routes can name.
type Kind struct {
	name string
	// prefix begins its variables. Kinds with the same prefix have the same struct of settings.
	prefix string
	// byDefault makes it a sink when BRIDGE_SINKS is unset and its required variables are set.
	byDefault bool
	// checkpointInFile keeps even a route's checkpoint out of the feed's broker.
	checkpointInFile bool

	// Each "values" is what newSettings returned: a pointer to the kind's own struct.
	newSettings func() (values any)
	newSink     func(values any, in Instance) (connector.Sink, error)
	// claims lists the names in its broker that a sink of this kind writes to.
	claims func(values any) []claim
	// feed is nil unless routes can read this kind's events back. Its sink is then a [connector.FeedReader].
	feed *feedKind
}

// A feedKind is what the broker of a feed does for routes.
type feedKind struct {
	// newKeeper returns a place for the checkpoint of a route whose own sink has none.
	newKeeper func(values any, in Instance) (brokerKeeper, error)
	// routeClaims lists the names that a route writes to in this broker.
	routeClaims func(*config.Route) []claim
}

// A brokerKeeper keeps a checkpoint and no events.
type brokerKeeper interface {
	connector.Destination
	CheckpointKeeper
	Checker
	Close()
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
	return row[S]{name: name, newSink: newSink}.kind()
}

// A row is a [Kind] whose settings still have their type. Only name and newSink are required.
type row[S any] struct {
	name             string
	prefix           string
	byDefault        bool
	checkpointInFile bool
	newSink          func(S, Instance) (connector.Sink, error)
	claims           func(*S) []claim
	// A feed has both of these.
	newKeeper   func(S, Instance) (brokerKeeper, error)
	routeClaims func(*config.Route) []claim
}

func (r row[S]) kind() Kind {
	kind := Kind{
		name:             r.name,
		prefix:           r.prefix,
		byDefault:        r.byDefault,
		checkpointInFile: r.checkpointInFile,
		newSettings:      func() any { return new(S) },
		newSink:          func(values any, in Instance) (connector.Sink, error) { return r.newSink(*values.(*S), in) },
		claims:           func(any) []claim { return nil },
	}
	if r.prefix == "" {
		kind.prefix = settings.Prefix + "_" + variableName(r.name)
	}
	if r.claims != nil {
		kind.claims = func(values any) []claim { return r.claims(values.(*S)) }
	}
	if r.newKeeper != nil {
		kind.feed = &feedKind{
			newKeeper:   func(values any, in Instance) (brokerKeeper, error) { return r.newKeeper(*values.(*S), in) },
			routeClaims: r.routeClaims,
		}
	}
	return kind
}

func (k Kind) isFeed() bool { return k.feed != nil }

// sinkName is the rule for the name of a kind or a sink, once [settings.Word] has tidied it.
var sinkName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,39}$`)

// reservedNames begin other variables than a kind's.
var reservedNames = []string{"iggy", "sink", "route"}

// variableName returns a name as it is written inside a variable's.
func variableName(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }

func vetKinds(kinds []Kind) error {
	for i, kind := range kinds {
		if !sinkName.MatchString(kind.name) || slices.Contains(reservedNames, kind.name) {
			return fmt.Errorf("this build has a kind of sink named %q: use lower-case letters, digits and dashes, and none of iggy, sink and route", kind.name)
		}
		if _, taken := findKind(kinds[:i], kind.name); taken {
			return fmt.Errorf("this build has two kinds of sink named %q", kind.name)
		}
		if err := settings.Vet(kind.prefix, kind.newSettings()); err != nil {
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

// feedNames lists the kinds that are feeds, with a word such as "or" between them.
func feedNames(kinds []Kind, conjunction string) string {
	var names []string
	for _, kind := range kinds {
		if kind.isFeed() {
			names = append(names, kind.name)
		}
	}
	return strings.Join(names, " "+conjunction+" ")
}
