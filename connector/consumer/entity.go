package consumer

import (
	"cmp"

	"iggybridge/connector/entity"
	"iggybridge/connector/iggy"
)

// An EntityChange is an entity event with its items and its record decoded.
// Their JSON stays in the embedded [entity.Change].
type EntityChange struct {
	entity.Change
	// Before and After are nil where the entity does not exist, or is of a group that only a newer bridge sends.
	Before, After Item
	// Record is set if the cause is a record.
	Record Record
}

// DecodeChange decodes what an [entity.Fold] gives. [Decode] does that for the events of a route.
func DecodeChange(c *entity.Change) (*EntityChange, error) {
	typed := &EntityChange{Change: *c}
	if iggy.GroupNamed(c.Group) == 0 {
		return typed, nil
	}
	var beforeErr, afterErr, recordErr error
	if c.Before != nil {
		typed.Before, beforeErr = DecodeItem(c.Before)
	}
	if c.After != nil {
		typed.After, afterErr = DecodeItem(c.After)
	}
	if c.Record != nil {
		typed.Record, recordErr = decodeRecord(c.Record)
	}
	if err := cmp.Or(beforeErr, afterErr, recordErr); err != nil {
		return nil, err
	}
	return typed, nil
}

func (e *Event) decodeRouted() error {
	routed, err := entity.Parse(e.Event)
	if err != nil {
		return err
	}
	e.Gap, e.Synced = routed.Gap, routed.Synced
	if routed.Change != nil {
		e.Entity, err = DecodeChange(routed.Change)
	}
	return err
}
