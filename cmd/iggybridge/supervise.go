package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"syscall"

	"golang.org/x/sync/errgroup"

	"iggybridge/connector"
)

// A sinkRun is a pipeline that can be stopped for good on its own.
type sinkRun struct {
	*connector.Pipeline
	aborted context.Context
	abort   context.CancelCauseFunc
}

func newSinkRun() *sinkRun {
	aborted, abort := context.WithCancelCause(context.Background())
	return &sinkRun{aborted: aborted, abort: abort}
}

func (s *sinkRun) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(s.aborted, func() {
		slog.Error("stopping", "sink", s.Status().Name, "error", context.Cause(s.aborted))
		cancel()
	})
	return cmp.Or(s.Run(ctx), context.Cause(s.aborted))
}

// Status adds why the sink was aborted, which its pipeline takes for a clean stop.
func (s *sinkRun) Status() connector.Status {
	status := s.Pipeline.Status()
	if why := context.Cause(s.aborted); why != nil {
		status.Problem = why.Error()
	}
	return status
}

// supervise returns once every sink has stopped. A refusal stops them all,
// since it comes at the start and means that the deployment is wrong.
func supervise(ctx context.Context, sinks []*sinkRun) error {
	group, running := errgroup.WithContext(ctx)
	failures := make([]error, len(sinks))
	for i, sink := range sinks {
		group.Go(func() error {
			if err := sink.run(running); err != nil {
				failures[i] = fmt.Errorf("sink %s: %w", sink.Status().Name, err)
			}
			if errors.Is(failures[i], connector.ErrRefused) {
				exitAfterGrace(1)
				return failures[i]
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil || ctx.Err() != nil {
		return err
	}
	return errors.Join(failures...)
}

// A watchedPipe reports when its reader has gone, which no retry can cure.
type watchedPipe struct {
	pipe   io.Writer
	closed func(why error)
}

func (p watchedPipe) Write(data []byte) (int, error) {
	const windowsBrokenPipe, windowsNoData = syscall.Errno(109), syscall.Errno(232)
	n, err := p.pipe.Write(data)
	if errors.Is(err, syscall.EPIPE) || runtime.GOOS == "windows" && (errors.Is(err, windowsBrokenPipe) || errors.Is(err, windowsNoData)) {
		p.closed(fmt.Errorf("the program that read stdout has closed it: %w", err))
	}
	return n, err
}
