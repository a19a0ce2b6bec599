package follow

import (
	"context"
	"errors"
	"math"
	"time"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/internal/logbuffer"
)

const (
	// noLimit lets the feed run to the end of the log.
	noLimit = math.MaxUint64
	// idleNoteInterval is how often the status learns that polls find nothing, which keeps its lag fresh.
	idleNoteInterval = 250 * time.Millisecond
)

// follow publishes the next page, once there is one.
func (p *publisher) follow(ctx context.Context) error {
	answer, err := p.follower.reader.Poll(ctx, p.machine.query(), p.follower.wake)
	if errors.Is(err, logbuffer.ErrWoken) {
		return nil
	}
	if err := p.health.judge(ctx, answer, err); err != nil {
		return err
	}
	if err := p.take(answer, noLimit); err != nil {
		return err
	}
	reachedHead := answer.Status == iggy.OK && !answer.HasMore && p.machine.hasPlace()
	if reachedHead && p.cfg.isOneOffJob() && answer.AskedAt.After(p.cfg.Until) {
		return p.finishJob(ctx)
	}
	return nil
}

// finishJob ends a one-off job, but not on the word of one node, which may be stale.
func (p *publisher) finishJob(ctx context.Context) error {
	q := iggy.Query{From: iggy.Latest, Groups: p.machine.Groups, Limit: 1, LogID: p.machine.Position.LogID, Newest: true}
	newest, err := p.ask(ctx, q)
	if err != nil {
		return err
	}
	if err := p.catchUp(ctx, newest.HeadOp); err != nil {
		return err
	}
	return errPastUntil
}

// catchUp publishes the changes up to the op limit. It reads at least one page, if the feed has a place.
func (p *publisher) catchUp(ctx context.Context, limit uint64) error {
	for p.machine.hasPlace() {
		q := p.machine.query()
		q.MinHead = max(q.MinHead, limit)
		answer, err := p.follower.reader.Read(ctx, q)
		err = p.health.judge(ctx, answer, err)
		if err == nil {
			err = p.take(answer, limit)
		}
		p.out.Send()
		if err != nil {
			return err
		}
		caughtUp := answer.Status == iggy.OK && p.machine.Position.Done >= limit
		if caughtUp || ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

// ask puts one query to the server itself.
func (p *publisher) ask(ctx context.Context, q iggy.Query) (logbuffer.Answer, error) {
	answer, err := p.follower.reader.Ask(ctx, q)
	return answer, p.health.judge(ctx, answer, err)
}

// take acts on the answer to the position's query, and publishes it up to the op limit.
func (p *publisher) take(answer logbuffer.Answer, limit uint64) error {
	m := &p.machine
	p.askedAt = answer.AskedAt
	if answer.Status == iggy.Reset {
		return p.historyChanged()
	}

	before := m.Progress
	fromEarliest := m.Position.Cursor == ""
	// Without a cursor the server never says "expired": its page just begins too late.
	beginsTooLate := fromEarliest && m.state() == following && !m.followsOn(answer.Page)
	if answer.Status == iggy.Expired || beginsTooLate {
		if p.follower.writesKeys() { // which have no use for a rescue
			m.abandon(event.Expired, answer.HeadOp)
		} else {
			m.expire(answer.Page)
		}
		p.noteExpiry(before)
		return nil
	}
	if fromEarliest {
		m.skipEvicted(answer.Page, limit)
		p.noteExpiry(before)
	}
	return p.publish(answer, limit)
}

// noteExpiry saves a new place before the first event from there, so that a repeat has the same number.
func (p *publisher) noteExpiry(before progress.Progress) {
	m := &p.machine
	if m.Rebuild != before.Rebuild {
		p.cfg.Logger.Warn("history has expired", "after_op", before.Position.Done, "lost", m.lost().Names())
	}
	if m.Progress != before && m.Position.LogID != "" {
		p.save()
	}
}

// publish queues the page's new records up to the op limit. The cursor moves only if it gets to the page's end.
func (p *publisher) publish(answer logbuffer.Answer, limit uint64) error {
	m := &p.machine
	before := m.Progress
	p.follower.ownLogIDs[answer.LogID] = true
	if m.Position.LogID == "" {
		m.learnHistory(answer.LogID)
		p.save()
	}

	records, skipTo, sameHistory := m.unpublished(answer.Page)
	if !sameHistory {
		return p.metOtherRecords()
	}
	if skipTo == noMark {
		p.follower.checkpointed = nil // the log bears out the events beyond the checkpoint
	}
	passedAll, err := p.publishRecords(records, answer.Page, limit)
	if err != nil || !passedAll {
		return err
	}
	if answer.Damage != nil {
		return p.health.outage(answer.Damage, answer.AskedAt)
	}

	m.endPage(answer.Page, skipTo, limit)
	caughtUp := !answer.HasMore && answer.HeadOp <= limit
	if caughtUp {
		p.asOf = answer.AskedAt
	}
	p.render.pageEnded(answer)
	if m.Progress != before || time.Since(p.notedAt) > idleNoteInterval {
		p.notedAt = time.Now()
		p.save()
	}
	return nil
}

// publishRecords queues records of page up to the op limit, and moves the position over them.
func (p *publisher) publishRecords(records []iggy.Record, page iggy.Page, limit uint64) (passedAll bool, err error) {
	position := &p.machine.Position
	for _, r := range records {
		if r.Op > limit {
			position.Complete(limit)
			p.save()
			return false, nil
		}
		if p.cfg.isOneOffJob() && r.Timestamp > micros(p.cfg.Until) {
			return false, errPastUntil
		}
		if r.Timestamp < position.Since {
			position.Pass(r)
			continue
		}
		if r.Subject == "" && p.cfg.StopOnUnknown {
			return false, connector.Stop("stopped before the record of op %d, group %.80q and kind %.80q, which this version does not understand: "+
				"upgrade the bridge, or set BRIDGE_UNKNOWN_RECORDS=forward", r.Op, r.Group, r.Kind)
		}
		position.Pass(r)
		if err := p.render.change(r, page); err != nil {
			// Keys cannot follow a record that cannot be applied. A snapshot makes them exact again.
			p.machine.abandon(event.Requested, 0)
			p.save()
			p.postponeRebuild(err)
			return false, nil
		}
	}
	return true, nil
}

// metOtherRecords is for a page that contradicts what was published. If only
// the events beyond the checkpoint are in doubt, the feed goes back to the checkpoint.
func (p *publisher) metOtherRecords() error {
	checkpointed := p.follower.checkpointed
	if checkpointed == nil || p.cfg.StopOnReset {
		return p.historyChanged()
	}
	p.cfg.Logger.Warn("the events beyond the checkpoint are of a history that Iggy no longer has: publishing its changes since the checkpoint, and then a snapshot")
	p.follower.checkpointed = nil
	p.machine.returnTo(*checkpointed)
	p.save()
	return nil
}

// historyChanged is for a server that was wiped, or restored from a backup.
func (p *publisher) historyChanged() error {
	if p.cfg.StopOnReset {
		return connector.Stop("%w (reset), since it was wiped or restored: check that it is the right server, then set BRIDGE_ON_RESET=rebuild", errOtherHistory)
	}
	p.giveUpCursor()
	return nil
}

func (p *publisher) giveUpCursor() {
	at := p.machine.Position
	p.cfg.Logger.Warn("giving up the cursor, since "+errOtherHistory.Error(), "log_id", at.LogID, "op", at.Done)
	p.dropListing()
	p.follower.checkpointed = nil
	p.machine.reset()
	p.save()
}
