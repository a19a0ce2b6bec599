package app

import (
	"slices"

	"iggybridge/cmd/iggybridge/app/config"
	"iggybridge/connector"
)

// imageStateDir is what the image sets BRIDGE_STATE_DIR to, whether or not it is used.
const imageStateDir = "/state"

// warnOfIgnored names the variables that are set, and that no instance has a use for.
func (s *setup) warnOfIgnored() {
	for _, kind := range s.kinds {
		if group := s.groups[kind.prefix]; len(group.users) == 0 {
			group.users = []string{kind.name} // so that it is named once
			s.reader.Ignore("no sink or route uses "+kind.name, group.values)
		} else if kind.byDefault {
			s.warnOfIgnoredPlaces(group)
		}
	}
	for _, choice := range s.sinks {
		if choice.name != choice.kind.name {
			s.warnOfIgnoredPlaces(choice.variables)
		}
	}

	some := func(is func(*instance) bool) bool { return slices.ContainsFunc(s.instances, is) }
	if !some((*instance).usesFile) && s.StateDir != imageStateDir {
		s.reader.Ignore("every checkpoint is in a broker: set BRIDGE_CHECKPOINT=file for files", &s.StateDir)
	}
	if !some(func(in *instance) bool { return !in.usesFile() }) && s.Checkpoint == "broker" {
		s.reader.Ignore("none of these sinks can keep its checkpoint, so each has a file", &s.Checkpoint)
	}
	if !some((*instance).carriesFeed) {
		s.reader.Ignore("a state sink always starts from a snapshot, and has no heartbeats", &s.Start, &s.Since, &s.HeartbeatInterval)
	}
	if !some(func(in *instance) bool { _, audited := in.sink.(connector.AuditedSink); return audited }) && len(s.kinds) == len(builtIn) {
		s.reader.Ignore("no sink or route has a topic or stream", &s.Retention)
	}
	if !s.Pipeline.Until.IsZero() && s.Pipeline.RebuildInterval > 0 {
		s.reader.Ignore("a job with BRIDGE_UNTIL takes no periodic snapshots", &s.RebuildInterval)
	}
	if s.HTTPAddr == "" {
		s.reader.Ignore("BRIDGE_HTTP_ADDR is off", &s.AdminToken, &s.ViewToken)
	}
}

// warnOfIgnoredPlaces is for a broker's variables, which serve two kinds of sink.
func (s *setup) warnOfIgnoredPlaces(group *variableGroup) {
	unless := func(kind string, fields ...any) {
		if !slices.Contains(group.users, kind) {
			s.reader.Ignore("only a sink of the kind "+kind+" would use it", fields...)
		}
	}
	switch v := group.values.(type) {
	case *config.NATS:
		unless("nats", &v.Stream, &v.SubjectPrefix)
		unless("nats-kv", &v.KVBucket)
	case *config.Kafka:
		unless("kafka", &v.Topic)
		unless("kafka-state", &v.StateTopic)
	}
}
