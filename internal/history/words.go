package history

import (
	"fmt"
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
// A time without a zone is in that of the present which comes with them.
type Words struct {
	Stream, Topic, User string
	At, Op              string
	Since, Until        string

	Streams, Groups, Where string
	// All makes text list all that JSON does.
	All    bool
	Follow bool
}

// A WordError is a flag or a query key whose value makes no sense.
type WordError struct {
	Name string
	// Problem follows the name in a sentence.
	Problem string
}

func (e *WordError) Error() string { return e.Name + " " + e.Problem }

// readTime returns the zero span for an empty text.
func readTime(name, text string, now time.Time) (human.Span, error) {
	if text == "" {
		return human.Span{}, nil
	}
	span, err := human.ParseSpan(text, now)
	if err != nil {
		return span, &WordError{name, fmt.Sprintf("is wrong: %s %v", quote.Mention(text), err)}
	}
	return span, nil
}

// momentAtEnd returns the end of a span, or the present if that is within it.
// The present is all that the feed holds, whatever time Iggy's clock has given it.
func momentAtEnd(span human.Span, now time.Time) Moment {
	if span.Holds(now) {
		return Moment{}
	}
	return Moment{Time: span.Last, typed: span}
}

// Moment reads At and Op.
func (w Words) Moment(now time.Time) (m Moment, err error) {
	if w.Op == "" {
		span, err := readTime("at", w.At, now)
		if span.IsDate {
			return Moment{Time: span.First}, err
		}
		return momentAtEnd(span, now), err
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

// bounds reads Since and Until.
func (w Words) bounds(now time.Time) (since, until human.Span, err error) {
	since, err = readTime("since", w.Since, now)
	if err != nil {
		return since, until, err
	}
	until, err = readTime("until", w.Until, now)
	if err != nil {
		return since, until, err
	}
	if w.Until != "" && since.First.After(until.Last) {
		err = &WordError{"since", fmt.Sprintf("%s is later than the end, %s", formatStart(since.First), formatEnd(until.Last))}
	}
	return since, until, err
}

func (w Words) window(now time.Time) (window, error) {
	since, until, err := w.bounds(now)
	endsNow := until.Last.Equal(now) && !w.Follow
	if endsNow {
		return window{since: since.First}, err
	}
	return window{since: since.First, until: until.Last}, err
}

// groups reads Groups, and takes an empty list for all. Named holds those that are not only part of a set such as "resource".
func (w Words) groups() (groups, named iggy.Groups, err error) {
	names := human.SplitList(strings.ReplaceAll(w.Groups, "-", "_"))
	if len(names) == 0 {
		return iggy.All, 0, nil
	}
	groups, err = iggy.ParseGroups(strings.Join(names, ","))
	if err != nil {
		return 0, 0, &WordError{"groups", "takes only " + groupList(iggy.Known) + ", resource and activity"}
	}
	return groups, iggy.GroupsNamed(names), nil
}

// Selection reads Since, Until, Streams, Groups, User and Where.
func (w Words) Selection(now time.Time) (s Selection, err error) {
	during, err := w.window(now)
	if err != nil {
		return s, err
	}
	s = Selection{Since: during.since, Until: during.until, User: w.User, compared: namesComparedIn(w.Where)}
	s.Scope.Streams = entity.ParseStreams(w.Streams)
	if s.Scope.Streams == nil && strings.TrimSpace(w.Streams) != "" {
		return s, &WordError{"streams", "names no stream: leave it out to select everything"}
	}
	s.Scope.Groups, s.named, err = w.groups()
	if err != nil {
		return s, err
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

// WithFixedTimes writes At, Since and Until in RFC 3339, so that they mean the same
// to anyone at any time. What cannot be read stays as it is.
func (w Words) WithFixedTimes(now time.Time) Words {
	if span, ok := spanOf(w.Since, now); ok {
		w.Since = formatStart(span.First)
	}
	if span, ok := spanOf(w.Until, now); ok {
		w.Until = formatEnd(span.Last)
	}
	span, ok := spanOf(w.At, now)
	switch {
	case ok && span.IsDate:
		w.At = formatExact(span.First)
	case ok:
		w.At = formatEnd(span.Last)
	}
	return w
}

// spanOf counts a duration back from a whole second, which reads better.
func spanOf(text string, now time.Time) (span human.Span, ok bool) {
	span, err := human.ParseSpan(text, now)
	if err == nil && !span.Last.Equal(now) {
		span, err = human.ParseSpan(text, now.Truncate(time.Second))
	}
	return span, err == nil
}
