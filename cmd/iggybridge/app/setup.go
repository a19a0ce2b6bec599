package app

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"golang.org/x/term"

	"iggybridge/cmd/iggybridge/app/config"
	"iggybridge/connector/iggy/client"
	"iggybridge/internal/settings"
)

// A scope narrows what a command needs. The zero value is all that the bridge does.
type scope struct {
	// noIggy leaves Iggy's variables unread.
	noIggy bool
	// only names the one instance that is wanted. It may be a kind that BRIDGE_SINKS lacks.
	only string
	// reportsWarnings keeps the settings' warnings out of the log.
	reportsWarnings bool
}

// A setup is what the settings come to. Nothing in it has connected yet.
type setup struct {
	config.Bridge
	iggy      client.Config
	instances []*instance

	scope  scope
	kinds  []Kind
	reader *settings.Reader
	// sinks are those of BRIDGE_SINKS, whatever the scope.
	sinks []sinkChoice
	// groups holds each kind's or named sink's variables, by their prefix.
	groups map[string]*variableGroup
	// opened holds all that close closes.
	opened []any
}

// load reads the settings, and makes the default logger follow them. Close the result.
func (p Program) load(scope scope) (*setup, error) {
	s := p.read(scope)
	warnings := s.reader.Warnings()
	for _, unknown := range s.reader.Unknowns() {
		warnings = append(warnings, unknown.String())
	}
	err := s.reader.Err()
	if scope.only != "" && len(s.instances) == 0 && err == nil {
		// The name is not repeated: it may be an address with a password.
		err = errors.New("there is no such sink or route: name one of this bridge's, or one of " + kindNames(p.Kinds))
	}
	if err != nil {
		s.close()
		for _, warning := range warnings {
			err = fmt.Errorf("%w\nwarning: %s", err, warning)
		}
		return nil, usageError{err}
	}
	if !scope.reportsWarnings {
		for _, warning := range warnings {
			slog.Warn(warning)
		}
	}
	return s, nil
}

// read leaves the mistakes in the result's reader.
func (p Program) read(scope scope) *setup {
	s := &setup{scope: scope, kinds: p.Kinds, reader: new(settings.Reader), groups: map[string]*variableGroup{}}
	var source config.Iggy
	if scope.noIggy {
		s.reader.Declare(config.IggyPrefix, &source)
	} else {
		s.reader.Read(config.IggyPrefix, &source)
	}
	s.iggy = source.Config
	s.reader.Read(settings.Prefix, &s.Bridge)
	slog.SetDefault(s.newLogger())

	s.addSinks()
	s.addRoutes()
	if scope.only == "" && !scope.noIggy && s.reader.Err() == nil {
		s.warnOfIgnored()
	}
	return s
}

func (s *setup) newLogger() *slog.Logger {
	options := &slog.HandlerOptions{Level: s.LogLevel}
	if s.LogFormat == "text" || s.LogFormat == "" && isTerminal(os.Stderr) {
		return slog.New(slog.NewTextHandler(os.Stderr, options))
	}
	return slog.New(slog.NewJSONHandler(os.Stderr, options))
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// wants reports whether the scope includes the instance of this name.
func (s *setup) wants(name string) bool {
	return s.scope.only == "" || settings.Word(s.scope.only) == settings.Word(name)
}

func (s *setup) close() {
	for _, sink := range s.opened {
		switch sink := sink.(type) {
		case interface{ Close() }:
			sink.Close()
		case io.Closer:
			if err := sink.Close(); err != nil {
				slog.Warn("a sink failed to close", "error", err)
			}
		}
	}
}
