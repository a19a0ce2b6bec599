package nats

import (
	"context"
	"slices"
)

// Inventory returns the names of the account's streams, in order.
func (e *Events) Inventory(ctx context.Context) (names []string, err error) {
	via := e.client.another()
	defer via.disconnect()
	err = via.call(ctx, func(ctx context.Context, c *connection) error {
		list := c.js.StreamNames(ctx)
		for name := range list.Name() {
			names = append(names, name)
		}
		return list.Err()
	})
	slices.Sort(names)
	return names, err
}

// DeleteCommand returns the command with which an operator deletes a stream.
func (e *Events) DeleteCommand(stream string) string { return "nats stream rm " + stream }
