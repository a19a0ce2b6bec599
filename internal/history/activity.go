package history

import (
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
	// From is where the first bucket begins.
	From time.Time
	// Step is the length of each bucket.
	Step    time.Duration
	Buckets []Bucket
	// Snapshots holds the whole ones.
	Snapshots []Snapshot
	Losses    []Loss
}

// A Bucket counts the records of one step.
type Bucket struct {
	// Clients counts those of sessions and members.
	Clients int
	// Resources counts all others.
	Resources int
}

// A Snapshot says when one was sent, and why.
type Snapshot struct {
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

// Activity counts the records from since up to now, in about so many buckets or fewer.
// It begins at the oldest snapshot if that is later than since.
func (f Feed) Activity(ctx context.Context, since, now time.Time, buckets int) (*Activity, error) {
	pinned, err := f.pin(ctx)
	if err != nil {
		return nil, err
	}
	start, tooEarly, err := pinned.startFor(ctx, since)
	if err != nil {
		return nil, err
	}
	startsInPeriod := start.Time.After(since) && start.Time.Before(now)
	if tooEarly && startsInPeriod {
		since = start.Time
	}

	step := RoundStep(now.Sub(since) / time.Duration(buckets))
	from := since.Truncate(step)
	period := max(now.Sub(from), 0)
	t := tally{
		activity: &Activity{From: from, Step: step, Buckets: make([]Bucket, period/step+1)},
		replay:   f.newReplay(entity.Scope{}),
	}
	if err := f.scan(ctx, start.Offset, pinned.end, t.take); err != nil {
		return nil, err
	}
	return t.activity, nil
}

// A tally fills an activity from the events of the feed.
type tally struct {
	activity *Activity
	replay   *replay
	// snapshotReason is that of the last snapshot that has started.
	snapshotReason event.Reason
}

func (t *tally) take(e *feed.Stored) error {
	if t.replay.ignores(e) {
		return nil
	}
	fold := t.replay.fold
	oldBase := fold.Base()
	wasInLoss := fold.Gap() != nil
	if err := t.replay.apply(e, nil); err != nil {
		return err
	}

	switch e.Kind() {
	case event.KindStarted:
		t.snapshotReason = event.Reason(rawjson.Text(rawjson.Get(e.Data, "reason")))
	case event.KindCompleted:
		isWhole := fold.Base() != oldBase
		if isWhole {
			t.activity.addSnapshot(Snapshot{Time: t.replay.snapshotTime, Reason: t.snapshotReason})
		}
	case event.KindChange:
		t.activity.count(e)
	}

	gap := fold.Gap()
	switch {
	case gap != nil && !wasInLoss:
		from := t.replay.exactAt(iggy.Known).Time
		if from.IsZero() {
			from = e.Time
		}
		t.activity.Losses = append(t.activity.Losses, Loss{From: from, Summary: gap.Summary})
	case gap == nil && wasInLoss:
		t.activity.endLoss(t.replay.reached.Time)
	}
	return nil
}

func (a *Activity) addSnapshot(s Snapshot) {
	if !s.Time.Before(a.From) {
		a.Snapshots = append(a.Snapshots, s)
	}
}

func (a *Activity) count(change *feed.Stored) {
	if change.Time.Before(a.From) {
		return
	}
	index := int(change.Time.Sub(a.From) / a.Step)
	index = min(index, len(a.Buckets)-1) // Iggy's clock may be ahead
	groupAndKind := strings.TrimPrefix(change.Type, event.TypePrefix+"change.")
	group, _, _ := strings.Cut(groupAndKind, ".")
	if iggy.Activity.Has(iggy.GroupNamed(group)) {
		a.Buckets[index].Clients++
	} else {
		a.Buckets[index].Resources++
	}
}

// endLoss drops a loss that ended before the first bucket.
func (a *Activity) endLoss(at time.Time) {
	last := len(a.Losses) - 1
	if at.Before(a.From) {
		a.Losses = a.Losses[:last]
		return
	}
	a.Losses[last].To = at
}

// roundSteps are the lengths under a day that read well on an axis.
var roundSteps = []time.Duration{
	time.Second, 5 * time.Second, 15 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 15 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour,
}

// RoundStep rounds a length of time up to one that reads well on an axis.
func RoundStep(least time.Duration) time.Duration {
	for _, step := range roundSteps {
		if step >= least {
			return step
		}
	}
	const day = 24 * time.Hour
	return least.Truncate(day) + day
}
