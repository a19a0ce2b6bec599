package history

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strconv"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
)

// A stretch is a time in which what a user could do somewhere stayed the same.
// It has the last names, and every flag that allowed it at some time.
type stretch struct {
	Rights
	// to is zero if it lasts to the end.
	from, to  time.Time
	grantedBy string
	// offset is that of an event whose state lies between the same two gaps.
	offset int64
}

func (q accessQuestion) answerDuring(w window) Answer {
	return func(ctx context.Context, f Feed, out io.Writer, format Format) error {
		stretches, gaps, err := q.review(ctx, f, w)
		if err != nil {
			return err
		}
		return accessWriter{out: out, format: format, topic: q.topic, zone: f.zone()}.writePeriod(stretches, gaps)
	}
}

// review returns who had access in a window, and the gaps of which that says nothing.
func (q accessQuestion) review(ctx context.Context, f Feed, w window) ([]stretch, []Entry, error) {
	pinned, err := f.pin(ctx)
	if err != nil {
		return nil, nil, err
	}
	part, err := pinned.periodOf(ctx, w)
	if err != nil {
		return nil, nil, err
	}
	if part.baseless != nil {
		return nil, nil, part.baseless
	}
	needed, err := q.groupsFor(ctx, f, pinned, part)
	if err != nil {
		return nil, nil, err
	}
	chosen, err := q.choose(ctx, f, pinned, w)
	if err != nil {
		return nil, nil, err
	}

	part.from = part.start.Offset
	t := f.newTracker(&part, chosen, needed)
	if err := f.replay(ctx, &part.reading, t.replay, t.take); err != nil {
		return nil, nil, err
	}
	tracked, err := t.finish()
	if err != nil {
		return nil, nil, err
	}

	cover := t.replay.cover
	stretches := clipAll(tracked, w, cover, needed)
	gaps := slices.DeleteFunc(cover.gaps(needed), func(gap Gap) bool { return !gap.overlaps(w) })
	reach := f.noteWindow(w, gaps, cover)
	switch {
	case len(stretches) == 0 && reach == partOfWindow:
		f.note("The feed shows no such access, but it cannot speak for all of that time.")
	case len(stretches) == 0 && reach == upToLastSign:
		f.note("There was no such access up to that sign.")
	case len(stretches) == 0:
		f.note("There was no such access.")
	}
	return stretches, part.entriesOf(gaps, f), nil
}

// groupsFor returns the groups on which the answer rests, or refuses.
func (q accessQuestion) groupsFor(ctx context.Context, f Feed, pinned pinnedFeed, part period) (iggy.Groups, error) {
	carried, err := pinned.carriedIn(ctx, part)
	if err != nil {
		return 0, err
	}
	needed := renamable
	if q.topic == "" && !carried.Has(iggy.Topics) {
		needed &^= iggy.Topics
		f.note("The feed does not carry topics, so this leaves out the grants on single ones.")
	}
	if missing := needed &^ carried; missing != 0 {
		return 0, refuseNotCarried(missing, "in that time")
	}
	return needed, nil
}

// A choice is the entities that a question's names stand for. A nil set is no limit.
type choice struct{ users, streams, topics identities }

func (q accessQuestion) choose(ctx context.Context, f Feed, pinned pinnedFeed, w window) (c choice, err error) {
	if q == (accessQuestion{}) {
		return c, nil
	}
	names, err := f.takeCensus(ctx, pinned, w)
	if err != nil {
		return c, err
	}
	if q.stream != "" {
		c.streams, err = names.find(lookup{group: iggy.Streams, name: q.stream, during: w})
		if err != nil {
			return c, err
		}
	}
	if q.topic != "" {
		c.topics, err = names.find(lookup{group: iggy.Topics, name: q.topic, streams: c.streams, during: w})
		if err != nil {
			return c, err
		}
	}
	if q.user != "" {
		found, err := names.people(q.user, w)
		if err != nil {
			return c, err
		}
		f.notePeople(names, found)
		c.users = found.chosen
	}
	return c, nil
}

// clipAll returns the parts of stretches that lie in a window and that the feed can speak for, by user and place.
func clipAll(tracked []*stretch, w window, cover *recorder, needed iggy.Groups) (clipped []stretch) {
	exactAround := map[int64]window{}
	for _, s := range tracked {
		exact, known := exactAround[s.offset]
		if !known {
			exact = cover.around(s.offset+1, needed)
			exactAround[s.offset] = exact
		}
		if s.clip(exact, w) {
			clipped = append(clipped, *s)
		}
	}
	slices.SortStableFunc(clipped, func(a, b stretch) int {
		return cmp.Or(cmp.Compare(a.Username, b.Username), cmp.Compare(a.Stream, b.Stream), cmp.Compare(a.Topic, b.Topic),
			a.from.Compare(b.from), cmp.Compare(a.UserID, b.UserID),
			// Two streams or topics can end with the same name, and the tracker finds them in no fixed order.
			cmp.Compare(a.holding.stream.subject, b.holding.stream.subject), cmp.Compare(a.holding.topic.subject, b.holding.topic.subject))
	})
	return clipped
}

// clip cuts s down to the time between two gaps and to a window, and reports whether anything is left.
func (s *stretch) clip(exact, w window) bool {
	endedBefore := !s.to.IsZero() && s.from.Before(w.since) && !s.to.After(w.since)
	s.from = laterOf(s.from, laterOf(exact.since, w.since))

	gapCutsWindow := !exact.until.IsZero() && (w.until.IsZero() || exact.until.Before(w.until))
	if gapCutsWindow && (s.to.IsZero() || s.to.After(exact.until)) {
		s.to = exact.until
	}
	isEmpty := !s.to.IsZero() && s.to.Before(s.from)
	return !endedBefore && !isEmpty && w.holds(s.from)
}

// entriesOf returns the lines for the gaps of a period. That the feed has a beginning is only a note.
func (p *period) entriesOf(gaps []Gap, f Feed) (entries []Entry) {
	for _, gap := range gaps {
		if gap.cause == beforeStart {
			if p.isCutByRetention() {
				entries = append(entries, p.gapAtStart(gap.Groups, f))
			}
			continue
		}
		notice := entity.NewGap(gap.reason, gap.Groups)
		if gap.cause == notCarried {
			notice = entity.NewGap(event.GroupsChanged, gap.Groups)
		}
		told := &entity.Event{
			ID:    p.start.Epoch + "-gap-" + strconv.Itoa(len(entries)),
			Time:  laterOf(gap.From.Time, p.window.since),
			LogID: p.start.LogID,
			Gap:   notice,
		}
		entries = append(entries, Entry{Event: told, Source: p.source, During: gap})
	}
	return entries
}
