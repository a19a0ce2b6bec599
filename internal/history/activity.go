package history

import (
	"cmp"
	"context"
	"strings"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/connector/iggy"
	"iggybridge/internal/base/rawjson"
)

// Activity is how much happened when.
type Activity struct {
	// From is where the first bucket begins, and Step is the length of each.
	From    time.Time
	Step    time.Duration
	Buckets []Bucket
	// Snapshots holds the whole ones.
	Snapshots []Mark
	Losses    []Loss
}

// A Bucket counts records: those of sessions and members, and all others.
type Bucket struct{ Clients, Resources int }

// A Mark is when a snapshot was sent, and why.
type Mark struct {
	Time   time.Time
	Reason event.Reason
}

// A Loss is a time for which changes may be missing. To is zero until a snapshot has mended it.
type Loss struct {
	From, To time.Time
	Summary  string
}

// To returns where the last bucket ends.
func (a *Activity) To() time.Time { return a.From.Add(time.Duration(len(a.Buckets)) * a.Step) }

// Activity counts the records from since, or from the oldest snapshot if that
// is later, up to now, in at most about so many buckets of a round length.
func (f Feed) Activity(ctx context.Context, since, now time.Time, buckets int) (*Activity, error) {
	h, err := f.hold(ctx)
	if err != nil {
		return nil, err
	}
	start, cut, err := h.start(ctx, since)
	if err != nil {
		return nil, err
	}
	if cut && start.Time.After(since) && start.Time.Before(now) {
		since = start.Time
	}
	a := &Activity{Step: RoundStep(now.Sub(since) / time.Duration(buckets))}
	a.From = since.Truncate(a.Step)
	a.Buckets = make([]Bucket, max(now.Sub(a.From), 0)/a.Step+1)

	r := f.replay(entity.Scope{})
	var reason event.Reason
	err = f.scan(ctx, start.Offset, h.end, func(e *feed.Stored) error {
		if r.ignores(e) {
			return nil
		}
		base, wasInLoss := r.Base(), r.Gap() != nil
		err := r.apply(e, nil)
		switch e.Kind() {
		case event.KindStarted:
			reason = event.Reason(rawjson.Text(rawjson.Get(e.Data, "reason")))
		case event.KindCompleted:
			if r.Base() != base && !r.markerTime.Before(a.From) {
				a.Snapshots = append(a.Snapshots, Mark{r.markerTime, reason})
			}
		case event.KindChange:
			a.count(e)
		}
		switch gap := r.Gap(); {
		case gap != nil && !wasInLoss:
			a.Losses = append(a.Losses, Loss{From: cmp.Or(r.exactAt(iggy.Known).Time, e.Time), Summary: gap.Summary})
		case gap == nil && wasInLoss:
			a.endLoss(r.reached.Time)
		}
		return err
	})
	return a, err
}

func (a *Activity) count(change *feed.Stored) {
	if change.Time.Before(a.From) {
		return
	}
	bucket := &a.Buckets[min(int(change.Time.Sub(a.From)/a.Step), len(a.Buckets)-1)] // Iggy's clock may be ahead
	group, _, _ := strings.Cut(strings.TrimPrefix(change.Type, event.TypePrefix+"change."), ".")
	if iggy.Activity.Has(iggy.GroupNamed(group)) {
		bucket.Clients++
	} else {
		bucket.Resources++
	}
}

func (a *Activity) endLoss(at time.Time) {
	a.Losses[len(a.Losses)-1].To = at
	if at.Before(a.From) {
		a.Losses = a.Losses[:len(a.Losses)-1]
	}
}

// RoundStep returns the shortest length of time that reads well on an axis, and is at least so long.
func RoundStep(least time.Duration) time.Duration {
	const day = 24 * time.Hour
	for _, step := range []time.Duration{
		time.Second, 5 * time.Second, 15 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute,
		10 * time.Minute, 15 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour,
	} {
		if step >= least {
			return step
		}
	}
	return least.Truncate(day) + day
}
