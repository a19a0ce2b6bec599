package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"iggybridge/connector/feed"
	"iggybridge/internal/history"
	"iggybridge/internal/settings"
)

// answerOptions say where an answer is read from, and how it is printed.
type answerOptions struct {
	// from names the sink whose feed is read, or is empty for the first.
	from string
	// file, if set, is read in place of any sink.
	file   string
	format history.Format
	follow bool
	// unchecked takes the events of a broker whatever their signatures.
	unchecked bool
}

func (o answerOptions) refuseMismatch() error {
	switch {
	case o.file != "" && o.from != "":
		return errors.New("--file and --from cannot be combined: choose one")
	case o.file != "" && o.follow:
		return errors.New("--file and --follow cannot be combined: only a broker can be followed")
	}
	return nil
}

var errNoFeed = usageError{errors.New("there is no such feed: history is read from the sink nats or kafka, " +
	"never from a route, so set BRIDGE_NATS_URL or BRIDGE_KAFKA_BROKERS, and name it in BRIDGE_SINKS if that is set")}

func (p Program) printAnswer(ctx context.Context, answer history.Answer, options answerOptions) error {
	answerFrom := p.answerFromBroker
	if options.file != "" {
		answerFrom = answerFromFile
	}
	screen := newScreen(options.follow)
	f := history.Feed{Progress: screen.progress, Note: screen.note, Zone: time.Local}
	err := answerFrom(ctx, answer, f, screen, options)
	flushErr := screen.flush()
	interrupted := ctx.Err() != nil
	switch {
	case interrupted && options.follow:
		return nil
	case interrupted:
		return errors.New("interrupted before the answer was whole")
	case err != nil:
		return err
	}
	return flushErr
}

func (p Program) answerFromBroker(ctx context.Context, answer history.Answer, f history.Feed, out io.Writer, options answerOptions) error {
	s, err := p.load(needs{noIggy: true})
	if err != nil {
		return err
	}
	defer s.close()
	reader, ok := s.openFeed(options.from)
	namesRoute := slices.ContainsFunc(s.config.Routes, func(name string) bool { return settings.Word(name) == settings.Word(options.from) })
	switch {
	case !ok && namesRoute:
		return usageError{fmt.Errorf("%s is a route, and history is read from the feed: leave --from out, or name nats or kafka", options.from)}
	case !ok:
		return errNoFeed
	}
	f.Reader = reader
	f.Check = checkOf(s.config.Trust)
	if !options.unchecked {
		f.Reader = feed.Strict(reader, f.Check)
	}
	return answer(ctx, f, out, options.format)
}

func answerFromFile(ctx context.Context, answer history.Answer, f history.Feed, out io.Writer, options answerOptions) error {
	file, check, err := openFile(options.file)
	if err != nil {
		return err
	}
	defer file.Close()
	f, err = f.FromFile(ctx, file, check)
	if err != nil {
		return err
	}
	err = answer(ctx, f, out, options.format)
	if untrusted, ok := errors.AsType[*feed.UntrustedError](err); ok {
		line, lineErr := file.LineOf(untrusted.Offset)
		if lineErr == nil {
			return &feed.LineError{Line: line, Err: err}
		}
	}
	return err
}
