package route

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/entity"
	"iggybridge/connector/feed"
	"iggybridge/connector/internal/delivery"
)

// whereLogInterval spaces out the log lines of an expression that keeps failing.
const whereLogInterval = 5 * time.Second

// deliver folds one feed event, and queues its entity events but for those that are done.
func (t *term) deliver(ctx context.Context, e *feed.Stored, done int) error {
	at := &t.progress.Route
	wasInLoss, countsAlike := t.fold.Lost() != 0, t.fold.countsAlike(e)
	s := &t.sending
	*s = sending{term: t, ctx: ctx, skip: done}
	err := t.fold.apply(e, func(next *entity.Event) error {
		if s.count == 0 {
			if !countsAlike {
				at.Base = marked(at.Base)
			}
			at.At, at.Partial, at.Time = placeOf(e), true, max(at.Time, e.Time.UnixMicro())
		}
		if next.Gap != nil {
			at.Base = marked(at.Base)
			t.log().Warn("sending a gap: "+next.Gap.Summary, "reason", next.Gap.Reason)
		}
		return s.take(next)
	})
	if err != nil {
		return err
	}
	s.finish()
	t.noteFolded()
	if wasInLoss || t.fold.Lost() != 0 {
		t.withhold(t.awaitedMend())
	}
	if e.Time.After(t.asOf) && e.Time.Before(time.Now()) {
		t.asOf = e.Time
	}
	s.commit()
	return nil
}

// noteFolded notes that all up to the fold is done.
func (t *term) noteFolded() {
	at, c := &t.progress.Route, t.fold
	at.Base, at.At, at.Partial, at.Done = c.storedBase(), c.at, false, 0
	at.LogID, at.Op, at.Time = c.LogID(), c.Op(), max(c.Time().UnixMicro(), 1)
}

// beginListing saves the listing's place and id before its first event, so that a repeat is the same.
func (t *term) beginListing() error {
	t.progress.Route.Listing = rand.Text()
	t.save()
	return t.out.Flush()
}

// list sends the state at the fold.
func (t *term) list(ctx context.Context) error {
	at := &t.progress.Route
	if at.Listing == "" {
		return t.beginListing()
	}
	t.withhold(t.awaitedMend())
	s := sending{term: t, ctx: ctx, skip: at.Done}
	if err := t.fold.List(at.Listing, at.Resync, s.take); err != nil {
		return err
	}
	at.Listing, at.Resync, at.Done = "", "", 0
	s.commit()
	return nil
}

// A sending queues the entity events of one feed event, or of one listing.
type sending struct {
	*term
	ctx         context.Context
	count, skip int
	// last is held back, so that the step which stores it can say that all are done.
	last   delivery.Step
	digest digest
}

func (s *sending) take(e *entity.Event) error {
	if s.count < s.skip {
		s.count++
		return nil
	}
	mends := s.cfg.Digest && e.Change != nil && e.Change.Cause == entity.CauseSnapshot
	if !mends {
		s.finish()
	}
	s.count++
	switch {
	case !s.selects(e):
	case mends:
		s.digest.add(e)
	default:
		s.send(e)
	}
	return s.ctx.Err()
}

// finish sends the digest, if there is one.
func (s *sending) finish() {
	if e := s.digest.take(); e != nil {
		s.send(e)
	}
}

func (s *sending) send(e *entity.Event) {
	if s.last.Message.Type != "" {
		s.out.Put(s.last)
	}
	envelope := e.Envelope(s.buffer)
	s.buffer, envelope.Source, s.progress.Route.Done = envelope.Data, s.cfg.Source, s.count
	s.progress.Feed.Number(&envelope)
	s.last = delivery.Step{Message: delivery.MessageOf(&envelope), After: s.progress}
}

// commit queues the last message, if any, with the progress as it is now.
func (s *sending) commit() {
	s.out.Put(delivery.Step{Message: s.last.Message, After: s.progress, AsOf: s.asOf})
}

func (t *term) selects(e *entity.Event) bool {
	switch c := e.Change; {
	case t.progress.Route.Latest && (e.Synced != nil || c != nil && c.Cause == entity.CauseInitial):
		return false
	case t.cfg.Digest && c != nil && c.Cause == entity.CauseCascade:
		return false
	}
	matched, err := t.cfg.Where.Match(e)
	if err != nil {
		t.monitor.Count(connector.CauseWhere)
		if time.Since(t.whereLogged) > whereLogInterval {
			t.whereLogged = time.Now()
			t.log().Warn("left out an event on which WHERE fails", "error", err)
		}
	}
	return matched
}

// A digest merges the events that mend a gap.
type digest struct {
	first   *entity.Event
	actions map[entity.Action]int
}

func (d *digest) add(e *entity.Event) {
	if d.first == nil {
		d.first, d.actions = e, map[entity.Action]int{}
	}
	d.actions[e.Change.Action]++
}

// take returns the first event with a summary of them all, and starts anew.
func (d *digest) take() *entity.Event {
	e, created, updated, deleted := d.first, d.actions[entity.Created], d.actions[entity.Updated], d.actions[entity.Deleted]
	if all := created + updated + deleted; all > 1 {
		e.Change.Summary = fmt.Sprintf("a snapshot shows %d changes that were missed while history was lost: %d created, %d updated and %d deleted", all, created, updated, deleted)
	}
	*d = digest{}
	return e
}
