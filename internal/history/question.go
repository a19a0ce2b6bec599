package history

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/entity/where"
	"iggybridge/connector/iggy"
	"iggybridge/internal/base/human"
	"iggybridge/internal/base/quote"
)

// Words are a question as its asker wrote it: in flags, or in the query keys of the same names.
type Words struct {
	Stream, Topic string
	At, Op        string
	// All makes the text of [Show] list default options too.
	All bool

	Since, Until           string
	Streams, Groups, Where string
	Follow                 bool
}

// A WordError is a flag or a query key whose value makes no sense.
type WordError struct {
	Name string
	// Problem follows the name in a sentence.
	Problem string
}

func (e *WordError) Error() string { return e.Name + " " + e.Problem }

func readTime(name, text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	t, err := human.ParseMoment(text, now)
	if err != nil {
		return t, &WordError{name, fmt.Sprintf("is wrong: %s %v", quote.Mention(text), err)}
	}
	return t, nil
}

// readGroups takes an empty list for all groups.
func readGroups(text string) (iggy.Groups, error) {
	names := human.SplitList(strings.ReplaceAll(text, "-", "_"))
	if len(names) == 0 {
		return iggy.All, nil
	}
	return iggy.ParseGroups(strings.Join(names, ","))
}

// Moment reads At and Op.
func (w Words) Moment(now time.Time) (m Moment, err error) {
	if w.Op == "" {
		m.Time, err = readTime("at", w.At, now)
		return m, err
	}
	if w.At != "" {
		return m, &WordError{"op", "cannot be combined with a time: choose one"}
	}
	m.Op, err = strconv.ParseUint(w.Op, 10, 64)
	if err != nil || m.Op == 0 {
		return m, &WordError{"op", "is not the number of an op, which counts from 1"}
	}
	return m, nil
}

// Selection reads Since, Until, Streams, Groups and Where.
func (w Words) Selection(now time.Time) (s Selection, err error) {
	s.Since, err = readTime("since", w.Since, now)
	if err != nil {
		return s, err
	}
	s.Until, err = readTime("until", w.Until, now)
	if err != nil {
		return s, err
	}
	if !s.Until.IsZero() && s.Since.After(s.Until) {
		return s, &WordError{"since", fmt.Sprintf("%s is later than the end, %s", FormatTime(s.Since), FormatTime(s.Until))}
	}
	s.Scope.Streams = entity.ParseStreams(w.Streams)
	if s.Scope.Streams == nil && strings.TrimSpace(w.Streams) != "" {
		return s, &WordError{"streams", "names no stream: leave it out to select everything"}
	}
	s.Scope.Groups, err = readGroups(w.Groups)
	if err != nil {
		return s, &WordError{"groups", "takes only " + strings.Join(iggy.Known.Names(), ", ") + ", resource and activity"}
	}
	if s.Scope.Carried() == 0 {
		return s, &WordError{"groups", "holds nothing that is in a stream, so with a choice of streams it selects nothing"}
	}
	s.Where, err = readWhere(w.Where, s.Scope)
	return s, err
}

func readWhere(text string, scope entity.Scope) (*where.Filter, error) {
	filter, err := where.Compile(text)
	if err != nil {
		return nil, &WordError{"where", "is wrong " + err.Error()}
	}
	if filter == nil && text != "" {
		return nil, &WordError{"where", "is blank: leave it out to select everything"}
	}
	if err := filter.CheckScope(scope); err != nil {
		return nil, cannotWork(err)
	}
	if err := filter.CheckCost(); err != nil {
		return nil, cannotWork(err)
	}
	return filter, nil
}

func cannotWork(why error) error { return &WordError{"where", "cannot work: " + why.Error()} }

// A Question checks its words before any feed is read. It fails only with a [*WordError].
type Question func(w Words, now time.Time) (Answer, error)

// An Answer asks a feed one question, and writes lines of text or of JSON.
type Answer func(ctx context.Context, f Feed, out io.Writer, asJSON bool) error

// Log answers what changed, and who did it.
func Log(w Words, now time.Time) (Answer, error) {
	selection, err := w.Selection(now)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, f Feed, out io.Writer, asJSON bool) error {
		list := f.Log
		if w.Follow {
			list = f.Follow
		}
		lines := logWriter{out: out, asJSON: asJSON}
		if err := list(ctx, selection, lines.write); err != nil {
			return err
		}
		if !lines.wroteAny {
			f.note("No change matches.")
		}
		return nil
	}, nil
}

// Show answers what existed: in one stream, or on the whole server.
func Show(w Words, now time.Time) (Answer, error) {
	at, err := w.Moment(now)
	if err != nil {
		return nil, err
	}
	needed := iggy.Resource
	if w.Stream != "" {
		needed = iggy.Streams | iggy.Topics | iggy.Partitions | iggy.ConsumerGroups
	}
	return func(ctx context.Context, f Feed, out io.Writer, asJSON bool) error {
		state, err := f.StateAt(ctx, at, needed)
		if err != nil {
			return err
		}
		root, err := state.findPath(w.Stream, "")
		if err != nil {
			return err
		}
		if notCarried := iggy.Known &^ state.Groups &^ state.Lost; notCarried != 0 {
			f.note("The feed does not carry %s.", notCarried)
		}
		if state.Lost != 0 {
			f.note("This leaves out %s, since %s is inside a loss of their history.", state.Lost, at)
		}
		tree := treeWriter{state: state, out: out, asJSON: asJSON, withDefaults: w.All}
		return tree.write(root)
	}, nil
}

// Access answers who could do what with a stream or a topic.
func Access(w Words, now time.Time) (Answer, error) {
	if w.Stream == "" {
		return nil, &WordError{"stream", "is required: name the stream to ask about"}
	}
	at, err := w.Moment(now)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, f Feed, out io.Writer, asJSON bool) error {
		state, err := f.StateAt(ctx, at, iggy.Streams|iggy.Topics|iggy.Users)
		if err != nil {
			return err
		}
		target, err := state.findPath(w.Stream, w.Topic)
		if err != nil {
			return err
		}
		list, err := state.Access(target)
		if err != nil {
			return err
		}
		if len(list) == 0 {
			f.note("Nobody had access.")
			return nil
		}
		if asJSON {
			return writeRightsJSON(out, list)
		}
		return writeRightsTable(out, list)
	}, nil
}

// findPath returns a topic, its stream if no topic is named, or the server if no stream is.
func (s *State) findPath(streamName, topicName string) (Entity, error) {
	if streamName == "" {
		return Server, nil
	}
	stream, err := s.Find(Server, iggy.Streams, streamName)
	if err != nil || topicName == "" {
		return stream, err
	}
	return s.Find(stream, iggy.Topics, topicName)
}
