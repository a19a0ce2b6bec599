package entity

import (
	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
)

// Describe words a difference between two exact states, such as [mirror.Succession] yields.
// The change has no cause, op or actor, and its summary begins with what happened, as in `deleted stream "a"`.
func Describe(difference mirror.Change, from, to *mirror.State) *Change {
	var c *Change
	f := &Fold{state: to, known: knowledge{carried: iggy.Known, exact: iggy.Known}}
	f.out.emit = func(e *Event) error {
		c = e.Change
		return nil
	}
	f.emitChange("", Change{}, difference, from)

	own := c.After
	if own == nil {
		own = c.Before
	}
	c.Summary = telling{Change: c, group: difference.Group, subject: difference.Subject, own: own, fold: f}.effect()
	return c
}
