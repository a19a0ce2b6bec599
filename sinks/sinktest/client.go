package sinktest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"iggybridge/checkpoint"
	"iggybridge/connector"
)

// maxBatch is small, so that a snapshot or a page spans many commits.
const maxBatch = 25

var errCrashed = errors.New("crashed on purpose")

// reused fills the slice of a commit that has returned.
var reused = connector.Message{Subject: "reused", Body: []byte(`"the slice was used again"`)}

// A client wraps the one under test. It labels the goroutines that calls start,
// which tells a leak from what parallel tests and embedded brokers run.
type client struct {
	rig   *rig
	dest  connector.Destination
	label pprof.LabelSet
	close func() // nil if it has no Close
	// commitsLeft is how many more commits with messages the client lives for. The
	// last is stored, but its acknowledgement is lost. Zero means for ever.
	commitsLeft atomic.Int32
	crashed     atomic.Bool
	// crashRevision is the lease's revision in the commit that crashed.
	crashRevision uint64
}

func (r *rig) connect() *client {
	c := &client{rig: r, label: pprof.Labels("sinktest", r.id)}
	pprof.Do(context.Background(), c.label, func(context.Context) {
		if r.target.Sink != nil {
			sink := r.target.Sink()
			c.dest = connector.AtLeastOnce(sink, &store{client: c, saved: &r.saved})
			c.close = r.closerOf(sink)
		} else {
			c.dest = r.target.Destination()
			c.close = r.closerOf(c.dest)
		}
	})
	r.clients = append(r.clients, c)
	r.t.Cleanup(c.release)
	return c
}

// closerOf returns a function that closes a sink or a destination once, or nil if it has no Close.
func (r *rig) closerOf(underTest any) func() {
	switch closer := underTest.(type) {
	case interface{ Close() }:
		return sync.OnceFunc(closer.Close)
	case io.Closer:
		return sync.OnceFunc(func() {
			if err := closer.Close(); err != nil {
				r.t.Errorf("Close: %v", err)
			}
		})
	}
	return nil
}

// crashAfter makes the client crash in its nth commit with messages from now.
func (c *client) crashAfter(n int32) { c.commitsLeft.Store(n) }

// countCommit reports whether this is the commit in which to crash.
func (c *client) countCommit() (isLast bool) {
	if c.commitsLeft.Load() == 0 {
		return false
	}
	return c.commitsLeft.Add(-1) == 0
}

func (c *client) release() {
	if c.close != nil {
		c.close()
	}
}

// do makes a call under the label, unless the client has crashed.
func (c *client) do(ctx context.Context, call func() error) (err error) {
	if c.crashed.Load() {
		return errCrashed
	}
	pprof.Do(ctx, c.label, func(context.Context) { err = call() })
	return err
}

func (c *client) Look(ctx context.Context) (found checkpoint.Checkpoint, err error) {
	err = c.do(ctx, func() (err error) {
		found, err = c.dest.Look(ctx)
		return err
	})
	return found, err
}

func (c *client) Acquire(ctx context.Context) (grant connector.Grant, err error) {
	err = c.do(ctx, func() (err error) {
		grant, err = c.dest.Acquire(ctx)
		return err
	})
	if grant.MaxBatch == 0 || grant.MaxBatch > maxBatch {
		grant.MaxBatch = maxBatch
	}
	if grant.State == nil {
		grant.State, _ = c.dest.(connector.Loader)
	}
	if grant.State != nil {
		grant.State = stateClient{c, grant.State}
		c.rig.holdsState.Store(true)
	}
	return grant, err
}

// Commit overwrites the slice afterwards, as the pipeline may, to catch a sink that keeps it.
func (c *client) Commit(ctx context.Context, messages []connector.Message, next checkpoint.Checkpoint) error {
	messages = slices.Clone(messages)
	defer func() {
		for i := range messages {
			messages[i] = reused
		}
	}()
	return c.do(ctx, func() error {
		crashes := false
		if len(messages) > 0 {
			crashes = c.countCommit()
		}
		if !crashes {
			return c.dest.Commit(ctx, messages, next)
		}
		c.crashRevision = next.Lease.Revision
		err := c.dest.Commit(ctx, messages, next)
		c.crashed.Store(true)
		return errors.Join(errCrashed, err)
	})
}

// A stateClient is a client that can load.
type stateClient struct {
	*client
	loader connector.Loader
}

func (c stateClient) Load(ctx context.Context, visit func(connector.Message)) error {
	return c.do(ctx, func() error { return c.loader.Load(ctx, visit) })
}

// A store is a checkpoint file, which misses the commit in which its client crashes.
type store struct {
	client *client
	saved  *checkpoint.Checkpoint
}

func (s *store) Load() (checkpoint.Checkpoint, error) { return *s.saved, nil }

func (s *store) Save(c checkpoint.Checkpoint) error {
	if c.Lease.Revision != s.client.crashRevision {
		*s.saved = c
	}
	return nil
}

// goroutines returns the stacks of those that the rig's clients started.
func (r *rig) goroutines() (stacks string) {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // a Builder cannot fail
	label := fmt.Sprintf("%q:%q", "sinktest", r.id)
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(stack, label) {
			stacks += "\n" + stack
		}
	}
	return stacks
}
