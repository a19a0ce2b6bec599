package app

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"iggybridge/connector"
)

// supervise returns once every worker has stopped. One that fails leaves the
// others running, unless its refusal ends the bridge.
func (b *bridge) supervise(ctx context.Context) error {
	group, running := errgroup.WithContext(ctx)
	failures := make([]error, len(b.workers))
	for i, o := range b.setup.outputs {
		group.Go(func() error {
			err := b.workers[i].Run(running)
			if err == nil {
				return nil
			}
			failures[i] = fmt.Errorf("sink %s: %w", o.name, err)
			if o.refusalEndsBridge && errors.Is(err, connector.ErrRefused) {
				exitAfterGrace(1)
				return failures[i]
			}
			return nil
		})
	}
	if refusal := group.Wait(); refusal != nil {
		return refusal
	}
	if ctx.Err() != nil {
		return nil // a stop that was asked for is clean, whatever failed before it
	}
	return errors.Join(failures...)
}
