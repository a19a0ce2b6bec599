package event

import (
	"crypto/rand"
	"encoding/json"
	"strconv"
	"time"

	"iggybridge/connector/iggy"
)

// Reason says why a rebuild happened.
type Reason string

// The reasons for a rebuild.
const (
	// Initial is the first snapshot. Nothing is promised of earlier history.
	Initial Reason = "initial"
	// Expired means that no node retained what followed the cursor.
	Expired Reason = "expired"
	// Reset means that the server's history is another one.
	Reset Reason = "reset"
	// Requested means that an operator asked. No change is lost.
	Requested Reason = "requested"
	// Periodic keeps a snapshot within the broker's retention. No change is lost.
	Periodic Reason = "periodic"
	// GroupsChanged means that the bridge now selects other groups.
	GroupsChanged Reason = "groups_changed"
	// DestinationLost means that the topic or stream was deleted or rolled back,
	// or that its checkpoint was lost or not trusted.
	DestinationLost Reason = "destination_lost"
)

// Started is the data of a rebuild's start marker. The items that follow are
// exactly the server's state at Op.
type Started struct {
	Reason Reason   `json:"reason"`
	LogID  string   `json:"log_id"`
	Op     uint64   `json:"op"`
	Groups []string `json:"groups"`
	// Lost lists the groups whose changes may be missing before this marker.
	Lost []string `json:"lost"`
}

// Completed is the data of a rebuild's end marker.
type Completed struct {
	LogID string `json:"log_id"`
	Op    uint64 `json:"op"`
	Items int    `json:"items"`
}

// Heartbeat says that the feed is complete up to Op, and that LastSeq is its epoch's last event.
type Heartbeat struct {
	LogID   string `json:"log_id"`
	Op      uint64 `json:"op"`
	LastSeq uint64 `json:"last_seq"`
}

// Event returns the marker, without its source and its place in the feed.
func (s Started) Event() Event { return signal(KindStarted, s) }

// Event returns the marker, without its source and its place in the feed.
func (c Completed) Event() Event { return signal(KindCompleted, c) }

// Event returns the heartbeat, without its source and its place in the feed.
func (h Heartbeat) Event() Event { return signal(KindHeartbeat, h) }

func signal[T Started | Completed | Heartbeat](kind Kind, payload T) Event {
	data, _ := json.Marshal(payload) // strings and numbers cannot fail
	return Event{ID: rand.Text(), Type: TypePrefix + string(kind), Time: time.Now(), Data: data}
}

// Item returns the event for one entity of a snapshot, without its source and its place in the feed.
func Item(item iggy.Item) Event {
	return Event{ID: rand.Text(), Type: TypePrefix + "item." + item.Group.String(), Subject: item.Subject, Time: time.Now(), Data: item.Raw}
}

// Change returns the event for a record, without its source and its place in the feed.
func Change(r iggy.Record) Event {
	id := strconv.AppendUint(make([]byte, 0, 64), r.Op, 10)
	id = strconv.AppendUint(append(id, '-'), uint64(r.Ordinal), 10)
	id = append(append(id, '-'), r.Checksum...)
	e := Event{ID: string(id), Type: TypePrefix + "change.unknown", Subject: r.Subject, Data: r.Raw}
	if isName(r.Group) && isName(r.Kind) {
		e.Type = TypePrefix + "change." + r.Group + "." + r.Kind
	}
	e.Time = r.Time()
	return e
}

// isName reports whether text can be part of a type, and so of a NATS subject,
// whose length the server bounds.
func isName(text string) bool {
	const longest = 1024
	for i, c := range []byte(text) {
		isLetter := c >= 'a' && c <= 'z'
		mayFollow := c == '_' || c >= '0' && c <= '9'
		if !isLetter && (i == 0 || !mayFollow) {
			return false
		}
	}
	return text != "" && len(text) <= longest
}
