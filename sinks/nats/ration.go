package nats

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// idleLimit is how long the server keeps a consumer that is not used. It adds up to a second to any such limit.
	idleLimit = 2 * silenceTimeout
	// releasedLimit takes its place once the read has ended.
	releasedLimit = time.Millisecond
	// releaseTime is how long a consumer may still exist after that.
	releaseTime = 1500 * time.Millisecond
	// releaseTimeout is how long a read that has ended waits for the server to take the new limit.
	releaseTimeout = time.Second
)

// A ration keeps the consumers of reads that follow one another from piling up,
// which would lock other applications out of a stream or an account that limits them.
type ration struct {
	// goneBy is when the consumer of the last read will have expired.
	goneBy atomic.Pointer[time.Time]
}

func (r *ration) isUsedUp() bool {
	goneBy := r.goneBy.Load()
	return goneBy != nil && time.Now().Before(*goneBy)
}

func (r *ration) useFor(d time.Duration) {
	goneBy := time.Now().Add(d)
	r.goneBy.Store(&goneBy)
}

// release lets the last consumer expire at once. A reader has no right to delete
// it, but may change its settings. If that fails, it expires after idleLimit.
func (r *reading) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	config := r.consumer.Config
	config.Name = r.consumer.Name
	config.InactiveThreshold = releasedLimit
	err := r.client.call(ctx, func(ctx context.Context, c *connection) error {
		_, err := c.js.UpdateConsumer(ctx, r.sink.names.stream, config)
		return err
	})
	if err == nil {
		r.ration.useFor(releaseTime)
	} else {
		r.ration.useFor(idleLimit + releaseTime)
	}
}

// hasRoomForConsumer reports whether one more leaves a place for another application.
// It knows only the stream's limit, since a reader may not ask for the account's.
func (r *reading) hasRoomForConsumer(ctx context.Context) (bool, error) {
	if r.ration.isUsedUp() {
		return false, nil
	}
	info, err := r.sink.describe(ctx, r.client)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return false, r.sink.missingError()
	}
	if err != nil {
		return false, err
	}
	limit := info.Config.MaxConsumers
	return limit <= 0 || info.State.Consumers+1 < limit, nil
}

func isConsumerLimit(err error) bool {
	return hasCode(err, jetstream.JSErrCodeMaximumConsumersLimit)
}
