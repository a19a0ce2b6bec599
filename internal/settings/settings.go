// Package settings reads the BRIDGE_ variables as people type them. It reports
// every mistake at once, by the variable's name, and never repeats a secret.
package settings

import (
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/sinks/kafka"
	"iggybridge/sinks/nats"
)

// Sink names a kind of destination.
type Sink string

// The sinks.
const (
	NATS       Sink = "nats"
	Kafka      Sink = "kafka"
	NATSKV     Sink = "nats-kv"
	KafkaState Sink = "kafka-state"
	Stdout     Sink = "stdout"
)

// ParseSink reads the name of a sink.
func ParseSink(name string) (sink Sink, ok bool) {
	sink = Sink(variable{given: name}.word())
	return sink, slices.Contains([]Sink{NATS, Kafka, NATSKV, KafkaState, Stdout}, sink)
}

// Settings are checked and ready for use, but for the configs' loggers and the pipeline's name.
type Settings struct {
	Iggy     iggy.Config
	Pipeline connector.Config

	Sinks             []Sink
	NATS              nats.Config
	Kafka, KafkaState kafka.Config
	StateDir          string
	fileCheckpoint    bool

	// HTTPAddr is empty if there is to be no admin server.
	HTTPAddr string
	// AdminToken returns "" if there is none.
	AdminToken func() (string, error)

	LogLevel slog.Level
	// LogFormat is "text", "json", or empty to suit the output.
	LogFormat string
}

// UsesFile reports whether the sink's checkpoint is in StateDir rather than in its broker.
func (s *Settings) UsesFile(sink Sink) bool { return s.fileCheckpoint || sink == Stdout }

// Scope narrows what a command needs. The zero value is all that the bridge does.
type Scope struct {
	// NoIggy leaves Iggy's variables unread.
	NoIggy bool
	// Sink, if set, takes the place of BRIDGE_SINKS.
	Sink Sink
}

// Load reads the environment, and the files that it names. The error has one
// line for each mistake. Warnings are returned with it too, as they may explain it.
func Load(scope Scope) (_ *Settings, warnings []string, _ error) {
	env, known := readEnvironment()
	var p parser
	var s Settings
	p.warnOfUnknown(known)
	for _, v := range known {
		p.refuseComment(*v)
	}
	if !scope.NoIggy {
		s.Iggy = p.iggy(env.Iggy)
	}
	if scope.Sink != "" {
		env.Sinks.given = string(scope.Sink)
	}
	s.Sinks = p.sinks(env)
	s.NATS = p.nats(env.NATS)
	s.Kafka, s.KafkaState = p.kafka(env.Kafka)
	if s.Kafka.Topic == s.KafkaState.Topic && slices.Contains(s.Sinks, Kafka) && slices.Contains(s.Sinks, KafkaState) {
		p.fail(env.Kafka.StateTopic, "it is the same as %s: each sink needs its own topic", env.Kafka.Topic.name)
	}
	p.refuseMonths(env.Retention)
	s.NATS.Retention = p.duration(env.Retention, time.Second)
	s.Kafka.Retention = s.NATS.Retention

	s.Pipeline = p.pipeline(env)
	s.fileCheckpoint = p.choice(env.Checkpoint, "broker", "file") == "file"
	s.StateDir = env.StateDir.text()
	s.HTTPAddr = p.listenAddress(env.HTTPAddr)
	s.AdminToken = p.secret(env.AdminToken, env.AdminTokenFile).read
	s.LogLevel = p.logLevel(env.LogLevel)
	s.LogFormat = p.choice(env.LogFormat, "text", "json")
	if err := p.err(); err != nil {
		return nil, p.warnings, err
	}
	return &s, p.warnings, nil
}

// HTTPAddr reads the admin server's address alone. It is empty for off.
func HTTPAddr() (string, error) {
	env, _ := readEnvironment()
	var p parser
	address := p.listenAddress(env.HTTPAddr)
	return address, p.err()
}

func (p *parser) sinks(env *environment) (sinks []Sink) {
	addresses := map[Sink]variable{NATS: env.NATS.URL, NATSKV: env.NATS.URL, Kafka: env.Kafka.Brokers, KafkaState: env.Kafka.Brokers}
	for _, name := range env.Sinks.list() {
		switch sink, ok := ParseSink(name); {
		case !ok:
			p.fail(env.Sinks, "%s is not a sink: use nats, kafka, nats-kv, kafka-state or stdout", mention(name))
		case sink != Stdout && len(addresses[sink].list()) == 0:
			p.fail(addresses[sink], "it is missing, although the sink %s needs it", sink)
		case !slices.Contains(sinks, sink):
			sinks = append(sinks, sink)
		}
	}
	if len(env.Sinks.list()) > 0 {
		return sinks
	}
	sinks = slices.DeleteFunc([]Sink{NATS, Kafka}, func(sink Sink) bool { return len(addresses[sink].list()) == 0 })
	if len(sinks) == 0 {
		p.fail(env.Sinks, "there is no sink: set %s or %s, or set this to stdout", env.NATS.URL.name, env.Kafka.Brokers.name)
	}
	return sinks
}

func (p *parser) logLevel(v variable) slog.Level {
	if v.word() == "warning" {
		return slog.LevelWarn
	}
	levels := map[string]slog.Level{"debug": slog.LevelDebug, "warn": slog.LevelWarn, "error": slog.LevelError}
	return levels[p.choice(v, "debug", "info", "warn", "error")]
}

// warnOfUnknown does not fail, because Kubernetes sets the likes of BRIDGE_PORT for a service named "bridge".
func (p *parser) warnOfUnknown(known []*variable) {
	for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
		name, _, _ := strings.Cut(entry, "=")
		meant := strings.ToUpper(strings.Trim(name, " \t\uFEFF"))
		if !strings.HasPrefix(meant, prefix+"_") {
			continue
		}
		nearest := slices.MinFunc(known, func(a, b *variable) int { return distance(meant, a.name) - distance(meant, b.name) })
		if nearest.name != name {
			p.warn("%+q is not a setting and is ignored: the nearest name is %s", name, nearest.name)
		}
	}
}

// distance counts edits. Leaving off the end of a name counts as one.
func distance(typed, name string) int {
	if name != typed && strings.HasPrefix(name, typed) {
		return 1
	}
	return levenshtein.ComputeDistance(typed, name)
}
