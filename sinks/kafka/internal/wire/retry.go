package wire

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// RetryLimit is how long one step is usually retried.
const RetryLimit = 5 * time.Second

// Retry repeats try while its error is worth it, for up to limit. The first waits
// are short, because back-to-back commits nearly always find the coordinator busy.
func Retry(ctx context.Context, limit time.Duration, worthIt func(error) bool, try func() error) error {
	waits := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(time.Millisecond),
		backoff.WithMultiplier(1.3),
		backoff.WithRandomizationFactor(0.1),
		backoff.WithMaxInterval(100*time.Millisecond),
		backoff.WithMaxElapsedTime(limit),
	)
	attempt := func() error {
		err := try()
		if err != nil && !worthIt(err) {
			return backoff.Permanent(err)
		}
		return err
	}
	return backoff.Retry(attempt, backoff.WithContext(waits, ctx))
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

func milliseconds[N int32 | int64](n N) time.Duration { return time.Duration(n) * time.Millisecond }
