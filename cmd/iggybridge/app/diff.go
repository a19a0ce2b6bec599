package app

import (
	"github.com/spf13/cobra"

	"iggybridge/internal/history"
)

func (p Program) diffCommand() *cobra.Command {
	var words history.Words
	cmd := &cobra.Command{
		Use:     "diff [stream]",
		Short:   "Print what is different between two moments",
		Long:    "Print the net difference of the resources between two moments. What came and went is not in it.\n" + momentsHelp,
		Example: "  iggybridge diff --since yesterday\n  iggybridge diff orders --since 14:00 --until 14:30",
		Args:    cobra.MaximumNArgs(1),
	}
	cmd.Flags().StringVar(&words.Since, "since", "", "compare with how it was at this `time`")
	cmd.Flags().StringVar(&words.Until, "until", "", "up to this `time` rather than now")
	return p.asking(withCSV(cmd), history.Diff, &words)
}
