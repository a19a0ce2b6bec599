package app

import (
	"context"
	"errors"
	"io"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/internal/inspect"
)

// An output is a sink or a route, as every command sees it.
type output struct {
	name     string
	producer producer
	// sink takes the messages.
	sink connector.Sink
	// broker takes them together with the checkpoint. It is nil if that is in a file.
	broker connector.Destination
	// keeper has the checkpoint of a sink that has no place for one, unless that is in a file.
	keeper brokerKeeper
	// folder is where a checkpoint file would be.
	folder string

	// carriesFeed means that it gets Iggy's records as events: not the state, and not a route's events.
	carriesFeed bool
	// refusalEndsBridge is true of a sink, whose refusal comes at the start and means that the deployment is wrong.
	refusalEndsBridge bool
}

// A producer is all that differs between a sink, which follows Iggy, and a route, which follows the feed.
type producer interface {
	// newWorker returns what keeps dest up to date.
	newWorker(b *bridge, dest connector.Destination) (worker, error)

	// verify prints how what scan reads differs from the server.
	verify(ctx context.Context, scan inspect.Scan, server connector.Source, out io.Writer) (differences int, err error)
	// tail prints what scan reads as readable lines, and follows it.
	tail(ctx context.Context, scan inspect.Scan, out io.Writer) error

	// check tries what is needed besides the sink. It takes whether all
	// that the checkpoint depends on has passed so far, and returns the same.
	check(ctx context.Context, c *checklist, passed bool) bool
	// vetCheckpoint returns why the bridge would not go on from saved.
	vetCheckpoint(ctx context.Context, c *checklist, saved checkpoint.Checkpoint) error
	// afterReset is called once the checkpoint has been removed.
	afterReset(ctx context.Context) error
}

// A worker is a running pipeline or route. POST /rebuild reaches only the pipelines.
type worker interface {
	Run(ctx context.Context) error
	Status() connector.Status
}

// newOutput leaves out what differs between a sink and a route.
func (s *setup) newOutput(name string, sink connector.Sink) *output {
	o := &output{name: name, sink: sink, folder: s.config.StateDir}
	if s.config.Checkpoint != "file" {
		o.broker, _ = sink.(connector.Destination)
	}
	return o
}

func (o *output) usesFile() bool { return o.broker == nil }

func (o *output) sinkKeepsCheckpoint() bool { return !o.usesFile() && o.keeper == nil }

func (o *output) holdsState() bool {
	_, ok := o.sink.(connector.Loader)
	return ok
}

// isAudited reports whether the sink can tell what it last stored, as a topic or stream can.
func (o *output) isAudited() bool {
	_, ok := o.sink.(connector.AuditedSink)
	return ok
}

// checkpointKeeper reports false if the sink keeps the checkpoint, and does not show it.
func (o *output) checkpointKeeper() (CheckpointKeeper, bool) {
	if o.usesFile() {
		return checkpointFile{folder: o.folder, name: o.name}, true
	}
	if o.keeper != nil {
		return o.keeper, true
	}
	keeper, ok := o.broker.(CheckpointKeeper)
	return keeper, ok
}

var errCheckpointHidden = errors.New("this kind of sink keeps its checkpoint itself, and does not show it")

func (o *output) readCheckpoint(ctx context.Context) (checkpoint.Checkpoint, error) {
	keeper, shown := o.checkpointKeeper()
	if !shown {
		return checkpoint.Checkpoint{}, errCheckpointHidden
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	return keeper.ReadCheckpoint(ctx)
}

func (o *output) removeCheckpoint(ctx context.Context) error {
	keeper, shown := o.checkpointKeeper()
	if !shown {
		return errCheckpointHidden
	}
	return keeper.RemoveCheckpoint(ctx)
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
