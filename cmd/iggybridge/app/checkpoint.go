package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"iggybridge/checkpoint"
)

func (p Program) checkpointCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "checkpoint [sink]",
		Short: "Print the holder, position and cursor of each checkpoint, or reset one",
		Long: "Print the holder, position and cursor of a checkpoint, from the broker or the file. By default\n" +
			"it takes every sink and route. It needs neither a running bridge nor Iggy.",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: p.completeSink,
		RunE: func(cmd *cobra.Command, args []string) error {
			return p.showCheckpoints(cmd.Context(), argument(args, 0))
		},
	}
	cmd.AddCommand(p.resetCommand())
	return cmd
}

func (p Program) showCheckpoints(ctx context.Context, name string) error {
	s, err := p.load(needs{noIggy: true, only: name})
	if err != nil {
		return err
	}
	defer s.close()
	var failures []error
	for _, o := range s.outputs {
		saved, err := o.readCheckpoint(ctx)
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", o.name, err))
			continue
		}
		printCheckpoint(o, saved)
	}
	return errors.Join(failures...)
}

func printCheckpoint(o *output, saved checkpoint.Checkpoint) {
	where := "the broker"
	holder := cmp.Or(saved.Lease.Holder, "none")
	if o.usesFile() {
		where = "the folder " + o.folder
		holder = "whichever bridge has locked the folder"
	}
	if saved.Unproven && !saved.Exists() {
		fmt.Printf("%s: the checkpoint in %s is damaged, so this bridge would tell consumers of a gap\n", o.name, where)
		return
	}
	if !saved.Exists() {
		fmt.Printf("%s: no checkpoint in %s\n", o.name, where)
		return
	}
	fmt.Printf("%s: checkpoint in %s\n", o.name, where)
	if saved.Unproven {
		printField("signature", "not by a trusted key, so this bridge would tell consumers of a gap")
	}
	printField("source", saved.Source)
	printField("holder", holder)
	if at := saved.Position; at.LogID != "" {
		printField("position", fmt.Sprintf("op %d of log %s", at.Done, at.LogID))
	}
	if saved.Route.Exists() {
		printRouteFields(saved)
	}
	printField("cursor", string(saved.Position.Cursor))
	if saved.Feed.Epoch != "" {
		printField("last", fmt.Sprintf("epoch %s, seq %d", saved.Feed.Epoch, saved.Feed.Seq))
	}
	groups := saved.Groups | saved.Route.Groups
	printField("groups", strings.Join(groups.Names(), ","))
	printField("rebuild", string(saved.Rebuild.Reason))
}

// printRouteFields prints what only a route's checkpoint has.
func printRouteFields(saved checkpoint.Checkpoint) {
	at := saved.Route
	if at.Placed() {
		printField("position", fmt.Sprintf("op %d of log %s, %s", at.Op, at.LogID, time.UnixMicro(at.Time).UTC().Format(time.RFC3339)))
		printField("feed", fmt.Sprintf("offset %d, after the snapshot at offset %d", at.At.Offset, at.Base.Offset))
	} else {
		printField("position", "none yet")
	}
	printField("streams", at.Streams)
	printField("resync", string(at.Resync))
}

// printField leaves out a field that is empty.
func printField(label, value string) {
	if value != "" {
		fmt.Printf("  %-9s %s\n", label, value)
	}
}
