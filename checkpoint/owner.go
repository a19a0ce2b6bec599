package checkpoint

import (
	"errors"
	"fmt"
)

// An Owner is a sink or a route that wants to go on from a checkpoint.
type Owner struct {
	// Source is that of its events.
	Source string
	Route  bool
}

// Check returns why the owner must not go on from a checkpoint, if it must not.
func (o Owner) Check(found Checkpoint) error {
	switch {
	case !found.Exists():
		return nil
	case found.Source != o.Source:
		return fmt.Errorf("the checkpoint was written under the source %q, not %q: set BRIDGE_CLUSTER or BRIDGE_SOURCE back, or use another destination", found.Source, o.Source)
	case found.Route.Exists() && !o.Route:
		return errors.New("the checkpoint is that of a route, not of a sink: use another destination or name")
	case !found.Route.Exists() && o.Route:
		return errors.New("the checkpoint is that of a sink, not of a route: use another destination or name")
	}
	return nil
}
