package app

import (
	"context"
	"io"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/pipeline"
	"iggybridge/internal/inspect"
)

// An instance is a sink or a route, as every command sees it.
type instance struct {
	name string
	// route is nil for a sink.
	route *routing
	// sink takes the messages. If it is a [Checker], check tries it.
	sink connector.Sink
	// broker takes them together with the checkpoint. It is nil if that is in a file.
	broker connector.Destination

	// newWorker returns what keeps dest up to date.
	newWorker func(b *bridge, dest connector.Destination) (worker, error)
	// verify prints how it differs from the server, and tail follows it. Either is nil if it cannot be done.
	verify func(ctx context.Context, server connector.Source, out io.Writer) (differences int, err error)
	tail   func(ctx context.Context, asJSON bool, out io.Writer) error
}

// A worker is a pipeline or a route. POST /rebuild reaches only the pipelines.
type worker interface {
	Run(ctx context.Context) error
	Status() connector.Status
}

// newInstance leaves out what differs between a sink and a route.
func (s *setup) newInstance(name string, sink connector.Sink) *instance {
	in := &instance{name: name, sink: sink}
	if s.Checkpoint != "file" {
		in.broker, _ = sink.(connector.Destination)
	}
	return in
}

func (s *setup) newSinkInstance(name string, sink connector.Sink) *instance {
	in := s.newInstance(name, sink)
	in.newWorker = func(b *bridge, dest connector.Destination) (worker, error) {
		cfg := s.Pipeline
		cfg.Name = name
		return pipeline.New(b.newSource(), dest, cfg)
	}
	scanner, ok := sink.(Scanner)
	if !ok {
		return in
	}
	in.verify = func(ctx context.Context, server connector.Source, out io.Writer) (int, error) {
		if in.holdsState() {
			return inspect.VerifyState(ctx, scanner.Scan, server, s.Pipeline.Groups.WithParents(), out)
		}
		return inspect.VerifyEvents(ctx, scanner.Scan, server, out)
	}
	in.tail = func(ctx context.Context, asJSON bool, out io.Writer) error {
		switch {
		case asJSON:
			return inspect.TailJSON(ctx, scanner.Scan, in.holdsState(), out)
		case in.holdsState():
			return inspect.TailState(ctx, scanner.Scan, out)
		}
		return inspect.TailEvents(ctx, scanner.Scan, out)
	}
	return in
}

func (in *instance) usesFile() bool { return in.broker == nil }

func (in *instance) holdsState() bool {
	_, ok := in.sink.(connector.Loader)
	return ok
}

func (in *instance) carriesFeed() bool { return in.route == nil && !in.holdsState() }

// keeper returns the instance's checkpoint, or false if its broker does not show it.
func (s *setup) keeper(in *instance) (CheckpointKeeper, bool) {
	if in.usesFile() {
		return checkpointFile{s.StateDir, in.name}, true
	}
	if in.route != nil && in.route.keeper != nil {
		return in.route.keeper, true
	}
	keeper, ok := in.broker.(CheckpointKeeper)
	return keeper, ok
}

type checkpointFile struct{ folder, name string }

func (f checkpointFile) ReadCheckpoint(context.Context) (checkpoint.Checkpoint, error) {
	return checkpoint.ReadFile(f.folder, f.name)
}

// RemoveCheckpoint takes the folder's lock, and so fails beside a running bridge.
func (f checkpointFile) RemoveCheckpoint(context.Context) error {
	folder, err := checkpoint.OpenFolder(f.folder)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.File(f.name).Remove()
}
