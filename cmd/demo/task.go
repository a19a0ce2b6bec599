package main

import "context"

// A task runs in the background.
type task struct {
	// running ends when the task does.
	running context.Context
	cancel  context.CancelFunc
	// result is set once ended is closed.
	ended  chan struct{}
	result error
}

func startTask(ctx context.Context, run func(context.Context) error) *task {
	running, cancel := context.WithCancel(ctx)
	t := &task{running: running, cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer close(t.ended)
		defer cancel()
		t.result = run(running)
	}()
	return t
}

// stop ends the task, and returns its result.
func (t *task) stop() error {
	t.cancel()
	<-t.ended
	return t.result
}
