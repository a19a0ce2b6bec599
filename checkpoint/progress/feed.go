package progress

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
)

// Feed is the epoch and seq of the last event that was published.
type Feed struct {
	Epoch string `json:"epoch,omitempty"`
	Seq   uint64 `json:"seq"`
	// Closed means that the next event must open a new epoch.
	Closed bool `json:"closed,omitempty"`
	// PrevEpoch and PrevSeq name the last event before this epoch, if one is known.
	PrevEpoch string `json:"prev_epoch,omitempty"`
	PrevSeq   uint64 `json:"prev_seq,omitempty"`
}

// Open begins a new epoch, unless one is running.
func (f *Feed) Open() {
	if f.Epoch != "" && !f.Closed {
		return
	}
	if f.Seq > 0 {
		f.PrevEpoch, f.PrevSeq = f.Epoch, f.Seq
	}
	f.Epoch, f.Seq, f.Closed = strings.ToLower(rand.Text()[:16]), 0, false
}

// Number gives e the next place in the feed.
func (f *Feed) Number(e *event.Event) {
	f.Open()
	e.Epoch = f.Epoch
	if e.Kind() == event.KindHeartbeat {
		return
	}
	f.Seq++
	e.Seq = f.Seq
	if f.Seq == 1 {
		e.PrevEpoch, e.PrevSeq = f.PrevEpoch, f.PrevSeq
	}
}

// Rebuild is the rebuild that the feed owes its consumers. It stays owed until its end marker is in.
type Rebuild struct {
	Reason event.Reason `json:"reason,omitempty"`
	// Lost holds the groups whose changes may be missing.
	Lost iggy.Groups `json:"lost,omitempty"`
	// Last is when the previous rebuild ended, or else when the feed began.
	Last time.Time `json:"last,omitzero"`
}

// Owed reports whether a rebuild is owed.
func (r Rebuild) Owed() bool { return r.Reason != "" }

// Owe adds to what is owed. One marker settles it all, under the gravest reason.
func (r *Rebuild) Owe(reason event.Reason, lost iggy.Groups) {
	if gravity(reason) > gravity(r.Reason) {
		r.Reason = reason
	}
	r.Lost |= lost & iggy.Known
}

func gravity(reason event.Reason) int {
	return slices.Index([]event.Reason{
		event.Periodic, event.Requested, event.GroupsChanged, event.Initial, event.Expired, event.DestinationLost, event.Reset,
	}, reason)
}
