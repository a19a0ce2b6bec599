package history

import (
	"context"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/iggy"
	"iggybridge/internal/base/human"
)

// Browse is [Feed.StateAt] for the resources, with the notes of [Show].
func (f Feed) Browse(ctx context.Context, at Moment) (*State, error) {
	state, err := f.StateAt(ctx, at, iggy.Resource)
	if err == nil {
		f.noteMoment(state)
	}
	return state, err
}

// IsAsOfLastSign reports whether the feed ends before the moment, so that the state is that of Known.
func (s *State) IsAsOfLastSign() bool { return s.isAsOfLastSign }

// Differences returns the lines of [Diff] as values, and gives its notes.
func (f Feed) Differences(ctx context.Context, w Words, now time.Time) (list []*entity.Event, err error) {
	q, err := readDiff(w, now)
	if err != nil {
		return nil, err
	}
	err = q.list(ctx, f, func(subject string, c *entity.Change) error {
		list = append(list, &entity.Event{Subject: subject, Change: c})
		return nil
	})
	return list, err
}

// An AccessLine is a line of [Access]. At a moment it has only the Rights.
type AccessLine struct {
	Rights
	// To is zero if it lasts to the end.
	From, To  time.Time
	GrantedBy string
}

// AccessLines returns the lines of [Access] as values, and gives its notes.
func (f Feed) AccessLines(ctx context.Context, w Words, now time.Time) (lines []AccessLine, gaps []Entry, err error) {
	if _, err := Access(w, now); err != nil {
		return nil, nil, err
	}
	q := accessQuestion{stream: w.Stream, topic: w.Topic, user: w.User}
	if w.Since == "" {
		at, _ := w.Moment(now) // Access has checked it
		list, err := q.rightsAt(ctx, f, at)
		for _, rights := range list {
			lines = append(lines, AccessLine{Rights: rights})
		}
		return lines, nil, err
	}
	during, _ := w.window(now) // and this
	stretches, gaps, err := q.review(ctx, f, during)
	for _, s := range stretches {
		lines = append(lines, AccessLine{Rights: s.Rights, From: s.from, To: s.to, GrantedBy: s.grantedBy})
	}
	return lines, gaps, err
}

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
