// Package delay has the pauses between the retries of anything that fails.
package delay

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// The bounds on a wait between retries, jitter included.
const (
	Shortest = 25 * time.Millisecond
	Longest  = 3 * time.Second
)

// NewBackoff returns the waits between the retries of anything that fails. It never gives up.
func NewBackoff() backoff.BackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(2*Shortest),
		backoff.WithMultiplier(2),
		backoff.WithRandomizationFactor(0.5),
		backoff.WithMaxInterval(Longest*2/3),
		backoff.WithMaxElapsedTime(0),
	)
}

// Sleep returns early if ctx ends or wake, which may be nil, fires.
func Sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
}
