// Package config declares the program's BRIDGE_ variables, in one struct for each
// prefix, and works out what they come to for the client, the sinks and the routes.
//
// A field's tags give its name, its default and its line in --help, as package
// settings describes. Each struct's Resolve checks its variables against each other.
package config

import (
	"cmp"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"iggybridge/connector/iggy"
	"iggybridge/connector/pipeline"
	"iggybridge/connector/signature"
	"iggybridge/internal/base/human"
	"iggybridge/internal/settings"
)

// Bridge holds the variables that belong to no one server.
type Bridge struct {
	// Cluster comes first, since it goes into the defaults of the others.
	Cluster settings.Cluster `name:"cluster" desc:"A name for this Iggy cluster, which goes into the default source, topics, subjects, streams and buckets."`
	Source  source           `default:"/iggy" cluster:"/" desc:"The events' source. A checkpoint written under another one is refused."`
	Sinks   []string         `desc:"A comma list of sinks, each a kind or name:kind. By default nats and kafka, where their address is set."`
	Routes  []string         `desc:"A comma list of names of routes, each of which is set up by the variables under BRIDGE_ROUTE_<NAME>_."`

	Retention         time.Duration `default:"168h" min:"1s" or:"forever" long:"true" desc:"How long an events topic or stream that the bridge creates keeps an event, or forever."`
	Buffer            settings.Size `default:"64MiB" desc:"The most of Iggy's log that is kept in memory for sinks that cannot take it yet."`
	Start             start         `default:"current" desc:"Where to start when there is no checkpoint: current (a snapshot), earliest, latest or a cursor."`
	Since             moment        `desc:"Skip the records before this time, or this long ago. It needs a start from earliest or a cursor."`
	Until             moment        `desc:"Exit with 0 once past this time. It needs a start from earliest or a cursor."`
	Groups            groups        `default:"all" desc:"A comma list of the groups to publish; resource and activity stand for their groups, and parents are added."`
	UnknownRecords    string        `split_words:"true" default:"forward" oneof:"forward,stop" desc:"What to do with a record that this version does not know: forward it, or stop before it."`
	OnReset           string        `split_words:"true" default:"rebuild" oneof:"rebuild,stop" desc:"What to do when the server's history is another one: rebuild or stop."`
	PollInterval      time.Duration `split_words:"true" default:"50ms" min:"1ms" desc:"The longest wait between polls of an idle log."`
	HeartbeatInterval time.Duration `split_words:"true" default:"30s" min:"1ms" or:"off" desc:"The time between heartbeats on an idle feed, or 0 for none."`
	RebuildInterval   time.Duration `split_words:"true" default:"24h" min:"1ms" or:"off" long:"true" desc:"The time between snapshots, counted across restarts, or 0 for none. If unset, at most half the destination's retention."`

	Checkpoint string        `default:"broker" oneof:"broker,file" desc:"Where the cursor is kept: broker (exactly once) or file (at least once). A sink that cannot keep it, such as stdout, always uses a file."`
	StateDir   string        `split_words:"true" default:"./iggybridge-state" desc:"The folder of the checkpoint files."`
	Lease      time.Duration `default:"10s" min:"100ms" desc:"How long a standby waits for a silent bridge before it takes over."`
	Instance   string        `desc:"This bridge's name, which must differ from that of its standbys. By default the host name."`

	SigningKeyFile settings.File `split_words:"true" desc:"A PEM file with an Ed25519 private key, which then signs every event of the feed. It can be replaced while the bridge runs."`
	Trust

	Admin
	Operator
	ViewToken settings.Secret `split_words:"true" desc:"The token for the read-only console at /ui/ and for /api/, which do not exist without one. It has at least 16 characters."`
	LogLevel  slog.Level      `split_words:"true" default:"info" oneof:"debug,info,warn,error" desc:"One of debug, info, warn and error."`
	LogFormat string          `split_words:"true" oneof:"text,json" desc:"Either text or json. By default text on a terminal, otherwise json."`

	// Pipeline is what they come to for every sink, without a name or a logger.
	Pipeline pipeline.Config `ignored:"true"`
	// Keyring checks events for the routes and the console, and takes up changes of both key files.
	// It is nil unless there are trusted keys. Signing is done with Pipeline.Keys.
	Keyring *signature.Keyring `ignored:"true"`
}

// Admin is all that a command needs in order to ask a running bridge.
type Admin struct {
	HTTPAddr settings.ListenAddress `split_words:"true" default:"127.0.0.1:8099" desc:"The address of the admin server, or off."`
}

// Operator is what a command needs in order to make a running bridge act.
type Operator struct {
	AdminToken settings.Secret `split_words:"true" desc:"The bearer token for POST /rebuild and POST /skip, which are refused without one. It has at least 16 characters."`
}

// Resolve implements [settings.Resolver].
func (v *Bridge) Resolve(r *settings.Reader) {
	checkToken(r, &v.AdminToken)
	checkToken(r, &v.ViewToken)
	host, _ := os.Hostname() // the pipeline has a name for a host without one
	v.Pipeline = pipeline.Config{
		Source:                 string(v.Source),
		Groups:                 iggy.Groups(v.Groups),
		From:                   v.Start.from,
		After:                  v.Start.after,
		Since:                  v.Since.First,
		Until:                  v.Until.Last,
		StopOnUnknown:          v.UnknownRecords == "stop",
		StopOnReset:            v.OnReset == "stop",
		PollInterval:           v.PollInterval,
		HeartbeatInterval:      v.HeartbeatInterval,
		RebuildInterval:        v.RebuildInterval,
		RebuildWithinRetention: !r.Given(&v.RebuildInterval),
		Lease:                  v.Lease,
		Instance:               cmp.Or(v.Instance, host),
	}
	v.checkTimeWindow(r)
	v.Trust.Resolve(r)
	v.resolveKeyring(r)
}

func (v *Bridge) checkTimeWindow(r *settings.Reader) {
	startsAtThePresent := v.Start.from == iggy.Current || v.Start.from == iggy.Latest
	for _, bound := range []*moment{&v.Since, &v.Until} {
		if r.Given(bound) && startsAtThePresent {
			r.Fail(bound, "it needs %s to be earliest or a cursor, not %s", r.Name(&v.Start), v.Start.from)
		}
	}
	if !v.Until.Last.IsZero() && v.Since.First.After(v.Until.Last) {
		r.Fail(&v.Since, "it is later than %s", r.Name(&v.Until))
	}
}

type source string

func (s *source) Decode(text string) error {
	u, err := url.Parse(text)
	if err != nil || u.User != nil || strings.ContainsAny(text, ` "<>\`) {
		return settings.Invalid(text, "is not a URI reference without credentials, such as /iggy/production")
	}
	*s = source(text)
	return nil
}

// groups is a list of groups, to which no parents have been added. An empty one stands for all.
type groups iggy.Groups

func (g *groups) Decode(text string) error {
	var set iggy.Groups
	for _, name := range human.SplitList(text) {
		named, err := iggy.ParseGroups(strings.ReplaceAll(name, "-", "_"))
		if err != nil {
			return settings.Invalid(name, "is not a group: use %s, resource, activity or all", strings.Join(iggy.Known.Names(), ", "))
		}
		set |= named
	}
	if set == 0 {
		set = iggy.All
	}
	*g = groups(set)
	return nil
}

// A start has one of its two fields.
type start struct {
	from  iggy.From
	after iggy.Cursor
}

func (s *start) Decode(text string) error {
	switch from := iggy.From(settings.Word(text)); from {
	case iggy.Current, iggy.Earliest, iggy.Latest:
		s.from = from
		return nil
	}
	cursor, cursorErr := iggy.ParseCursor(text)
	if cursorErr == nil {
		s.after = cursor
		return nil
	}
	if _, err := human.ParseMoment(text, time.Now()); err == nil {
		return settings.Invalid(text, "is a time: set this to earliest, and give the time as BRIDGE_SINCE")
	}
	return settings.Invalid(text, "is not current, earliest, latest or a cursor (%w)", cursorErr)
}

// A moment is a time, a date or a duration back.
type moment human.Span

func (m *moment) Decode(text string) error {
	span, err := human.ParseZonedSpan(text, time.Now())
	if err != nil {
		return settings.Invalid(text, "%w", err)
	}
	*m = moment(span)
	return nil
}
