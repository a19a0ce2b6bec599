package where

import (
	"errors"

	"cel.dev/cel-go/interpreter"

	"iggybridge/connector/entity"
)

// smallEvent is as cheap to filter as any that a server gives.
var smallEvent = &entity.Event{ID: "1-0-0", Change: &entity.Change{
	Group:   "streams",
	Action:  entity.Created,
	Cause:   entity.CauseRecord,
	Kind:    "stream_created",
	Op:      1,
	Exact:   true,
	Names:   entity.Names{Stream: "a"},
	Summary: `"iggy" created stream "a"`,
}}

// CheckCost returns an error if f exceeds the cost limit even on a small event.
// Such a filter would match nothing, and take the most time that it may on every event.
func (f *Filter) CheckCost() error {
	if f == nil {
		return nil
	}
	_, _, err := f.plan.Eval(&activation{Event: smallEvent})
	if _, exceeded := errors.AsType[interpreter.EvalCancelledError](err); exceeded {
		return errors.New(string(tooCostly) + ", even on a small event")
	}
	return nil
}
