// Package event defines the messages of the feed and of routes: CloudEvents 1.0 in structured JSON mode.
package event

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"iggybridge/internal/base/rawjson"
)

// ContentType is the content-type header of every message of the feed.
const ContentType = "application/cloudevents+json"

const (
	// TypePrefix begins the type of every event of the feed.
	TypePrefix = "iggy.metadata."
	// EntityPrefix begins the type of every event of a route.
	EntityPrefix = "iggy.entity."
)

// Kind is the first word of an event's type, or two for a marker.
type Kind string

// The kinds of event.
const (
	// KindChange carries a record, byte for byte as the server sent it.
	KindChange Kind = "change"
	// KindStarted carries a [Started], and opens an epoch.
	KindStarted Kind = "rebuild.started"
	// KindItem carries one entity of a snapshot.
	KindItem Kind = "item"
	// KindCompleted carries a [Completed].
	KindCompleted Kind = "rebuild.completed"
	// KindHeartbeat carries a [Heartbeat].
	KindHeartbeat Kind = "heartbeat"

	// KindEntity says what happened to one entity. Only routes send it, and the next two.
	KindEntity Kind = "entity"
	// KindGap says that changes may be missing from a route.
	KindGap Kind = "gap"
	// KindSynced says that a route's consumers hold the whole state.
	KindSynced Kind = "synced"
)

// KindOf returns the kind of an event type, or "" for one that this version does not know.
func KindOf(eventType string) Kind {
	if tail, routed := strings.CutPrefix(eventType, EntityPrefix); routed {
		switch {
		case Kind(tail) == KindGap, Kind(tail) == KindSynced:
			return Kind(tail)
		case strings.Contains(tail, "."):
			return KindEntity
		}
	}
	tail, ours := strings.CutPrefix(eventType, TypePrefix)
	if !ours {
		return ""
	}
	switch word, _, _ := strings.Cut(tail, "."); {
	case Kind(word) == KindChange, Kind(word) == KindItem:
		return Kind(word)
	case Kind(tail) == KindStarted, Kind(tail) == KindCompleted, Kind(tail) == KindHeartbeat:
		return Kind(tail)
	}
	return ""
}

// An Event is one message of the feed.
type Event struct {
	// ID is the same for a change from any node, run or sink, and otherwise unique.
	ID      string `json:"id"`
	Source  string `json:"source"`
	Type    string `json:"type"`
	Subject string `json:"subject"`
	// Time is zero for a record whose timestamp has no RFC 3339 form.
	Time time.Time `json:"time"`
	// LogID names the server's history, in which alone ids and ops mean anything.
	LogID string `json:"logid"`
	// Epoch names an unbroken run of the feed, and Seq counts its events from 1.
	// A heartbeat's Seq is zero.
	Epoch string `json:"epoch"`
	Seq   uint64 `json:"seq,string"`
	// PrevEpoch and PrevSeq name the last event before the one with Seq 1, if the bridge knew one.
	PrevEpoch string `json:"prevepoch"`
	PrevSeq   uint64 `json:"prevseq,string"`
	// Reason, Groups and Lost are set on a change that opens an epoch. [Event.Opening] reads them.
	Reason Reason `json:"reason,omitempty"`
	Groups string `json:"groups,omitempty"`
	Lost   string `json:"lost,omitempty"`

	Data json.RawMessage `json:"data"`
}

// Kind returns the kind of the event's type.
func (e *Event) Kind() Kind { return KindOf(e.Type) }

// OfRoute reports whether a route sent the event, rather than the feed.
func (e *Event) OfRoute() bool { return strings.HasPrefix(e.Type, EntityPrefix) }

// Encode returns the event as JSON. Data is spliced in unchecked and unchanged.
func (e *Event) Encode() []byte {
	const fixedSize = 200 // of the names, the time and the seq
	return e.Append(make([]byte, 0, fixedSize+len(e.ID)+len(e.Source)+len(e.Type)+len(e.Subject)+len(e.LogID)+len(e.Epoch)+len(e.Data)))
}

// Append adds what [Event.Encode] returns to b.
func (e *Event) Append(b []byte) []byte {
	b = append(b, `{"specversion":"1.0"`...)
	b = appendText(b, `,"id":`, e.ID)
	b = appendText(b, `,"source":`, e.Source)
	b = appendText(b, `,"type":`, e.Type)
	b = appendText(b, `,"subject":`, e.Subject)
	if !e.Time.IsZero() {
		b = append(b, `,"time":"`...)
		b = e.Time.UTC().AppendFormat(b, time.RFC3339Nano)
		b = append(b, '"')
	}
	b = append(b, `,"datacontenttype":"application/json"`...)
	b = appendText(b, `,"logid":`, e.LogID)
	b = appendText(b, `,"epoch":`, e.Epoch)
	b = appendCount(b, `,"seq":"`, e.Seq)
	b = appendText(b, `,"prevepoch":`, e.PrevEpoch)
	b = appendCount(b, `,"prevseq":"`, e.PrevSeq)
	b = appendText(b, `,"reason":`, string(e.Reason))
	b = appendText(b, `,"groups":`, e.Groups)
	b = appendText(b, `,"lost":`, e.Lost)
	b = append(b, `,"data":`...)
	b = append(b, e.Data...)
	return append(b, '}')
}

func appendText(b []byte, name, text string) []byte {
	if text == "" {
		return b
	}
	return rawjson.AppendText(append(b, name...), text)
}

// appendCount writes a string, since a CloudEvents integer has only 32 bits.
func appendCount(b []byte, name string, n uint64) []byte {
	if n == 0 {
		return b
	}
	b = append(b, name...)
	b = strconv.AppendUint(b, n, 10)
	return append(b, '"')
}
