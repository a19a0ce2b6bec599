package connector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"iggybridge/connector/iggy"
)

var (
	// errUnanswered has been reported to the monitor: back off, and ask again.
	errUnanswered = errors.New("no answer from the source")
	errBehind     = fmt.Errorf("%w: it is behind", errUnanswered)
	// errSourceGone ends a term, in case a standby has better luck.
	errSourceGone = errors.New("the source has been unreachable for three leases")
)

// A patientSource is a follower's view of the source: it reports every fault,
// and turns Behind into an error, so that no caller can advance on it.
type patientSource struct {
	source   Source
	monitor  *monitor
	patience time.Duration

	failingSince time.Time
	stalls       time.Duration // grows with each page in a row that promises more and does not move
}

func (s *patientSource) Read(ctx context.Context, q iggy.Query) (iggy.Page, error) {
	s.failingSince = cmp.Or(s.failingSince, time.Now())
	page, err := s.source.Read(ctx, q)
	if err == nil || errors.Is(err, iggy.ErrUndecided) {
		s.failingSince = time.Time{}
	}
	switch {
	case ctx.Err() != nil:
		return iggy.Page{}, ctx.Err()
	case err != nil:
		s.monitor.failed(CauseIggy, err)
		if !s.failingSince.IsZero() && time.Since(s.failingSince) > s.patience {
			return iggy.Page{}, errSourceGone
		}
		return iggy.Page{}, errUnanswered
	case page.Status == iggy.Behind:
		s.monitor.failed(CauseBehind, fmt.Errorf("every Iggy node is behind the cursor, at op %d: "+
			"wait for them, or POST /rebuild if Iggy was restored from a backup", page.HeadOp))
		return iggy.Page{}, errBehind
	case page.HasMore && (page.Next == q.After || page.Token != "" && page.Token == q.Token):
		sleep(ctx, s.stalls, nil)
		s.stalls = min(2*s.stalls+time.Millisecond, 250*time.Millisecond)
	default:
		s.stalls = 0
	}
	s.monitor.read(page)
	return page, nil
}

// An insistentSource asks again for a few seconds, so that a hiccup does not cost a half-read snapshot.
type insistentSource struct{ *patientSource }

func (s insistentSource) Read(ctx context.Context, q iggy.Query) (iggy.Page, error) {
	for wait := 100 * time.Millisecond; ; wait *= 2 {
		page, err := s.patientSource.Read(ctx, q)
		begun := q.From != iggy.Current || q.Token != ""
		// After Behind the server may be a restored one, which the earlier pages do not describe.
		if !begun || !errors.Is(err, errUnanswered) || errors.Is(err, errBehind) || wait > 2*time.Second {
			return page, err
		}
		sleep(ctx, wait, nil)
	}
}
