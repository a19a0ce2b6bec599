package history

import (
	"context"
	"strings"
	"time"

	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/connector/iggy"
)

// Activity is how much happened when.
type Activity struct {
	// From is where the first bucket begins.
	From time.Time
	// Since is where the period begins. That may be inside the first bucket, which then counts only the rest.
	Since time.Time
	// Step is the length of each bucket.
	Step    time.Duration
	Buckets []Bucket
	// Snapshots holds the whole ones.
	Snapshots []Snapshot
	Losses    []Loss
	// Begins is where the feed's exact history begins, if that is in the period. Reached is its last sign of life.
	Begins, Reached time.Time
	// End is the offset at which the feed ended.
	End int64
}

// A Bucket counts the records of one step, but for handovers, which a list of changes leaves out too.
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

// A Loss is a time for which changes may be missing. From is zero if the feed holds
// nothing earlier, and To until a snapshot has mended it.
type Loss struct {
	From, To time.Time
	Groups   iggy.Groups
	Summary  string
}

// To returns where the last bucket ends.
func (a *Activity) To() time.Time { return a.From.Add(time.Duration(len(a.Buckets)) * a.Step) }

// Activity counts the records from since up to now, in about so many buckets or fewer.
// It begins at the oldest snapshot if that is later than since. It notes what it covers, but for the losses.
func (f Feed) Activity(ctx context.Context, since, now time.Time, buckets int) (*Activity, error) {
	pinned, err := f.pin(ctx)
	if err != nil {
		return nil, err
	}
	part, err := pinned.periodOf(ctx, window{since: since})
	if err != nil {
		return nil, err
	}
	if part.baseless != nil {
		return nil, part.baseless
	}
	start, asked := part.start, part.window
	startsInPeriod := start.Time.After(since) && start.Time.Before(now)
	if part.fromFirstEvent && startsInPeriod {
		since = start.Time
	}

	step := RoundStep(now.Sub(since) / time.Duration(buckets))
	from := since.Truncate(step).In(f.zone())
	length := max(now.Sub(from), 0)
	t := tally{
		activity: &Activity{
			From:    from,
			Since:   laterOf(from, asked.since).In(f.zone()),
			Step:    step,
			Buckets: make([]Bucket, length/step+1),
			End:     pinned.end,
		},
		replay: f.replayAll(&part.reading),
	}
	if err := f.replay(ctx, &part.reading, t.replay, t.take); err != nil {
		return nil, err
	}
	f.addCoverage(t.activity, &part, asked, t.replay.cover)
	return t.activity, nil
}

// A tally fills an activity from the events of the feed.
type tally struct {
	activity *Activity
	replay   *replay
}

func (t *tally) take(e *feed.Stored) error {
	oldBase := t.replay.fold.Base()
	if err := t.replay.apply(e, nil); err != nil {
		return err
	}
	switch {
	case e.Kind() == event.KindChange:
		t.activity.count(e)
	case t.replay.fold.Base() != oldBase:
		snapshot := t.replay.cover.staged
		t.activity.addSnapshot(Snapshot{Time: snapshot.marker.Time, Reason: snapshot.reason})
	}
	return nil
}

func (a *Activity) addSnapshot(s Snapshot) {
	if !s.Time.Before(a.Since) {
		a.Snapshots = append(a.Snapshots, s)
	}
}

func (a *Activity) count(change *feed.Stored) {
	if change.Time.Before(a.Since) {
		return
	}
	index := int(change.Time.Sub(a.From) / a.Step)
	index = min(index, len(a.Buckets)-1) // Iggy's clock may be ahead
	groupAndKind := strings.TrimPrefix(change.Type, event.TypePrefix+"change.")
	group, kind, _ := strings.Cut(groupAndKind, ".")
	if kind == "consumer_group_partition_handed_over" {
		return
	}
	if iggy.Activity.Has(iggy.GroupNamed(group)) {
		a.Buckets[index].Clients++
	} else {
		a.Buckets[index].Resources++
	}
}

func (f Feed) addCoverage(a *Activity, part *period, w window, cover *recorder) {
	a.Reached = cover.reached.Time
	var losses, others []Gap
	for _, gap := range cover.gaps(iggy.Known) {
		if !gap.overlaps(w) {
			continue
		}
		if gap.cause == beforeStart {
			a.Begins = gap.To.Time
		}
		if gap.cause != notCarried {
			losses = append(losses, gap)
		}
		if gap.cause != lost {
			others = append(others, gap)
		}
	}
	for _, e := range part.entriesOf(losses, f) {
		a.Losses = append(a.Losses, Loss{From: e.During.From.Time, To: e.During.To.Time, Groups: e.During.Groups, Summary: e.Summary()})
	}
	f.noteWindow(w, others, cover)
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
