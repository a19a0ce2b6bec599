package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"iggybridge/checkpoint"
)

// liveHolder watches a checkpoint as a standby would. It returns the holder
// that renews its lease, or "" once there is none or the lease has run out.
func (s *setup) liveHolder(ctx context.Context, o *output) (string, error) {
	first, mayBeHeld, err := lookForHolder(ctx, o)
	if !mayBeHeld {
		return "", err
	}
	began := time.Now()
	fmt.Fprintf(os.Stderr, "%s: watching for up to %s whether a bridge still holds it\n", o.name, s.leaseOf(first))
	for {
		select {
		case <-time.After(200 * time.Millisecond):
		case <-ctx.Done():
			return "", ctx.Err()
		}
		watched := time.Since(began) // before the look, which may be slow
		saved, mayBeHeld, err := lookForHolder(ctx, o)
		if !mayBeHeld {
			return "", err
		}
		if renewed := saved.Exists() && saved.Lease != first.Lease; renewed {
			return saved.Lease.Holder, nil
		}
		if watched >= s.leaseOf(saved) {
			return "", nil
		}
	}
}

// lookForHolder takes a damaged checkpoint as one that may be held: a holder that still runs will write a good one.
func lookForHolder(ctx context.Context, o *output) (saved checkpoint.Checkpoint, mayBeHeld bool, err error) {
	saved, err = o.readCheckpoint(ctx)
	if errors.Is(err, checkpoint.ErrUnreadable) {
		return saved, true, nil
	}
	if err != nil {
		return saved, false, err
	}
	return saved, saved.Lease.Holder != "", nil
}

// leaseOf falls back on this bridge's own lease, as for a damaged checkpoint.
func (s *setup) leaseOf(saved checkpoint.Checkpoint) time.Duration {
	return cmp.Or(saved.Lease.Duration, s.config.Lease)
}
