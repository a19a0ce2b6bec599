package progress

import (
	"errors"

	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
)

// Route is how far a route has come in the feed. The same feed gives the same
// entity events, so a restart folds silently from Base to At, and goes on.
type Route struct {
	// Streams and Groups are what it selects. Groups is empty only in the progress of a feed.
	Streams string      `json:"streams,omitempty"`
	Groups  iggy.Groups `json:"groups"`
	// Where is a fingerprint of its WHERE, if it has one.
	Where string `json:"where,omitempty"`
	// Latest means that it started from "latest", and so never sends the whole state.
	Latest bool `json:"latest,omitempty"`

	// Base is the start marker of the last whole snapshot, and At is the feed
	// event in hand. Both are zero while the route has no place in the feed.
	Base Location `json:"base,omitzero"`
	At   Location `json:"at,omitzero"`
	// Done counts the entity events that are done, whether or not WHERE let them
	// through: those of the Listing if there is one, or else those of At if it is Partial.
	Done    int  `json:"done,omitempty"`
	Partial bool `json:"partial,omitempty"`
	// Listing begins the ids of the events that list the state after At, until they are all done.
	Listing string `json:"listing,omitempty"`
	// Resync is the reason of the gap with which the next listing begins.
	Resync event.Reason `json:"resync,omitempty"`

	// LogID and Op are what the route is complete up to. Time is that of the last
	// feed event that it took up, in microseconds since 1970, and outlasts its place.
	LogID string `json:"log_id,omitempty"`
	Op    uint64 `json:"op"`
	Time  int64  `json:"time,omitempty"`
}

// A Location is one event of a stored feed. The id shows whether the offset still holds it.
type Location struct {
	Offset int64  `json:"offset"`
	ID     string `json:"id"`
}

// Exists reports whether this is the progress of a route, rather than of a feed.
func (r Route) Exists() bool { return r.Groups != 0 }

// Placed reports whether the route has a place in the feed.
func (r Route) Placed() bool { return r.Base != Location{} }

// SkipTo moves r to the feed event of a later progress, and changes nothing else.
func (r *Route) SkipTo(later Route) {
	r.At, r.Op, r.Time = later.At, later.Op, later.Time
}

func (r Route) validate() error {
	if r.Placed() != (r.At != Location{}) || r.Done < 0 || r.Base.Offset < 0 || r.At.Offset < 0 {
		return errors.New("its place in the feed makes no sense")
	}
	return nil
}
