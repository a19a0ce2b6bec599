package follow

import (
	"context"
	"time"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/internal/logbuffer"
)

// A lagWatch spares a standby from reading the log while the holder keeps up, or stands still.
type lagWatch struct {
	// lastEnds is the answer that the previous look had.
	lastEnds logbuffer.Answer
	// The first record after stuckAt is from stuckSince.
	stuckAt    progress.Position
	stuckSince time.Time
}

// CompleteAt implements [delivery.Producer].
func (f *Follower) CompleteAt(ctx context.Context, stored progress.Progress) (time.Time, error) {
	m := machine{stored}
	if !m.hasPlace() {
		return time.Time{}, nil
	}
	if stored.Rebuild.Reason == event.Expired {
		return f.oldestRetained(ctx)
	}
	at := stored.Position
	ends, err := f.reader.Ends(ctx, f.cfg.Groups, time.Second)
	if err != nil {
		return time.Time{}, err
	}
	before := f.lag.lastEnds
	f.lag.lastEnds = ends
	covers := func(a logbuffer.Answer) bool {
		return a.Status == iggy.OK && a.LogID == at.LogID && a.HeadOp <= at.Done
	}
	switch {
	case covers(ends):
		return ends.AskedAt, nil
	case covers(before):
		return before.AskedAt, nil
	case at == f.lag.stuckAt:
		return f.lag.stuckSince, nil
	}
	return f.firstUnpublished(ctx, m)
}

// oldestRetained is for a destination that lacks evicted changes. They are older still, so the lag is at least that.
func (f *Follower) oldestRetained(ctx context.Context) (time.Time, error) {
	answer, err := f.reader.Ask(ctx, iggy.Query{From: iggy.Earliest, Groups: f.cfg.Groups, Limit: 1})
	if err != nil || len(answer.Records) == 0 {
		return time.Time{}, err
	}
	return answer.Records[0].Time(), nil
}

// firstUnpublished returns the time of the first record that the checkpoint lacks.
func (f *Follower) firstUnpublished(ctx context.Context, m machine) (time.Time, error) {
	answer, err := f.reader.Ask(ctx, m.query())
	if err == nil && answer.Status == iggy.Expired {
		return f.oldestRetained(ctx)
	}
	if err != nil || answer.Status != iggy.OK {
		return time.Time{}, err
	}
	for _, r := range answer.Records {
		isPublished := r.Op <= m.Position.Done || !m.Position.SkipTo.Before(progress.MarkOf(r))
		if !isPublished {
			f.lag.stuckAt = m.Position
			f.lag.stuckSince = r.Time()
			return r.Time(), nil
		}
	}
	if answer.HasMore || answer.Damage != nil {
		return time.Time{}, nil
	}
	return answer.AskedAt, nil
}
