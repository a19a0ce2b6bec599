package follow

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/connector/iggy"
	"iggybridge/connector/internal/delivery"
	"iggybridge/connector/internal/logbuffer"
	"iggybridge/connector/mirror"
	"iggybridge/internal/base/delay"
)

// A renderer makes the messages of one kind of destination: events, or keys.
type renderer interface {
	// change queues a record of a page, which the position has just passed.
	change(r iggy.Record, page iggy.Page) error
	// pause is called after each whole page.
	pause(after logbuffer.Answer)
	// prepare is called before a snapshot is listed.
	prepare(ctx context.Context) error
	// delivered returns the state that the destination's consumers have at the position.
	delivered(ctx context.Context) (*mirror.State, error)
	// snapshot yields all of its messages but the last, which completed returns.
	snapshot(s *Snapshot) iter.Seq[connector.Message]
	completed(s *Snapshot) connector.Message
}

// An eventRenderer makes the feed.
type eventRenderer struct {
	*term
	// The feed has stood at quietFeed since quietSince.
	quietSince time.Time
	quietFeed  progress.Feed
}

// number gives e the next place in the feed. Every event passes through here.
func (r *eventRenderer) number(e event.Event) connector.Message {
	e.Source, e.LogID = r.cfg.Source, r.Position.LogID
	r.Feed.Number(&e)
	return delivery.MessageOf(&e)
}

func (r *eventRenderer) change(record iggy.Record, page iggy.Page) error {
	e := event.Change(record)
	r.Feed.Open()
	if r.Feed.Seq == 0 {
		e.SetOpening(r.opening(r.beginsAtOp1(record, page)))
	}
	if !mirror.CanApply(record) {
		r.askForMend()
	}
	r.put(r.number(e))
	return nil
}

// beginsAtOp1 is for the feed's first record. It reports whether the page's groups have had none before it.
func (r *eventRenderer) beginsAtOp1(first iggy.Record, page iggy.Page) bool {
	if first.Op == 1 && first.Ordinal == 0 {
		return true
	}
	// Op 1 creates a user, which the feed may not carry.
	fromEarliest := r.cfg.From == iggy.Earliest && r.Position.Start == 0 && r.Position.Since == 0
	return fromEarliest && lastEvicted(page) == 0
}

// pause sends a heartbeat if the feed had been quiet for long enough when the page was asked for.
func (r *eventRenderer) pause(after logbuffer.Answer) {
	if r.Feed != r.quietFeed || r.quietSince.IsZero() {
		r.quietFeed, r.quietSince = r.Feed, time.Now()
	}
	// A feed that owes consumers their state is not complete, and a heartbeat must not be what ends an interrupted snapshot.
	awaitsMarker := r.Rebuild.Lost != 0 || r.Rebuild.Reason == event.Initial || r.Rebuild.Owed() && r.Feed.Closed
	complete := r.asOf.Equal(after.AskedAt) && r.state() == following && !awaitsMarker
	if complete && r.cfg.HeartbeatInterval > 0 && after.AskedAt.Sub(r.quietSince) >= r.cfg.HeartbeatInterval {
		r.Feed.Open()
		r.put(r.number(event.Heartbeat{LogID: r.Position.LogID, Op: r.Position.Done, LastSeq: r.Feed.Seq}.Event()))
		r.quietFeed, r.quietSince = r.Feed, time.Now()
	}
}

func (r *eventRenderer) prepare(context.Context) error { return nil }

// delivered folds the feed from its last snapshot.
func (r *eventRenderer) delivered(ctx context.Context) (*mirror.State, error) {
	if r.feed == nil {
		return nil, errors.New("it cannot be read back")
	}
	if err := r.out.Flush(); err != nil {
		return nil, err
	}
	reader := feed.OfSource(r.feed, r.cfg.Source)
	base, err := feed.Newest(ctx, reader)
	if err != nil {
		return nil, err
	}
	fold, last := entity.NewFold(entity.Scope{}), progress.Feed{}
	take := func(e feed.Stored) error {
		if !fold.Place(&e.Event).Ignored() {
			last = progress.Feed{Epoch: e.Epoch, Seq: cmp.Or(e.Seq, last.Seq)}
		}
		return fold.Apply(e.Event, nil)
	}
	// Kafka acknowledges a commit a little before it can be read.
	for from, wait := base.Offset, time.Millisecond; last.Epoch != r.Feed.Epoch || last.Seq < r.Feed.Seq; wait *= 4 {
		if wait > 2*time.Second {
			return nil, errors.New("its last events cannot be read")
		}
		delay.Sleep(ctx, wait, nil)
		_, end, err := reader.Offsets(ctx)
		if err == nil && from < end {
			err = feed.Read(ctx, reader, from, end, take)
		}
		if from = end; err != nil {
			return nil, err
		}
	}
	if fold.Lost().Has(iggy.Activity) || fold.LogID() != r.Position.LogID {
		return nil, errors.New("it does not show the present state exactly")
	}
	return fold.State(), nil
}

func (r *eventRenderer) snapshot(s *Snapshot) iter.Seq[connector.Message] {
	return func(yield func(connector.Message) bool) {
		started := event.Started{Reason: r.Rebuild.Reason, LogID: s.LogID, Op: s.Op, Groups: r.Groups.Names(), Lost: r.Rebuild.Lost.Names()}
		if !yield(r.number(started.Event())) {
			return
		}
		for item := range s.State.Items(iggy.Known, "") {
			if !yield(r.number(event.Item(item))) {
				return
			}
		}
	}
}

func (r *eventRenderer) completed(s *Snapshot) connector.Message {
	return r.number(event.Completed{LogID: s.LogID, Op: s.Op, Items: s.State.Len()}.Event())
}
