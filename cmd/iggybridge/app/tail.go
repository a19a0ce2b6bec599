package app

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"iggybridge/internal/inspect"
)

func (p Program) tailCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tail [sink]",
		Short: "Print what a sink holds, and follow it",
		Long: "Print what a sink holds as readable lines, and follow it until interrupted. By default it\n" +
			"takes the first that can be read back. It needs no Iggy settings.",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: p.completeSink,
		Annotations:       endsBySignal,
	}
	asJSON := cmd.Flags().Bool("json", false, "print each event as it is stored, or each key with its value, one a line")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return p.tail(cmd.Context(), argument(args, 0), *asJSON)
	}
	return cmd
}

func (p Program) tail(ctx context.Context, name string, asJSON bool) error {
	s, err := p.load(needs{noIggy: true, only: name})
	if err != nil {
		return err
	}
	defer s.close()
	for _, o := range s.outputs {
		scanner, ok := o.sink.(Scanner)
		if !ok {
			continue
		}
		if asJSON {
			return inspect.TailJSON(ctx, scanner.Scan, o.holdsState(), os.Stdout)
		}
		return o.producer.tail(ctx, scanner.Scan, os.Stdout)
	}
	return errUnreadable
}
