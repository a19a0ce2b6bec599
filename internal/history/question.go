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
	"iggybridge/connector/event"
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
	if m.Op, err = strconv.ParseUint(w.Op, 10, 64); err != nil || m.Op == 0 {
		return m, &WordError{"op", "is not the number of an op, which counts from 1"}
	}
	return m, nil
}

// Selection reads Since, Until, Streams, Groups and Where.
func (w Words) Selection(now time.Time) (s Selection, err error) {
	if s.Since, err = readTime("since", w.Since, now); err != nil {
		return s, err
	}
	if s.Until, err = readTime("until", w.Until, now); err != nil {
		return s, err
	}
	if !s.Until.IsZero() && s.Since.After(s.Until) {
		return s, &WordError{"since", fmt.Sprintf("%s is later than the end, %s", FormatTime(s.Since), FormatTime(s.Until))}
	}
	if s.Scope.Streams = entity.ParseStreams(w.Streams); s.Scope.Streams == nil && strings.TrimSpace(w.Streams) != "" {
		return s, &WordError{"streams", "names no stream: leave it out to select everything"}
	}
	s.Scope.Groups, err = readGroups(w.Groups)
	if err != nil {
		return s, &WordError{"groups", "takes only " + strings.Join(iggy.Known.Names(), ", ") + ", resource and activity"}
	}
	if s.Scope.Carried() == 0 {
		return s, &WordError{"groups", "holds nothing that is in a stream, so with a choice of streams it selects nothing"}
	}
	if s.Where, err = where.Compile(w.Where); err != nil {
		return s, &WordError{"where", "does not compile: " + err.Error()}
	}
	return s, nil
}

// A Question reads its words, and fails only with a [*WordError].
type Question func(w Words, now time.Time) (Answer, error)

// An Answer asks a feed one question, and writes lines of text or of JSON.
type Answer func(ctx context.Context, f Feed, out io.Writer, asJSON bool) error

// Log answers what changed, and who did it.
func Log(w Words, now time.Time) (Answer, error) {
	selection, err := w.Selection(now)
	return func(ctx context.Context, f Feed, out io.Writer, asJSON bool) error {
		var line []byte
		var last event.Event
		err := f.Log(ctx, selection, w.Follow, func(e Entry) error {
			if asJSON {
				line = e.appendJSON(line[:0], &last)
			} else {
				line = e.appendText(line[:0])
			}
			_, err := out.Write(line)
			return err
		})
		if err == nil && line == nil {
			f.note("No change matches.")
		}
		return err
	}, err
}

// Show answers what existed: in one stream, or on the whole server.
func Show(w Words, now time.Time) (Answer, error) {
	at, err := w.Moment(now)
	return func(ctx context.Context, f Feed, out io.Writer, asJSON bool) error {
		needed := iggy.Resource
		if w.Stream != "" {
			needed = iggy.Streams | iggy.Topics | iggy.Partitions | iggy.ConsumerGroups
		}
		s, root, err := f.find(ctx, at, needed, w.Stream, "")
		if err != nil {
			return err
		}
		if missing := iggy.Known &^ s.Groups &^ s.Lost; missing != 0 {
			f.note("The feed does not carry %s.", missing)
		}
		if s.Lost != 0 {
			f.note("This leaves out %s, since %s is inside a loss of their history.", s.Lost, at)
		}
		return s.writeTree(out, root, asJSON, w.All)
	}, err
}

// Access answers who could do what with a stream or a topic.
func Access(w Words, now time.Time) (Answer, error) {
	at, err := w.Moment(now)
	if w.Stream == "" {
		err = &WordError{"stream", "is required: name the stream to ask about"}
	}
	return func(ctx context.Context, f Feed, out io.Writer, asJSON bool) error {
		s, place, err := f.find(ctx, at, iggy.Streams|iggy.Topics|iggy.Users, w.Stream, w.Topic)
		if err != nil {
			return err
		}
		list, err := s.Access(place)
		if err == nil && len(list) == 0 {
			f.note("Nobody had access.")
			return nil
		} else if err != nil {
			return err
		}
		return writeAccess(out, list, asJSON)
	}, err
}

func (f Feed) find(ctx context.Context, at Moment, needed iggy.Groups, stream, topic string) (s *State, e Entity, err error) {
	s, err = f.StateAt(ctx, at, needed)
	if err == nil && stream != "" {
		e, err = s.Find(Server, iggy.Streams, stream)
	}
	if err == nil && topic != "" {
		e, err = s.Find(e, iggy.Topics, topic)
	}
	return s, e, err
}
