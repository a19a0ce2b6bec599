package follow

import (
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

// An eventRenderer makes the feed. It numbers the events, so it moves the Feed of the publisher's machine.
type eventRenderer struct {
	publisher *publisher
	// The feed has stood at quietFeed since quietSince.
	quietSince time.Time
	quietFeed  progress.Feed
}

// number gives e the next place in the feed, and signs it. Every event passes through here.
func (r *eventRenderer) number(e event.Event) connector.Message {
	m := &r.publisher.machine
	e.Source = r.publisher.cfg.Source
	e.LogID = m.Position.LogID
	m.Feed.Number(&e)
	message := delivery.MessageOf(&e)
	if keys := r.publisher.cfg.Keys; keys != nil {
		message.Body = keys.Sign(message.Body)
	}
	return message
}

// put numbers e, and queues it with the progress that then holds.
func (r *eventRenderer) put(e event.Event) {
	message := r.number(e)
	r.publisher.put(message)
}

func (r *eventRenderer) change(record iggy.Record, page iggy.Page) error {
	m := &r.publisher.machine
	e := event.Change(record)
	m.Feed.Open()
	if m.Feed.Seq == 0 {
		beginsAtOp1 := r.beginsAtOp1(record, page)
		e.SetOpening(m.opening(beginsAtOp1))
	}
	if !mirror.CanApply(record) {
		r.publisher.askForMend()
	}
	message := r.number(e)
	r.publisher.putChange(message, e.Time)
	return nil
}

// beginsAtOp1 is for the feed's first record. It reports whether the page's groups have had none before it.
func (r *eventRenderer) beginsAtOp1(first iggy.Record, page iggy.Page) bool {
	if first.Op == 1 && first.Ordinal == 0 {
		return true
	}
	// Op 1 creates a user, which the feed may not carry.
	at := &r.publisher.machine.Position
	fromEarliest := r.publisher.cfg.From == iggy.Earliest && at.Start == 0 && at.Since == 0
	return fromEarliest && page.LastEvicted() == 0
}

// pageEnded sends a heartbeat if the feed had been quiet for long enough when the page was asked for.
func (r *eventRenderer) pageEnded(answer logbuffer.Answer) {
	m := &r.publisher.machine
	if m.Feed != r.quietFeed || r.quietSince.IsZero() {
		r.beginQuiet()
	}
	interval := r.publisher.cfg.HeartbeatInterval
	isDue := interval > 0 && answer.AskedAt.Sub(r.quietSince) >= interval
	caughtUp := r.publisher.asOf.Equal(answer.AskedAt) && m.state() == following
	// A heartbeat says that the feed is complete. It must not be what ends an interrupted snapshot either.
	snapshotWasInterrupted := m.Rebuild.Owed() && m.Feed.Closed
	if !isDue || !caughtUp || m.consumersLackChanges() || snapshotWasInterrupted {
		return
	}
	m.Feed.Open()
	heartbeat := event.Heartbeat{LogID: m.Position.LogID, Op: m.Position.Done, LastSeq: m.Feed.Seq}
	r.put(heartbeat.Event())
	r.beginQuiet()
}

func (r *eventRenderer) beginQuiet() {
	r.quietFeed = r.publisher.machine.Feed
	r.quietSince = time.Now()
}

func (r *eventRenderer) prepare(context.Context) error { return nil }

// delivered folds the stored feed from its last snapshot.
func (r *eventRenderer) delivered(ctx context.Context) (*mirror.State, error) {
	p := r.publisher
	if p.follower.storedFeed == nil {
		return nil, errors.New("it cannot be read back")
	}
	if err := p.out.Flush(); err != nil {
		return nil, err
	}
	reader := feed.OfSource(p.follower.storedFeed, p.cfg.Source)
	fold, err := foldUpTo(ctx, reader, p.machine.Feed)
	if err != nil {
		return nil, err
	}
	if fold.Lost().Has(iggy.Activity) || fold.LogID() != p.machine.Position.LogID {
		return nil, errors.New("it does not show the present state exactly")
	}
	return fold.State(), nil
}

// foldUpTo folds a stored feed from its newest snapshot, until it has the event that was committed last.
func foldUpTo(ctx context.Context, reader connector.FeedReader, committed progress.Feed) (*entity.Fold, error) {
	base, err := feed.Newest(ctx, reader)
	if err != nil {
		return nil, err
	}
	fold := entity.NewFold(entity.Scope{})
	var last progress.Feed
	take := func(e feed.Stored) error {
		if verdict := fold.Place(&e.Event); !verdict.Ignored() {
			last.Epoch = e.Epoch
			if e.Seq != 0 { // a heartbeat has none
				last.Seq = e.Seq
			}
		}
		return fold.Apply(e.Event, nil)
	}

	// Kafka acknowledges a commit a little before it can be read.
	from := base.Offset
	for wait := time.Millisecond; last.Epoch != committed.Epoch || last.Seq < committed.Seq; wait *= 4 {
		if wait > 2*time.Second {
			return nil, errors.New("its last events cannot be read")
		}
		delay.Sleep(ctx, wait, nil)
		_, end, err := reader.Offsets(ctx)
		if err != nil {
			return nil, err
		}
		if from < end {
			if err := feed.Read(ctx, reader, from, end, take); err != nil {
				return nil, err
			}
		}
		from = end
	}
	return fold, nil
}

func (r *eventRenderer) snapshot(s *Snapshot) iter.Seq[connector.Message] {
	return func(yield func(connector.Message) bool) {
		m := &r.publisher.machine
		started := event.Started{
			Reason: m.Rebuild.Reason,
			LogID:  s.LogID,
			Op:     s.Op,
			Groups: m.Groups.Names(),
			Lost:   m.Rebuild.Lost.Names(),
		}
		marker := r.number(started.Event())
		if !yield(marker) {
			return
		}
		for item := range s.State.Items(iggy.Known, "") {
			message := r.number(event.Item(item))
			if !yield(message) {
				return
			}
		}
	}
}

func (r *eventRenderer) completed(s *Snapshot) connector.Message {
	completed := event.Completed{LogID: s.LogID, Op: s.Op, Items: s.State.Len()}
	return r.number(completed.Event())
}
