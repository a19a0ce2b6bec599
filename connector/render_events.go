package connector

import (
	"context"
	"iter"
	"time"

	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/internal/progress"
)

// An eventRenderer drafts the feed.
type eventRenderer struct {
	*draft
	cfg        *Config
	quietSince time.Time
	quietFeed  progress.Feed
}

// number gives e the next place in the feed.
func (r *eventRenderer) number(e event.Event) Message {
	e.Source, e.LogID = r.cfg.Source, r.Position.LogID
	r.Feed.Number(&e)
	return Message{Type: e.Type, ID: e.ID, Epoch: e.Epoch, Seq: e.Seq, Subject: e.Subject, Body: e.Encode()}
}

func (r *eventRenderer) change(record iggy.Record) error {
	r.add(r.number(event.Change(record)))
	return nil
}

func (r *eventRenderer) pause(drained bool) {
	if r.Feed != r.quietFeed || r.quietSince.IsZero() {
		r.quietFeed, r.quietSince = r.Feed, time.Now()
	}
	// After a loss or an interrupted snapshot, the next word must be the marker's.
	awaitsMarker := r.Rebuild.Lost != 0 || r.Rebuild.Owed() && r.Feed.Closed
	complete := drained && r.Position.Scope == progress.Live && !awaitsMarker
	if complete && r.cfg.HeartbeatInterval > 0 && time.Since(r.quietSince) >= r.cfg.HeartbeatInterval {
		r.Feed.Open()
		r.add(r.number(event.Heartbeat{LogID: r.Position.LogID, Op: r.Position.Done, LastSeq: r.Feed.Seq}.Event()))
		r.quietFeed, r.quietSince = r.Feed, time.Now()
	}
}

func (r *eventRenderer) prepare(context.Context) error { return nil }

func (r *eventRenderer) rebuild(s Snapshot) (iter.Seq[step], func() Message) {
	r.Feed.Closed = true
	r.Feed.Open()
	later := eventRenderer{draft: &draft{Progress: r.Progress}, cfg: r.cfg}
	unfinished := func(e event.Event) step {
		step := later.step(later.number(e))
		step.after.Feed.Closed = true // whatever follows an interruption opens another epoch
		return step
	}
	started := event.Started{Reason: r.Rebuild.Reason, LogID: s.LogID, Op: s.Op, Groups: r.Groups.Names(), Lost: r.Rebuild.Lost.Names()}
	steps := func(yield func(step) bool) {
		if !yield(unfinished(started.Event())) {
			return
		}
		for item := range s.State.Items(iggy.Known, "") {
			if !yield(unfinished(event.Item(item))) {
				return
			}
		}
	}
	completed := event.Completed{LogID: s.LogID, Op: s.Op, Items: s.State.Len()}
	r.Feed.Seq = uint64(completed.Items) + 2
	return steps, func() Message { return later.number(completed.Event()) }
}
