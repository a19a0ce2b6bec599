package route

import (
	"context"
	"crypto/rand"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/entity"
	"iggybridge/connector/feed"
	"iggybridge/connector/internal/delivery"
)

// whereLogInterval spaces out the log lines of an expression that keeps failing.
const whereLogInterval = 5 * time.Second

// deliver folds one feed event, and queues its entity events but for those that are done.
func (s *sender) deliver(ctx context.Context, e *feed.Stored, done int) error {
	at := &s.progress.Route
	wasInLoss := s.fold.Lost() != 0
	countsAlike := s.fold.countsAlike(e)
	b := s.newBatch(ctx, done)
	err := s.fold.apply(e, func(next *entity.Event) error {
		if b.count == 0 {
			at.At = locationOf(e)
			at.Partial = true
			at.Time = max(at.Time, e.Time.UnixMicro())
		}
		if !countsAlike || next.Gap != nil {
			at.Base = marked(at.Base)
		}
		if isHole(e) {
			s.log.Warn("the feed holds an event that is not signed by a trusted key", "offset", e.Offset)
		}
		if next.Gap != nil {
			s.log.Warn("sending a gap: "+next.Gap.Summary, "reason", next.Gap.Reason)
		}
		return b.take(next)
	})
	if err != nil {
		return err
	}
	b.sendDigest()
	s.noteFolded()
	if wasInLoss || s.fold.Lost() != 0 {
		s.route.setNotReady(s.awaitedMend())
	}
	if e.Time.After(s.asOf) && e.Time.Before(time.Now()) {
		s.asOf = e.Time
	}
	b.end()
	return nil
}

// beginListing saves the listing's place and id before its first event, so that a repeat is the same.
func (s *sender) beginListing(ctx context.Context) error {
	// A route from latest sends no state, and its alerts need each record.
	if !s.progress.Route.Latest {
		if err := s.finishOp(ctx); err != nil {
			return err
		}
	}
	s.noteFolded()
	s.progress.Route.Listing = rand.Text()
	s.save()
	return s.out.Flush()
}

// list sends the state at the fold.
func (s *sender) list(ctx context.Context) error {
	at := &s.progress.Route
	if at.Listing == "" {
		return s.beginListing(ctx)
	}
	s.route.setNotReady(s.awaitedMend())
	b := s.newBatch(ctx, at.Done)
	if err := s.fold.List(at.Listing, at.Resync, b.take); err != nil {
		return err
	}
	b.sendDigest()
	at.Listing, at.Resync, at.Done = "", "", 0
	b.end()
	return nil
}

func hasCause(e *entity.Event, cause entity.Cause) bool {
	return e.Change != nil && e.Change.Cause == cause
}

func (s *sender) selects(e *entity.Event) bool {
	at := &s.progress.Route
	if at.Latest && (e.Synced != nil || hasCause(e, entity.CauseInitial) || e.IsGapBefore(at.Listing)) {
		return false
	}
	matched, err := s.route.cfg.Where.Match(e)
	if err != nil {
		s.whereFailed(err)
	}
	return matched
}

func (s *sender) whereFailed(err error) {
	s.route.monitor.Count(connector.CauseWhere)
	if time.Since(s.whereLoggedAt) > whereLogInterval {
		s.whereLoggedAt = time.Now()
		s.log.Warn("left out an event on which WHERE fails", "error", err)
	}
}

// A batch queues the entity events of one feed event, or of one listing.
type batch struct {
	sender *sender
	ctx    context.Context
	// count is how many it has been given, and done how many of them an earlier term has sent.
	count, done int
	// last is held back, so that the step which stores it can say that all are done.
	last   delivery.Step
	digest entity.Digest
}

func (s *sender) newBatch(ctx context.Context, done int) *batch {
	s.batch = batch{sender: s, ctx: ctx, done: done}
	return &s.batch
}

func (b *batch) take(e *entity.Event) error {
	if b.count < b.done {
		b.count++
		return nil
	}
	b.count++
	if !b.sender.selects(e) {
		return b.ctx.Err()
	}
	switch {
	case !b.sender.route.cfg.Digest:
		b.sender.progress.Route.Done = b.count
		b.send(e)
	case e.Change != nil:
		b.digest.Add(e)
	default:
		b.sendDigest()
		b.sender.progress.Route.Done = b.count
		b.send(e)
	}
	return b.ctx.Err()
}

// sendDigest counts no event as done, since a line is not one event. A restart among the lines repeats them.
func (b *batch) sendDigest() {
	for _, line := range b.digest.Lines() {
		b.send(line)
	}
}

func (b *batch) send(e *entity.Event) {
	s := b.sender
	if b.last.Message.Type != "" {
		s.out.Put(b.last)
	}
	envelope := e.Envelope(s.buffer)
	s.buffer = envelope.Data
	envelope.Source = s.route.cfg.Source
	s.progress.Feed.Number(&envelope)
	b.last = delivery.Step{Message: delivery.MessageOf(&envelope), Time: e.Time, After: s.progress}
}

// end queues the last message, if any, with the progress as it is now.
func (b *batch) end() {
	s := b.sender
	s.out.Put(delivery.Step{Message: b.last.Message, Time: b.last.Time, After: s.progress, AsOf: s.asOf})
}
