package app

import (
	"context"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"iggybridge/connector"
	"iggybridge/internal/admin"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Print what the running bridge is doing; exit with 1 unless it is ready",
		Long: "Print Iggy's latency, and the role, position, lag and problem of each sink and route of the\n" +
			"running bridge. It exits with 1 unless the bridge is ready, and needs only BRIDGE_HTTP_ADDR.",
		Args: cobra.NoArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "print what GET /status answers")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return showStatus(cmd.Context(), *asJSON) }
	return cmd
}

func showStatus(ctx context.Context, asJSON bool) error {
	address, err := adminAddress()
	if err != nil {
		return err
	}
	status, err := admin.FetchStatus(ctx, address)
	if err != nil {
		return err
	}
	if asJSON {
		err = printJSON(status)
	} else {
		err = printStatus(status)
	}
	if err != nil {
		return err
	}
	if !status.Ready {
		return errReported
	}
	return nil
}

// slowIggy is the latency from which the status calls Iggy slow.
const slowIggy = 2 * time.Second

func printStatus(status admin.Status) error {
	latency := status.IggyLatency.Round(100 * time.Microsecond).String()
	if status.IggyLatency >= slowIggy {
		latency = status.IggyLatency.Round(100*time.Millisecond).String() + ", which is slow"
	}
	fmt.Printf("iggybridge %s on %s, source %s\nIggy's latency: %s\n\n", status.Version, status.Instance, status.Source, latency)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SINK\tROLE\tREADY\tOP\tHEAD\tLAG\tNOTE")
	for _, sink := range status.Sinks {
		op := fmt.Sprint(sink.Op)
		if sink.Role == connector.Standby {
			op = "-"
		}
		lag := "-"
		if !sink.CompleteAt.IsZero() {
			lag = sink.Lag.Round(100 * time.Millisecond).String()
		}
		note := "-"
		switch {
		case sink.Problem != "":
			note = sink.Problem
		case sink.Role == connector.Standby:
			note = "the holder is " + sink.Holder
		case sink.Rebuilding != "":
			note = "rebuilding: " + string(sink.Rebuilding)
		}
		fmt.Fprintf(table, "%s\t%s\t%t\t%s\t%d\t%s\t%s\n", sink.Name, sink.Role, sink.Ready, op, sink.HeadOp, lag, note)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for _, sink := range status.Sinks {
		printEvicted(sink.Status)
	}
	return nil
}

func printEvicted(sink connector.Status) {
	if sink.EvictedChanges == 0 {
		return
	}
	lacks := "still lacks"
	hasSeenCheckpoint := sink.LogID != ""
	if !hasSeenCheckpoint {
		lacks = "may lack"
	}
	fmt.Printf("\nChanges that Iggy has evicted and %s %s: %d. They are in this bridge's memory, so do not stop it.\n",
		sink.Name, lacks, sink.EvictedChanges)
}
