package connector

import (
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

// readAttempts keeps one hiccup from costing a half-read snapshot.
const readAttempts = 3

// A patientSource is a follower's view of the source: it reports every fault,
// and turns Behind into an error, so that no caller can advance on it.
type patientSource struct {
	source   Source
	monitor  *monitor
	patience time.Duration

	failingSince time.Time
}

func (s *patientSource) Read(ctx context.Context, q iggy.Query) (iggy.Page, error) {
	for attempt := 1; ; attempt++ {
		if s.failingSince.IsZero() {
			s.failingSince = time.Now()
		}
		page, err := s.source.Read(ctx, q)
		if err == nil || errors.Is(err, iggy.ErrUndecided) {
			s.failingSince = time.Time{}
		}
		switch {
		case ctx.Err() != nil:
			return iggy.Page{}, ctx.Err()
		case err == nil && page.Status == iggy.Behind:
			s.monitor.failed(CauseBehind, fmt.Errorf("every Iggy node is behind the cursor, at op %d: "+
				"wait for them, or POST /rebuild if Iggy was restored from a backup", page.HeadOp))
			return iggy.Page{}, errBehind
		case err == nil:
			s.monitor.read(page)
			return page, nil
		}

		s.monitor.failed(CauseIggy, err)
		if !s.failingSince.IsZero() && time.Since(s.failingSince) > s.patience {
			return iggy.Page{}, errSourceGone
		} else if attempt == readAttempts {
			return iggy.Page{}, errUnanswered
		}
		sleep(ctx, time.Duration(attempt)*100*time.Millisecond, nil)
	}
}
