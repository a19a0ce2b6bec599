package history

import (
	"context"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/iggy"
)

// Browse is [Feed.StateAt] for the resources, with the notes of [Show].
func (f Feed) Browse(ctx context.Context, at Moment) (*State, error) {
	state, err := f.StateAt(ctx, at, iggy.Resource)
	if err == nil {
		f.noteMoment(state)
	}
	return state, err
}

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
	q, err := readAccess(w, now)
	if err != nil {
		return nil, nil, err
	}
	if !q.isPeriod {
		list, err := q.rightsAt(ctx, f, q.at)
		for _, rights := range list {
			lines = append(lines, AccessLine{Rights: rights})
		}
		return lines, nil, err
	}
	stretches, gaps, err := q.review(ctx, f, q.during)
	for _, s := range stretches {
		lines = append(lines, AccessLine{Rights: s.Rights, From: s.from, To: s.to, GrantedBy: s.grantedBy})
	}
	return lines, gaps, err
}
