// Package entity turns the feed into entity events, which say what happened to
// one thing: in names, with its value before and after, and with an event for
// each child that a delete takes along.
//
// A [Fold] is pure: it has no clock, broker or goroutine, and the same feed
// gives the same events. Routes send these events, so a consumer needs a fold of
// its own only if it reads the raw feed.
package entity

import (
	"encoding/json"
	"time"

	"iggybridge/connector/event"
)

// An Event is an entity event or a notice. Exactly one of Change, Gap and Synced is set.
type Event struct {
	// ID holds no dot, and is the same whenever the same feed is folded.
	ID string
	// Subject names the entity by ids. A notice has none.
	Subject string
	// Time is that of the feed event behind it.
	Time  time.Time
	LogID string

	Change *Change
	Gap    *Gap
	Synced *Synced
}

// Action is what happened to an entity.
type Action string

// The actions. An id that now names another entity gives Deleted and then Created.
const (
	Created Action = "created"
	Updated Action = "updated"
	Deleted Action = "deleted"
)

// Cause is where an event comes from.
type Cause string

// The causes of an event.
const (
	// CauseRecord is a record, for its own subject. Every record gives one.
	CauseRecord Cause = "record"
	// CauseCascade is the same record's effect on another entity.
	CauseCascade Cause = "cascade"
	// CauseSnapshot is a difference between a snapshot and what was known.
	CauseSnapshot Cause = "snapshot"
	// CauseInitial is the state at the start, or after a gap with Resync.
	CauseInitial Cause = "initial"
	// CauseScope is a rename that takes a stream into or out of [Scope.Streams].
	CauseScope Cause = "scope"
)

// A Change is what happened to one entity. Its JSON values must not be modified.
type Change struct {
	Group  string `json:"group"`
	Action Action `json:"action"`
	Cause  Cause  `json:"cause"`
	// Op is that of the record or the snapshot.
	Op uint64 `json:"op"`
	// Exact is false if changes of its group may be missing. Before and Names are then the
	// last that were known, and what differs from them may not be the actor's doing.
	Exact bool `json:"exact"`
	// Kind is the record's, for [CauseRecord] and [CauseCascade].
	Kind string `json:"kind,omitempty"`
	// Actor is nil if no user is known to have acted.
	Actor *Actor `json:"actor,omitempty"`
	Names Names  `json:"names"`
	// Before and After are the entity's item, or nil where it does not exist.
	Before json.RawMessage `json:"before"`
	After  json.RawMessage `json:"after"`
	// Changes lists what an update changed.
	Changes []Difference `json:"changes,omitempty"`
	// Granted and Revoked list the permissions that a user gained and lost.
	Granted []Grant `json:"granted,omitempty"`
	Revoked []Grant `json:"revoked,omitempty"`
	// Removed counts, by group, the entities that a record's delete took along.
	Removed map[string]int `json:"removed,omitempty"`
	// Summary is one line of English, in which names are quoted.
	Summary string `json:"summary"`
	// Record is the record as the server sent it, for [CauseRecord].
	Record json.RawMessage `json:"record,omitempty"`
	// Omitted names the fields that a route left out because the event was too large. A fold leaves out none.
	Omitted []string `json:"omitted,omitempty"`

	// finding is for the summary of a change that no record shows.
	finding finding
	// partitionsRemoved is for the summary. Removed counts items, of which a topic's partitions are one.
	partitionsRemoved uint64
}

// An Actor is the user who made a change.
type Actor struct {
	UserID uint32 `json:"user_id"`
	// Username is the one from before the change, or empty unless that is certain.
	Username string `json:"username,omitempty"`

	// unsure means that a loss may hide who has this id now.
	unsure    bool
	lastKnown string
}

// PossibleNames returns the usernames with which a filter should be tried. If a
// loss hides the name, they are "?" and the last known one, so that no alert by actor goes quiet.
func (a *Actor) PossibleNames() []string {
	switch {
	case a == nil:
		return []string{""}
	case !a.unsure:
		return []string{a.Username}
	case a.lastKnown == "":
		return []string{"?"}
	}
	return []string{a.lastKnown, "?"}
}

// Names are those of an entity and its parents, after the change or before a
// delete. One that does not apply, or is not known, is empty.
type Names struct {
	Stream        string `json:"stream,omitempty"`
	Topic         string `json:"topic,omitempty"`
	ConsumerGroup string `json:"consumer_group,omitempty"`
	User          string `json:"user,omitempty"`
	Token         string `json:"token,omitempty"`
}

// A Difference is one value that an update changed. A missing value is JSON's null.
type Difference struct {
	// Path is a JSON Pointer into the item.
	Path string          `json:"path"`
	From json.RawMessage `json:"from"`
	To   json.RawMessage `json:"to"`
}

// A Grant is one permission flag of a user.
type Grant struct {
	Permission string `json:"permission"`
	// StreamID and TopicID are set where it is limited to them.
	StreamID *uint32 `json:"stream_id,omitempty"`
	TopicID  *uint32 `json:"topic_id,omitempty"`
	// Stream and Topic are their names, where they exist.
	Stream string `json:"stream,omitempty"`
	Topic  string `json:"topic,omitempty"`
}

// The reasons for a gap, besides those of a rebuild.
const (
	// FeedGap means that events are missing from the feed itself.
	FeedGap event.Reason = "feed_gap"
	// UnknownRecord means that a record could not be understood.
	UnknownRecord event.Reason = "unknown_record"
	// FeedExpired means that the feed no longer holds a route's place.
	FeedExpired event.Reason = "feed_expired"
	// FilterChanged means that a route now has another [Scope].
	FilterChanged event.Reason = "filter_changed"
	// CheckpointReset means that a route's checkpoint was reset or lost.
	CheckpointReset event.Reason = "checkpoint_reset"
	// Skipped means that an operator has passed an event that a route could not deliver.
	Skipped event.Reason = "skipped"
)

// A Gap says that changes may be missing. It comes before the events that mend it.
type Gap struct {
	Reason event.Reason `json:"reason"`
	// Lost lists the groups whose changes may be missing.
	Lost []string `json:"lost"`
	// Resync means that what differs is not known: drop everything, and the whole state follows.
	Resync  bool   `json:"resync"`
	Summary string `json:"summary"`
	// SkippedID is that of the event that was passed, for [Skipped].
	SkippedID string `json:"skipped_id,omitempty"`
}

// Synced follows the initial events, and those that mend a gap.
type Synced struct {
	LogID string `json:"log_id"`
	Op    uint64 `json:"op"`
}

// Type returns the CloudEvents type, such as "iggy.entity.topics.deleted".
func (e *Event) Type() string {
	switch {
	case e.Change != nil:
		return event.EntityPrefix + e.Change.Group + "." + string(e.Change.Action)
	case e.Gap != nil:
		return event.EntityPrefix + string(event.KindGap)
	default:
		return event.EntityPrefix + string(event.KindSynced)
	}
}

// Summary returns one line of English, for a notice too.
func (e *Event) Summary() string {
	switch {
	case e.Change != nil:
		return e.Change.Summary
	case e.Gap != nil:
		return e.Gap.Summary
	default:
		return e.Synced.summary()
	}
}

// Envelope returns e as a CloudEvent, without its source and its place in a route.
// It may keep the data in the memory of buffer, which is nil or an earlier envelope's Data.
//
// An event that would exceed 512 KiB loses its largest fields, and names them in "omitted".
func (e *Event) Envelope(buffer []byte) event.Event {
	envelope := event.Event{ID: e.ID, Type: e.Type(), Subject: e.Subject, Time: e.Time, LogID: e.LogID}
	switch {
	case e.Change != nil:
		envelope.Data = e.Change.appendFitting(buffer[:0], len(e.ID)+len(e.Subject))
	case e.Gap != nil:
		envelope.Data = marshal(e.Gap)
	default:
		envelope.Data = marshal(e.Synced)
	}
	return envelope
}
