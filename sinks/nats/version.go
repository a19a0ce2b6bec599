package nats

import (
	"context"
	"fmt"
	"slices"

	"iggybridge/connector"
)

// A version is a server's major, minor and patch number.
type version [3]int

var (
	oldestSupported = version{2, 9, 0}
	// firstWithBatches accepts a stream that allows atomic batches, but they do not work yet.
	firstWithBatches      = version{2, 12, 0}
	firstWithSoundBatches = version{2, 12, 1}
)

func (c *connection) atLeast(want version) bool {
	var have version
	_, _ = fmt.Sscanf(c.nats.ConnectedServerVersion(), "%d.%d.%d", &have[0], &have[1], &have[2])
	return slices.Compare(have[:], want[:]) >= 0
}

// vetServer connects if need be, and refuses a server that is too old for the mode.
func (c *client) vetServer(ctx context.Context, mode mode) error {
	return c.call(ctx, func(_ context.Context, conn *connection) error {
		have := conn.nats.ConnectedServerVersion()
		if !conn.atLeast(oldestSupported) {
			return connector.Refuse("NATS %s is too old: upgrade it to 2.9 or newer", have)
		}
		if mode == brokerMode && !conn.atLeast(firstWithSoundBatches) {
			return connector.Refuse("NATS %s cannot keep the checkpoint: upgrade it to 2.12.1 or newer, or set BRIDGE_CHECKPOINT=file", have)
		}
		return nil
	})
}
