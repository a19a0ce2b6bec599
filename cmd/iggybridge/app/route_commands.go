package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/feed"
	"iggybridge/internal/inspect"
)

// checkRoute tries what a route needs besides its sink, and reports whether its checkpoint can be reached.
func (c *checklist) checkRoute(ctx context.Context, in *instance) (reached bool) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	reached = true
	if keeper := in.route.keeper; keeper != nil {
		keeper.Check(ctx, true, func(what string, err error) {
			reached = reached && err == nil
			c.report(in.name+": "+what, err)
		})
	}

	var err error
	if reader, ok := in.route.feed.Reader.(interface{ CheckRead(context.Context) error }); ok {
		err = reader.CheckRead(ctx)
	}
	if err == nil {
		_, err = feed.Newest(ctx, feed.OfSource(in.route.feed.Reader, in.route.config.Source))
	}
	what := in.name + ": read the feed"
	if errors.Is(err, feed.ErrNone) {
		what, err = what+", which has yet to hold a snapshot", nil
	}
	c.report(what, err)
	return reached
}

// printRoutePlace prints what only a route's checkpoint has.
func printRoutePlace(saved checkpoint.Checkpoint, line func(label, value string)) {
	at := saved.Route
	if at.Placed() {
		line("position", fmt.Sprintf("op %d of log %s, %s", at.Op, at.LogID, time.UnixMicro(at.Time).UTC().Format(time.RFC3339)))
		line("feed", fmt.Sprintf("offset %d, after the snapshot at offset %d", at.At.Offset, at.Base.Offset))
	} else {
		line("position", "none yet")
	}
	line("streams", at.Streams)
	line("resync", string(at.Resync))
}

// noteReset leaves word of a removed checkpoint for a route whose sink holds no
// events by which it could tell, so that its consumers get a gap.
func (s *setup) noteReset(ctx context.Context, in *instance) error {
	_, audited := in.sink.(connector.AuditedSink)
	if in.route == nil || audited {
		return nil
	}
	note := in.route.config.AfterReset()
	if in.usesFile() {
		folder, err := checkpoint.OpenFolder(s.StateDir)
		if err != nil {
			return err
		}
		defer folder.Close()
		return folder.File(in.name).Save(note)
	}
	dest := in.broker
	if in.route.keeper != nil {
		dest = in.route.keeper
	}
	_, err := dest.Look(ctx)
	if err == nil {
		_, err = dest.Acquire(ctx)
	}
	if err != nil {
		return err
	}
	return dest.Commit(ctx, nil, note)
}

// makeReadable lets verify and tail read a route back, if its sink allows that.
func (s *setup) makeReadable(in *instance) {
	scanner, ok := in.sink.(Scanner)
	if !ok {
		return
	}
	in.tail = func(ctx context.Context, asJSON bool, out io.Writer) error {
		if asJSON {
			return inspect.TailJSON(ctx, scanner.Scan, false, out)
		}
		return inspect.TailRoute(ctx, scanner.Scan, out)
	}
	in.verify = func(ctx context.Context, server connector.Source, out io.Writer) (int, error) {
		scope := in.route.config.Scope
		scope.Groups = cmp.Or(scope.Groups&s.Pipeline.Groups.WithParents(), scope.Groups)
		return inspect.VerifyRoute(ctx, inspect.Route{
			Scan: scanner.Scan, Scope: scope, Filtered: in.route.config.Where != nil,
			Checkpoint: func(ctx context.Context) (checkpoint.Checkpoint, error) { return s.readCheckpoint(ctx, in) },
		}, server, out)
	}
}
