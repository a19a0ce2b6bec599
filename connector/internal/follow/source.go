package follow

import (
	"context"
	"errors"
	"time"

	"iggybridge/connector/iggy"
	"iggybridge/connector/internal/logbuffer"
	"iggybridge/internal/base/delay"
)

const (
	// A snapshot's query is repeated after waits that double from the first, and stay below the limit.
	firstRetryWait = 100 * time.Millisecond
	retryWaitLimit = 2 * time.Second
	// longestStallWait bounds the wait after a page of a listing that did not move.
	longestStallWait = 250 * time.Millisecond
)

// A snapshotSource serves the queries of one snapshot. It asks again for a few
// seconds, so that a hiccup does not cost one that is half read.
type snapshotSource struct {
	reader *logbuffer.Reader
	// health is nil while the feed flows, since the feed's own reads then say how the source is.
	health *sourceHealth
	// listedAt is when the listing's last page arrived.
	listedAt time.Time
	// askedAt is when the log was last asked for.
	askedAt time.Time
	// stallWait grows with each page of the listing that does not move.
	stallWait time.Duration
}

func (s *snapshotSource) Read(ctx context.Context, q iggy.Query) (iggy.Page, error) {
	answer, err := s.readWithRetries(ctx, q)
	if err != nil || answer.Status != iggy.OK {
		return answer.Page, err
	}
	switch q.From {
	case iggy.Latest: // where the replay will begin
		s.reader.Hold(iggy.Query{After: answer.Next, Groups: q.Groups, Limit: iggy.MaxLimit, LogID: answer.LogID, MinHead: answer.HeadOp})
	case iggy.Current:
		s.noteListed(ctx, q, answer.Page)
	default: // the replay
		s.askedAt = answer.AskedAt
		// Only an answer from after the listing shows that both are of one history.
		if answer.AskedAt.Before(s.listedAt) {
			answer.HasMore = true
		}
	}
	return answer.Page, nil
}

// noteListed takes a page of the listing, and waits a little if it did not move.
func (s *snapshotSource) noteListed(ctx context.Context, q iggy.Query, page iggy.Page) {
	if page.HasMore && page.Token == q.Token {
		delay.Sleep(ctx, s.stallWait, nil)
		s.stallWait = min(2*s.stallWait+time.Millisecond, longestStallWait)
		return
	}
	s.listedAt = time.Now()
	s.stallWait = 0
}

func (s *snapshotSource) readWithRetries(ctx context.Context, q iggy.Query) (logbuffer.Answer, error) {
	answer, err := s.readOnce(ctx, q)
	nothingToLose := q.From != "" && q.Token == ""
	if nothingToLose {
		return answer, err
	}
	for wait := firstRetryWait; isHiccup(err) && wait < retryWaitLimit; wait *= 2 {
		delay.Sleep(ctx, wait, nil)
		if ctx.Err() != nil {
			break
		}
		answer, err = s.readOnce(ctx, q)
	}
	return answer, err
}

// isHiccup reports whether a snapshot can go on after err. After Behind the
// server may be a restored one, which the earlier pages do not describe.
func isHiccup(err error) bool {
	return err != nil && !errors.Is(err, errBehind) && !errors.Is(err, errSourceGone)
}

func (s *snapshotSource) readOnce(ctx context.Context, q iggy.Query) (answer logbuffer.Answer, err error) {
	if q.After == "" {
		answer, err = s.reader.Ask(ctx, q)
	} else {
		answer, err = s.reader.Read(ctx, q)
	}
	if s.health != nil {
		err = s.health.judge(ctx, answer, err)
	}
	return answer, err
}
