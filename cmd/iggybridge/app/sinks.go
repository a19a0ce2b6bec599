package app

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"iggybridge/connector"
	"iggybridge/internal/base/quote"
	"iggybridge/internal/settings"
)

// A sinkChoice is a kind under a name, with the variables that set it up.
type sinkChoice struct {
	name      string
	kind      Kind
	variables *variableGroup
}

// A variableGroup is a kind's settings as read under one prefix.
type variableGroup struct {
	prefix string
	values any
	// sound means that they were read without a mistake.
	sound bool
	// users names the kinds that have been made from it.
	users []string
}

// choose returns the kind under a name. Under its own it has its own variables,
// and under another those of BRIDGE_SINK_<NAME>_.
func (s *setup) choose(name string, kind Kind) sinkChoice {
	prefix := kind.prefix
	if name != kind.name {
		prefix = settings.Prefix + "_SINK_" + variableName(name)
	}
	if s.groups[prefix] == nil {
		values := kind.newSettings()
		s.groups[prefix] = &variableGroup{prefix: prefix, values: values, sound: s.reader.Read(prefix, values)}
	}
	return sinkChoice{name, kind, s.groups[prefix]}
}

// addSinks adds an instance for each sink in the scope.
func (s *setup) addSinks() {
	for _, kind := range s.kinds {
		if choice := s.choose(kind.name, kind); kind.byDefault && len(s.Sinks) == 0 && s.reader.Complete(choice.variables.values) {
			s.sinks = append(s.sinks, choice)
		}
	}
	for _, entry := range s.Sinks {
		if err := s.listSink(entry); err != nil && s.scope.only == "" {
			s.reader.Fail(&s.Sinks, "%s %v", quote.Mention(entry), err)
		}
	}
	if len(s.Sinks)+len(s.sinks) == 0 && s.scope.only == "" {
		s.reader.Fail(&s.Sinks, "there is no sink: set BRIDGE_NATS_URL or BRIDGE_KAFKA_BROKERS, or set this to stdout")
	}

	s.refuseSharedTopic()

	wanted := slices.DeleteFunc(slices.Clone(s.sinks), func(choice sinkChoice) bool { return !s.wants(choice.name) })
	if kind, ok := findKind(s.kinds, s.scope.only); ok && len(wanted) == 0 {
		wanted = append(wanted, s.choose(kind.name, kind))
	}
	for _, choice := range wanted {
		if sink := s.open(choice, s.describe(choice.name)); sink != nil {
			s.instances = append(s.instances, s.newSinkInstance(choice.name, sink))
		}
	}
}

// listSink takes one entry of BRIDGE_SINKS. Its error completes a sentence that begins with the entry.
func (s *setup) listSink(entry string) error {
	name, kindName, renamed := strings.Cut(settings.Word(entry), ":")
	if !renamed {
		kindName = name
	}
	kind, known := findKind(s.kinds, kindName)
	_, namesAKind := findKind(s.kinds, name)
	switch listed := slices.IndexFunc(s.sinks, func(c sinkChoice) bool { return c.name == name }); {
	case !known:
		return errors.New("is not a sink: use one of " + kindNames(s.kinds))
	case !sinkName.MatchString(name) || namesAKind && name != kind.name:
		return errors.New("needs another name: use letters, digits and dashes, and not that of another kind")
	case listed < 0:
		s.sinks = append(s.sinks, s.choose(name, kind))
	case s.sinks[listed].kind.name != kind.name:
		return errors.New("has the name of another sink")
	}
	return nil
}

// describe returns what a sink of this name is told of itself.
func (s *setup) describe(name string) Instance {
	return Instance{
		Name: name, Source: s.Pipeline.Source, Logger: slog.With("sink", name),
		Retention: s.Retention, retentionIsDefault: !s.reader.Given(&s.Retention),
	}
}

// open makes a sink, which the setup will close. It returns nil after a mistake in the settings.
func (s *setup) open(choice sinkChoice, in Instance) connector.Sink {
	user := "the sink " + in.Name
	if in.Route {
		user = "the route " + in.Name
	}
	choice.variables.users = append(choice.variables.users, choice.kind.name)
	if !s.reader.Require(choice.variables.values, user) || !choice.variables.sound {
		return nil
	}
	in.brokerPrefix = choice.variables.prefix + "_"
	sink, err := choice.kind.newSink(choice.variables.values, in)
	if err != nil {
		s.reader.Note(fmt.Errorf("%s: %w", user, err))
		return nil
	}
	s.opened = append(s.opened, sink)
	return sink
}

// feed returns a reader, with connections of its own, of the sink of this name
// or else of the first whose events can be read from any place.
func (s *setup) feed(name string) (connector.FeedReader, bool) {
	for _, choice := range s.sinks {
		if name == "" || choice.name == settings.Word(name) {
			if reader, ok := s.open(choice, s.describe(choice.name)).(connector.FeedReader); ok {
				return reader, true
			}
		}
	}
	return nil, false
}
