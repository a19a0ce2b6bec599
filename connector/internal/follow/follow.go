package follow

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/cenkalti/backoff/v4"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/internal/delivery"
	"iggybridge/connector/internal/logbuffer"
	"iggybridge/internal/base/delay"
)

const (
	// noLimit lets the feed run to the end of the log.
	noLimit = math.MaxUint64
	// idleNoteInterval is how often the writer is woken to note that polls find nothing.
	idleNoteInterval = 250 * time.Millisecond
)

var errPastUntil = errors.New("past the time bound")

// A term follows the log from one checkpoint. Its progress runs ahead of the
// destination's, and is thrown away when the term ends.
type term struct {
	*Follower
	machine
	out    *delivery.Queue
	render renderer
	health *sourceHealth

	// asOf is when the server last had nothing more, and askedAt when the last page was asked for.
	asOf, askedAt time.Time
	notedAt       time.Time

	listing *listing // nil unless a snapshot is being taken
	// listingsExpire means that the last listing outlasted its anchor.
	listingsExpire bool
	rebuildRetry   backoff.BackOff
	rebuildAfter   time.Time // a rebuild that failed waits until then
}

// Produce implements [delivery.Producer]. It follows the log, and rebuilds whenever a rebuild is owed.
func (f *Follower) Produce(ctx context.Context, from progress.Progress, out *delivery.Queue) error {
	t := &term{
		Follower: f, machine: machine{from}, out: out,
		health: &sourceHealth{monitor: f.monitor, limit: f.cfg.OutageLimit}, rebuildRetry: delay.NewBackoff(),
	}
	if t.render = (&eventRenderer{term: t}); f.keys != nil {
		t.render = &keyRenderer{term: t}
	}
	defer t.dropListing()
	t.holdOffUnfinishedSnapshots()
	for retry := delay.NewBackoff(); ; {
		err := t.noteReasonsToRebuild(ctx)
		if err == nil {
			err = t.act(ctx)
		}
		out.Send()
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, errPastUntil) && t.Rebuild.Lost != 0:
			t.skipToSnapshot() // even a one-off job must tell of a loss before it ends
		case errors.Is(err, errPastUntil):
			return nil
		case errors.Is(err, errUnanswered):
			delay.Sleep(ctx, retry.NextBackOff(), t.wake)
		case err != nil:
			return err
		default:
			retry.Reset()
		}
	}
}

// act does the next thing that the state calls for.
func (t *term) act(ctx context.Context) error {
	switch {
	case t.state() == unplaced:
		return t.start(ctx)
	case t.state() == early:
		return t.readEarly(ctx)
	case t.listing.ended():
		return t.finishRebuild(ctx)
	case t.Rebuild.Owed() && t.listing == nil && !time.Now().Before(t.rebuildAfter) && !t.mendMustWait():
		t.beginRebuild(ctx)
	case t.state() == awaitingSnapshot:
		t.awaitListing(ctx)
	default:
		return t.follow(ctx)
	}
	return nil
}

// put queues a message after which the present progress holds.
func (t *term) put(m connector.Message) {
	t.out.Put(delivery.Step{Message: m, After: t.Progress, AsOf: t.asOf})
}

// save queues the present progress alone.
func (t *term) save() { t.put(connector.Message{}) }

// follow publishes the next page, once there is one.
func (t *term) follow(ctx context.Context) error {
	answer, err := t.reader.Poll(ctx, t.query(), t.wake)
	if errors.Is(err, logbuffer.ErrWoken) {
		return nil
	} else if err = t.health.judge(ctx, answer, err); err != nil {
		return err
	}
	if err := t.take(answer, noLimit); err != nil {
		return err
	}
	if drained := answer.Status == iggy.OK && !answer.HasMore; drained && t.hasPlace() && !t.cfg.Until.IsZero() && answer.AskedAt.After(t.cfg.Until) {
		return t.finish(ctx)
	}
	return nil
}

// finish ends a one-off job, but not on the word of one node, which may be stale.
func (t *term) finish(ctx context.Context) error {
	newest, err := t.ask(ctx, iggy.Query{From: iggy.Latest, Groups: t.Groups, Limit: 1, LogID: t.Position.LogID, Newest: true})
	if err == nil {
		err = t.catchUp(ctx, newest.HeadOp)
	}
	return cmp.Or(err, errPastUntil)
}

// catchUp publishes the changes up to the op limit. It reads at least one page.
func (t *term) catchUp(ctx context.Context, limit uint64) error {
	for t.hasPlace() {
		q := t.query()
		q.MinHead = max(q.MinHead, limit)
		answer, err := t.reader.Read(ctx, q)
		if err = t.health.judge(ctx, answer, err); err == nil {
			err = t.take(answer, limit)
		}
		if t.out.Send(); err != nil || ctx.Err() != nil || answer.Status == iggy.OK && t.Position.Done >= limit {
			return cmp.Or(err, ctx.Err())
		}
	}
	return nil
}

// ask puts one query to the server itself.
func (t *term) ask(ctx context.Context, q iggy.Query) (logbuffer.Answer, error) {
	answer, err := t.reader.Ask(ctx, q)
	return answer, t.health.judge(ctx, answer, err)
}

// take acts on the answer to the position's query, and publishes it up to the op limit.
func (t *term) take(answer logbuffer.Answer, limit uint64) error {
	before, fromEarliest := t.Progress, t.Position.Cursor == ""
	t.askedAt = answer.AskedAt
	switch {
	case answer.Status == iggy.Reset:
		return t.historyChanged()
	case answer.Status == iggy.Expired, fromEarliest && t.state() == following && !t.followsOn(answer.Page):
		if t.keys != nil { // which have no use for a rescue
			t.abandon(event.Expired, answer.HeadOp)
		} else {
			t.expire(answer.Page)
		}
		t.noteExpiry(before)
		return nil
	case fromEarliest:
		t.skipEvicted(answer.Page, limit)
		t.noteExpiry(before)
	}
	return t.publish(answer, limit)
}

// noteExpiry saves a new place before the first event from there, so that a repeat has the same number.
func (t *term) noteExpiry(before progress.Progress) {
	if t.Rebuild != before.Rebuild {
		t.cfg.Logger.Warn("history has expired", "after_op", before.Position.Done, "lost", (t.Rebuild.Lost & t.Groups).Names())
	}
	if t.Progress != before && t.Position.LogID != "" {
		t.save()
	}
}

// publish queues the page's new records up to the op limit. The cursor moves only if it gets to the page's end.
func (t *term) publish(answer logbuffer.Answer, limit uint64) error {
	before := t.Progress
	if t.own[answer.LogID] = true; t.learnHistory(answer.LogID) {
		t.save()
	}
	records, skipTo, sameHistory := t.unpublished(answer.Page)
	if saved := t.saved; !sameHistory && saved != nil && !t.cfg.StopOnReset {
		t.cfg.Logger.Warn("the events beyond the checkpoint are of a history that Iggy no longer has: publishing its changes since the checkpoint, and then a snapshot")
		t.saved = nil
		t.returnTo(*saved)
		t.save()
		return nil
	} else if !sameHistory {
		return t.historyChanged()
	} else if skipTo == (progress.Mark{}) {
		t.saved = nil
	}
	for _, r := range records {
		switch {
		case r.Op > limit:
			t.Position.Complete(limit)
			t.save()
			return nil
		case !t.cfg.Until.IsZero() && r.Timestamp > micros(t.cfg.Until):
			return errPastUntil
		case r.Timestamp < t.Position.Since:
			t.Position.Pass(r)
			continue
		case r.Subject == "" && t.cfg.StopOnUnknown:
			return connector.Stop("stopped before the record of op %d, group %.80q and kind %.80q, which this version does not understand: "+
				"upgrade the bridge, or set BRIDGE_UNKNOWN_RECORDS=forward", r.Op, r.Group, r.Kind)
		}
		t.Position.Pass(r)
		if err := t.render.change(r, answer.Page); err != nil {
			t.abandon(event.Requested, 0)
			t.save()
			t.postponeRebuild(err)
			return nil
		}
	}
	if answer.Damage != nil {
		return t.health.failed(connector.CauseIggy, answer.Damage, answer.AskedAt)
	}

	if t.endPage(answer.Page, skipTo, limit); !answer.HasMore && answer.HeadOp <= limit {
		t.asOf = answer.AskedAt
	}
	t.render.pause(answer)
	if t.Progress != before || time.Since(t.notedAt) > idleNoteInterval {
		t.notedAt = time.Now()
		t.save()
	}
	return nil
}

// historyChanged is for a server that was wiped, or restored from a backup.
func (t *term) historyChanged() error {
	if t.cfg.StopOnReset {
		return connector.Stop("%w (reset), since it was wiped or restored: check that it is the right server, then set BRIDGE_ON_RESET=rebuild", errOtherHistory)
	}
	t.giveUpCursor()
	return nil
}

func (t *term) giveUpCursor() {
	t.cfg.Logger.Warn("giving up the cursor, since "+errOtherHistory.Error(), "log_id", t.Position.LogID, "op", t.Position.Done)
	t.dropListing()
	t.saved = nil
	t.reset()
	t.save()
}
