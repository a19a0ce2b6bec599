package app

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"iggybridge/cmd/iggybridge/app/config"
	"iggybridge/connector"
	"iggybridge/connector/iggy/client"
	"iggybridge/connector/route"
	"iggybridge/internal/settings"
)

// needs narrows what a command reads and opens. The zero value is all that the bridge does.
type needs struct {
	// noIggy leaves Iggy's variables unread.
	noIggy bool
	// noFeed opens a route's webhook alone, with no feed to read and no checkpoint.
	noFeed bool
	// only names the one output that is wanted. It may be a kind that BRIDGE_SINKS lacks.
	only string
	// warnings, if set, keeps those of the settings and the sinks out of the log, for rows of check.
	warnings *checklist
}

func (n needs) includes(output string) bool {
	return n.only == "" || settings.Word(n.only) == settings.Word(output)
}

// A setup is what the settings come to. Nothing in it has connected yet.
type setup struct {
	config config.Bridge
	iggy   client.Config
	// outputs are those that the command needs: the sinks, and then the routes.
	outputs []*output

	needs  needs
	kinds  []Kind
	reader *settings.Reader
	// sinks are those of BRIDGE_SINKS, whatever the command needs.
	sinks []sinkChoice
	// sections holds each kind's or named sink's variables, by their prefix.
	sections map[string]*section
	// feeds holds those that routes read, by the name of their sink.
	feeds   map[string]*route.Feed
	closers []func()
}

// unknowns lists the variables that are ignored. Those of a listed route are refused instead.
func (s *setup) unknowns() []settings.Unknown {
	unknowns := s.reader.Unknowns()
	for i, unknown := range unknowns {
		if strings.HasPrefix(unknown.Name, routePrefix) && unknown.Meant == "" {
			unknowns[i].Cure = "BRIDGE_ROUTES does not list its route"
		}
	}
	return unknowns
}

// load reads the settings, and makes the default logger follow them. Close the result.
func (p Program) load(needs needs) (*setup, error) {
	s := p.read(needs)
	warnings := s.reader.Warnings()
	for _, unknown := range s.unknowns() {
		warnings = append(warnings, unknown.String())
	}
	err := s.reader.Err()
	if err == nil && needs.only != "" && len(s.outputs) == 0 {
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
	if needs.warnings == nil {
		for _, warning := range warnings {
			slog.Warn(warning)
		}
	}
	return s, nil
}

// read leaves the mistakes in the result's reader.
func (p Program) read(needs needs) *setup {
	s := &setup{
		needs:    needs,
		kinds:    p.Kinds,
		reader:   new(settings.Reader),
		sections: map[string]*section{},
		feeds:    map[string]*route.Feed{},
	}
	var source config.Iggy
	if needs.noIggy {
		s.reader.Declare(config.IggyPrefix, &source)
	} else {
		s.reader.Read(config.IggyPrefix, &source)
	}
	s.iggy = source.Config
	s.reader.Read(settings.Prefix, &s.config)
	slog.SetDefault(s.newLogger())

	s.listSinks()
	s.addSinks()
	s.addRoutes()
	needsEverything := needs.only == "" && !needs.noIggy
	if needsEverything && s.reader.Err() == nil {
		s.warnOfIgnored()
	}
	return s
}

func (s *setup) newLogger() *slog.Logger {
	format := s.config.LogFormat
	if format == "" && isTerminal(os.Stderr) {
		format = "text"
	}
	options := &slog.HandlerOptions{Level: s.config.LogLevel}
	if format == "text" {
		return slog.New(slog.NewTextHandler(os.Stderr, options))
	}
	return slog.New(slog.NewJSONHandler(os.Stderr, options))
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// anyOutput reports whether some output is so.
func (s *setup) anyOutput(is func(*output) bool) bool { return slices.ContainsFunc(s.outputs, is) }

// closeLater takes a method Close with or without an error.
func (s *setup) closeLater(sink connector.Sink) {
	switch sink := sink.(type) {
	case interface{ Close() }:
		s.closers = append(s.closers, sink.Close)
	case io.Closer:
		s.closers = append(s.closers, func() {
			if err := sink.Close(); err != nil {
				slog.Warn("a sink failed to close", "error", err)
			}
		})
	}
}

func (s *setup) close() {
	for _, closeOne := range s.closers {
		closeOne()
	}
}
