package delivery

import (
	"context"
	"fmt"
	"time"

	"iggybridge/connector"
	"iggybridge/internal/base/delay"
)

// A term is one run of the producer, and the writer that commits its steps. It
// lasts for as long as nobody else writes to the destination.
type term struct {
	writer *writer

	produce func() error
	cancel  context.CancelFunc
	started bool
	// produced is closed when produce has returned result.
	produced chan struct{}
	result   error
}

// A producerEndedError ends a term whose producer returned by itself. why may be nil.
type producerEndedError struct{ why error }

func (e producerEndedError) Error() string { return fmt.Sprint("the producer has ended: ", e.why) }

// serve starts the producer if it is not running, and commits its steps. The
// lease must have been claimed. It returns nil only when ctx has ended.
func (t *term) serve(ctx, grace context.Context) error {
	if !t.started {
		t.started = true
		go t.runProducer()
	}
	if err := t.writer.run(ctx, grace); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return nil
	}
	<-t.produced
	return producerEndedError{why: t.result}
}

func (t *term) runProducer() {
	defer close(t.produced)
	t.result = t.produce()
	t.writer.queue.close()
}

// canResume reports whether the term can go on under a new grant.
func (t *term) canResume(grant connector.Grant) bool {
	return t.started && !grant.Lost && t.writer.wrote(grant.Checkpoint.Lease)
}

func (t *term) end() {
	t.cancel()
	if t.started {
		<-t.produced
	}
}

// stopGrace is how long after a stop the commit in flight and the release may take.
const stopGrace = 3 * time.Second

// withGrace returns a context that ends stopGrace after ctx does.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	grace, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		delay.Sleep(grace, stopGrace, nil)
		cancel()
	})
	return grace, func() {
		stop()
		cancel()
	}
}
