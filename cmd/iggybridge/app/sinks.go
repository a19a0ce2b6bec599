package app

import (
	"fmt"
	"log/slog"
	"strings"

	"iggybridge/connector"
	"iggybridge/internal/settings"
)

// A sinkChoice is a kind under a name, with the variables that set it up.
type sinkChoice struct {
	name    string
	kind    Kind
	section *section
}

// A section is a kind's settings as read under one prefix. For a broker, it stands for that broker.
type section struct {
	prefix string
	// kindPrefix is the kind's own, which differs for a sink under another name.
	kindPrefix string
	values     any
	// valid means that they were read without a mistake.
	valid bool
	// usedBy names the kinds that have been made from it.
	usedBy []string
	// searchedForCheckpoints means that a route without a checkpoint looks for one in its broker.
	searchedForCheckpoints bool
	// claimed holds the names in its broker that are taken.
	claimed []ownedClaim
}

// choose returns the kind under a name. Under its own it has its own variables,
// and under another those of BRIDGE_SINK_<NAME>_.
func (s *setup) choose(name string, kind Kind) sinkChoice {
	prefix := kind.prefix
	if name != kind.name {
		prefix = settings.Prefix + "_SINK_" + variableName(name)
	}
	if s.sections[prefix] == nil {
		s.sections[prefix] = s.readSection(prefix, kind)
	}
	return sinkChoice{name: name, kind: kind, section: s.sections[prefix]}
}

func (s *setup) readSection(prefix string, kind Kind) *section {
	section := &section{prefix: prefix, kindPrefix: kind.prefix, values: kind.newSettings()}
	section.valid = s.reader.Read(prefix, section.values)
	s.claimForSinks(section)
	return section
}

// listSinks reads the variables of every kind, and finds the sinks of this bridge.
func (s *setup) listSinks() {
	named := s.config.Sinks
	for _, kind := range s.kinds {
		choice := s.choose(kind.name, kind)
		if len(named) == 0 && kind.byDefault && s.reader.Complete(choice.section.values) {
			s.sinks = append(s.sinks, choice)
		}
	}
	// A command about one output must work with the BRIDGE_SINKS of another build.
	needsAll := s.needs.only == ""
	for _, entry := range named {
		err := s.listSink(entry)
		if err != nil && needsAll {
			s.reader.Fail(&s.config.Sinks, "%w", err)
		}
	}
	if len(named) == 0 && len(s.sinks) == 0 && needsAll {
		s.reader.Fail(&s.config.Sinks, "there is no sink: set BRIDGE_NATS_URL or BRIDGE_KAFKA_BROKERS, or set this to stdout")
	}
	s.refuseSharedNames()
}

// listSink takes one entry of BRIDGE_SINKS: a kind, or name:kind.
func (s *setup) listSink(entry string) error {
	name, kindName, renamed := strings.Cut(settings.Word(entry), ":")
	if !renamed {
		kindName = name
	}
	kind, known := findKind(s.kinds, kindName)
	if !known {
		return settings.Invalid(entry, "is not a sink: use one of %s", kindNames(s.kinds))
	}
	_, namesAKind := findKind(s.kinds, name)
	namesAnotherKind := namesAKind && name != kind.name
	if !sinkName.MatchString(name) || namesAnotherKind {
		return settings.Invalid(entry, "needs another name: use letters, digits and dashes, and not that of another kind")
	}
	earlier, listed := s.listedSink(name)
	if listed && earlier.kind.name != kind.name {
		return settings.Invalid(entry, "has the name of another sink")
	}
	if !listed {
		s.sinks = append(s.sinks, s.choose(name, kind))
	}
	return nil
}

func (s *setup) listedSink(name string) (sinkChoice, bool) {
	for _, choice := range s.sinks {
		if choice.name == settings.Word(name) {
			return choice, true
		}
	}
	return sinkChoice{}, false
}

// findSink returns the listed sink of this name or else, if a kind has the name, that kind.
func (s *setup) findSink(name string) (sinkChoice, bool) {
	if choice, listed := s.listedSink(name); listed {
		return choice, true
	}
	if kind, known := findKind(s.kinds, name); known {
		return s.choose(kind.name, kind), true
	}
	return sinkChoice{}, false
}

// addSinks adds an output for each sink that the command needs.
func (s *setup) addSinks() {
	if s.needs.only == "" {
		for _, choice := range s.sinks {
			s.addSink(choice)
		}
		return
	}
	if choice, found := s.findSink(s.needs.only); found {
		s.addSink(choice)
	}
}

func (s *setup) addSink(choice sinkChoice) {
	sink := s.open(choice, s.instance(choice.name))
	if sink == nil {
		return
	}
	o := s.newOutput(choice.name, sink)
	o.carriesFeed = !o.holdsState()
	o.refusalEndsBridge = true
	o.producer = &sinkProducer{setup: s, output: o}
	s.outputs = append(s.outputs, o)
}

// instance returns what a sink of this name is told of itself.
func (s *setup) instance(name string) Instance {
	return Instance{
		Name:               name,
		Source:             s.config.Pipeline.Source,
		Logger:             s.loggerOf(name),
		Retention:          s.config.Retention,
		keys:               s.config.Pipeline.Keys,
		retentionIsDefault: !s.reader.Given(&s.config.Retention),
	}
}

func (s *setup) loggerOf(sink string) *slog.Logger {
	logger := slog.With("sink", sink)
	if list := s.needs.warnings; list != nil {
		return slog.New(warningRows{list: list, sink: sink, rest: logger.Handler()})
	}
	return logger
}

// open makes a sink, which the setup will close. It returns nil after a mistake in the settings.
func (s *setup) open(choice sinkChoice, in Instance) connector.Sink {
	section := choice.section
	section.usedBy = append(section.usedBy, choice.kind.name)
	complete := s.reader.Require(section.values, in.inWords())
	if !complete || !section.valid {
		return nil
	}
	in.brokerPrefix = section.prefix + "_"
	sink, err := choice.kind.newSink(section.values, in)
	if err != nil {
		s.reader.Note(fmt.Errorf("%s: %w", in.inWords(), err))
		return nil
	}
	s.closeLater(sink)
	return sink
}

// openReader returns a reader, with connections of its own, of the sink's events.
// It reports false after a mistake in the settings, or if they cannot be read from any place.
func (s *setup) openReader(choice sinkChoice) (connector.FeedReader, bool) {
	sink := s.open(choice, s.instance(choice.name))
	reader, ok := sink.(connector.FeedReader)
	return reader, ok
}

// openFeed is openReader for the listed sink of this name or, without a name, for the first that has a reader.
func (s *setup) openFeed(name string) (connector.FeedReader, bool) {
	for _, choice := range s.sinks {
		if name != "" && choice.name != settings.Word(name) {
			continue
		}
		if reader, ok := s.openReader(choice); ok {
			return reader, true
		}
	}
	return nil, false
}
