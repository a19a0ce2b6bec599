// Package progress is the part of a checkpoint that only pipelines and routes read.
// Its JSON is part of the checkpoint's format.
package progress

import (
	"errors"
	"fmt"

	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
)

// Progress is how far a feed has come. A route uses only Feed and Route.
type Progress struct {
	// Groups are those that the feed carries.
	Groups   iggy.Groups `json:"groups"`
	Position Position    `json:"position"`
	Feed     Feed        `json:"feed"`
	Rebuild  Rebuild     `json:"rebuild"`
	// Route is no part of a feed's stored form.
	Route Route `json:"-"`
}

// Abandon gives up the position, so that only a snapshot can follow.
func Abandon(p *Progress, reason event.Reason) {
	p.Position.Abandon()
	p.Feed.Closed = true
	if reason == event.Initial {
		p.Rebuild.Owe(reason, 0)
	} else {
		p.Rebuild.Owe(reason, iggy.Known)
	}
}

// Validate says what a damaged progress lacks.
func Validate(p Progress) error {
	switch {
	case p.Feed.Epoch == "" && p.Feed.Seq > 0:
		return errors.New("it has a seq without an epoch")
	case p.Route.Exists():
		return p.Route.validate()
	case p.Groups == 0:
		return errors.New("it has no groups")
	case p.Rebuild.Owed() && gravity(p.Rebuild.Reason) < 0:
		return fmt.Errorf("%q is no reason for a rebuild", p.Rebuild.Reason)
	}
	return p.Position.validate()
}
