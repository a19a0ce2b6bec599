package follow

import (
	"time"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
)

// A state says which records the feed can publish next. It is derived from
// what a checkpoint stores, so a restart finds it again.
type state string

const (
	// unplaced has no checkpoint to go by, and has yet to apply the start setting.
	unplaced state = "unplaced"
	// early publishes the resource records that are older than the activity history.
	early state = "early"
	// following publishes the records of every selected group.
	following state = "following"
	// rescuing publishes the resource records that are left after an expiry.
	rescuing state = "rescuing"
	// awaitingSnapshot has no place in the log.
	awaitingSnapshot state = "awaiting a snapshot"
)

// noMark names no record.
var noMark progress.Mark

// A machine is a feed's progress, with the transitions between its states.
// They read no log and publish nothing.
type machine struct{ progress.Progress }

func (m *machine) state() state {
	switch scope := m.Position.Scope; {
	case scope == progress.Early:
		return early
	case scope == progress.Live:
		return following
	case scope == progress.Rescue:
		return rescuing
	case m.Rebuild.Owed():
		return awaitingSnapshot
	}
	return unplaced
}

func (m *machine) hasPlace() bool { return m.Position.Scope != progress.Nowhere }

// lost returns the feed's groups whose changes may be missing.
func (m *machine) lost() iggy.Groups { return m.Rebuild.Lost & m.Groups }

// consumersLackChanges reports whether they need the snapshot that is owed to have the whole state.
func (m *machine) consumersLackChanges() bool {
	return m.Rebuild.Lost != 0 || m.Rebuild.Reason == event.Initial
}

// query asks for what follows the position.
func (m *machine) query() iggy.Query { return m.Position.Query(m.Groups) }

// queryAllGroups selects the feed's history and all of its groups, whatever the state.
func (m *machine) queryAllGroups() iggy.Query {
	return iggy.Query{Groups: m.Groups, LogID: m.Position.LogID}
}

// startCurrent leads to awaitingSnapshot.
func (m *machine) startCurrent() { m.Rebuild.Owe(event.Initial, 0) }

// startEarliest leads to early.
func (m *machine) startEarliest(since uint64) {
	m.Position = progress.Position{Scope: progress.Early, Since: since}
}

// startAfter leads to following, from a cursor whose history and op are not known yet.
func (m *machine) startAfter(cursor iggy.Cursor, since uint64) {
	m.Position = progress.Position{Scope: progress.Live, Cursor: cursor, Since: since}
	m.Position.Start = 1 // zero is for a feed that has every record
}

// startAt leads to following, after op. The cursor may be earlier than that, or empty.
func (m *machine) startAt(logID string, cursor iggy.Cursor, op uint64) {
	m.Position = progress.At(logID, cursor, op)
	m.Position.Start = op
}

// followAllGroups leads from early or rescuing to following, in a new epoch, which reads all groups from their earliest record.
func (m *machine) followAllGroups() {
	m.Position.Scope = progress.Live
	m.Position.SkipTo = noMark
	m.rereadFrom("")
	m.Feed.Closed = true
}

// learnHistory is for the first page that the position meets.
func (m *machine) learnHistory(logID string) { m.Position.LogID = logID }

// endPage moves the cursor over a page whose records have all been passed.
func (m *machine) endPage(page iggy.Page, skipTo progress.Mark, limit uint64) {
	m.Position.Cursor = page.Next
	m.Position.SkipTo = skipTo
	if !page.HasMore {
		m.Position.Complete(min(page.HeadOp, limit))
	}
}

// expire falls back one step each time the server cannot serve the position:
// to the earliest record of all groups if what follows may still be there, then
// to the resource groups, and then to their earliest record.
func (m *machine) expire(page iggy.Page) {
	at := &m.Position
	if m.state() != following {
		at.Rewind()
		return
	}

	// Reading without a cursor cannot reveal a restore, unless there is a record
	// to meet again. After a loss of everything, a marker will follow anyway.
	evicted := page.LastEvicted()
	canMeetRecordAgain := evicted < at.SkipTo.Op
	markerFollowsAnyway := evicted < at.Done && m.Rebuild.Lost == m.Groups&iggy.Known
	if at.Cursor != "" && (canMeetRecordAgain || markerFollowsAnyway) {
		m.rereadFrom("")
		return
	}

	at.Seen = max(at.Seen, page.HeadOp) // or else a stale node could supply a snapshot that has expired too
	m.rescue(iggy.Activity)
	if at.Cursor == "" || at.SkipTo != noMark { // which may name an activity record
		at.Rewind()
	}
}

// rereadFrom replaces the cursor with an earlier one, or with none. What has been published is skipped.
func (m *machine) rereadFrom(cursor iggy.Cursor) {
	m.Position.Cursor = cursor
	m.Position.Start = m.Position.Done
}

// rereadAfter gives up the cursor for a log that begins after op. Without a cursor, a restore of Iggy shows
// only when a known record is not met again. So it skips to the last resource record, if that log should have it.
func (m *machine) rereadAfter(op uint64) {
	m.rereadFrom("")
	at := &m.Position
	if at.SkipTo == noMark && at.Resource.Checksum != "" && at.Resource.Op > op {
		at.SkipTo = at.Resource
	}
}

// mayBeInsideOp reports whether some records of the op after Done may have been
// published, with only the cursor to say which. A page can end in the middle of an op.
func (m *machine) mayBeInsideOp() bool {
	at := &m.Position
	return at.Cursor != "" && at.SkipTo == noMark && at.Seen > at.Done
}

// knowsItsOp is false for a start from a cursor, until that has served.
func (m *machine) knowsItsOp() bool { return m.Position.Seen >= m.Position.Start }

// firstNeeded returns the op from which on a reader must have every record.
func (m *machine) firstNeeded() uint64 {
	if skipTo := m.Position.SkipTo; skipTo != noMark {
		return skipTo.Op
	}
	return m.Position.Done + 1
}

// rescue leads to rescuing, in a new epoch.
func (m *machine) rescue(lost iggy.Groups) {
	m.Position.Scope = progress.Rescue
	m.Feed.Closed = true
	m.Rebuild.Owe(event.Expired, lost&m.Groups)
}

// opening returns what a change must say if it opens an epoch.
func (m *machine) opening(beginsAtOp1 bool) event.Opening {
	o := event.Opening{Reason: m.Rebuild.Reason, Groups: m.Groups, Lost: m.lost()}
	if o.Lost != 0 {
		return o
	}
	opensFeed := m.Feed.PrevEpoch == ""
	lacksEarlierState := o.Reason == event.Initial || opensFeed && !beginsAtOp1
	// A start from the earliest record has two epochs: before the activity history begins, and after.
	followsEarly := !opensFeed && (m.Position.Start > 0 || !m.Rebuild.Owed())
	switch {
	case lacksEarlierState:
		o.Reason = event.Initial
		o.Lost = m.Groups
	case m.state() == early || followsEarly:
		o.Reason = event.Initial
		o.Lost = m.Groups & iggy.Activity
	case opensFeed:
		o.Reason = event.Initial
	}
	return o
}

// followsOn reports whether a page from the earliest record leaves out nothing
// after the position. With no cursor to judge, the server cannot say.
func (m *machine) followsOn(page iggy.Page) bool { return page.LastEvicted() <= m.Position.Done }

// skipEvicted moves the position to where a page from the earliest record
// begins, but not past limit. It leads to rescuing if records are lost that way.
func (m *machine) skipEvicted(page iggy.Page, limit uint64) {
	at := &m.Position
	evicted := page.LastEvicted()
	if !m.followsOn(page) {
		feedBeginsHere := m.state() == early && at.LogID == ""
		if !feedBeginsHere {
			m.rescue(iggy.Known)
		}
		at.Complete(min(evicted, limit))
	}
	if m.state() == rescuing && m.missedEvicted(evicted) {
		m.rescue(iggy.Known)
	}
	if at.SkipTo.Op <= evicted {
		at.SkipTo = noMark
	}
}

// missedEvicted reports whether the server has evicted a resource record that the
// feed would have carried, had it been there. So the server was restored meanwhile.
func (m *machine) missedEvicted(evicted uint64) bool {
	carriesEveryResource := m.Groups&iggy.Resource == iggy.Resource
	last := m.Position.Resource
	return carriesEveryResource && last.Checksum != "" && last.Op < evicted && !m.Rebuild.Lost.Has(iggy.Resource)
}

func isResource(r iggy.Record) bool { return iggy.Resource.Has(iggy.GroupNamed(r.Group)) }

// abandon leads to awaitingSnapshot. A head that is given is one that the snapshot must have reached.
func (m *machine) abandon(reason event.Reason, head uint64) {
	m.Position.Seen = max(m.Position.Seen, head)
	progress.Abandon(&m.Progress, reason)
}

// skipToSnapshot leads to awaitingSnapshot, for the rebuild that is owed. It passes over changes of every group.
func (m *machine) skipToSnapshot() { m.abandon(m.Rebuild.Reason, 0) }

// reset leads to awaitingSnapshot, and forgets the history.
func (m *machine) reset() {
	m.Position = progress.Position{}
	m.abandon(event.Reset, 0)
}

// loseDestination keeps the place, so that the changes from there on are published in a new epoch before the marker.
func (m *machine) loseDestination() {
	m.Feed.Closed = true
	m.Rebuild.Owe(event.DestinationLost, iggy.Known)
}

// returnTo gives up the events after an earlier place, like a destination that has lost them.
func (m *machine) returnTo(earlier progress.Position) {
	m.Position = earlier
	m.loseDestination()
}

// beginSnapshot leads to following, from the snapshot's op and in a new epoch. The rebuild stays owed.
func (m *machine) beginSnapshot(s *Snapshot, groups iggy.Groups) {
	published := m.Position.Resource
	m.Position = progress.At(s.LogID, s.cursor, s.Op)
	switch {
	case s.lastResource != noMark:
		m.Position.Resource = s.lastResource
	case published != noMark && m.Groups == groups:
		m.Position.Resource = published
	}
	m.Groups = groups
	m.Feed.Closed = true
	m.Rebuild.Lost &= groups
}

// endSnapshot settles the rebuild.
func (m *machine) endSnapshot(now time.Time) { m.Rebuild = progress.Rebuild{Last: now.UTC()} }

// unpublished returns the records of a page that lie after the position, and the
// record that later pages must still skip to. It also notices a server that was
// restored from a backup to a point that the cursor cannot reveal.
func (m *machine) unpublished(page iggy.Page) (records []iggy.Record, skipTo progress.Mark, sameHistory bool) {
	records = page.Records
	skipTo = m.Position.SkipTo
	for skipTo != noMark && len(records) > 0 {
		mark := progress.MarkOf(records[0])
		if mark == skipTo {
			skipTo = noMark
		} else if !mark.Before(skipTo) {
			return nil, noMark, false // the log has gone past where that record was
		}
		records = records[1:]
	}
	for len(records) > 0 && records[0].Op <= m.Position.Done {
		if m.wouldHavePublished(records[0]) {
			return nil, noMark, false
		}
		records = records[1:]
	}
	logEndsWithoutIt := skipTo != noMark && !page.HasMore
	return records, skipTo, !logEndsWithoutIt
}

// wouldHavePublished is for a record that comes after the last one that was
// published, at an op up to which the feed is complete. If the feed would have
// carried it, then it was not there before.
func (m *machine) wouldHavePublished(r iggy.Record) bool {
	at := &m.Position
	isKnownGroup := iggy.GroupNamed(r.Group) != 0
	if m.state() == following && isKnownGroup && r.Op > at.Start {
		return true
	}
	return isResource(r) && at.Resource != noMark && at.Resource.Before(progress.MarkOf(r))
}

// passStored moves over an event that the destination holds beyond the checkpoint.
func (m *machine) passStored(e storedEvent) {
	m.Feed.Seq = e.seq
	if e.kind == event.KindChange && m.hasPlace() {
		m.Position.Pass(e.record())
	}
}

// resumeAfter leads to following, from an event that the destination holds. The cursor is an earlier one, or empty.
func (m *machine) resumeAfter(e storedEvent, cursor iggy.Cursor) {
	if e.kind != event.KindChange {
		m.startAt(e.logID, cursor, e.op)
		return
	}
	m.startAt(e.logID, cursor, e.op-1) // its op may have more records
	m.Position.Pass(e.record())
}
