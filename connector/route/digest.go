package route

import (
	"fmt"

	"iggybridge/connector/entity"
)

// A digest merges the events that mend a gap.
type digest struct {
	first   *entity.Event
	actions map[entity.Action]int
}

func (d *digest) add(e *entity.Event) {
	if d.first == nil {
		d.first = e
		d.actions = map[entity.Action]int{}
	}
	d.actions[e.Change.Action]++
}

// take returns the first event with a summary of them all, and starts anew.
func (d *digest) take() *entity.Event {
	e := d.first
	created, updated, deleted := d.actions[entity.Created], d.actions[entity.Updated], d.actions[entity.Deleted]
	if all := created + updated + deleted; all > 1 {
		e.Change.Summary = fmt.Sprintf("a snapshot shows %d changes that were missed while history was lost: %d created, %d updated and %d deleted",
			all, created, updated, deleted)
	}
	*d = digest{}
	return e
}
