package app

import (
	"github.com/spf13/cobra"

	"iggybridge/internal/history"
)

func (p Program) showCommand() *cobra.Command {
	var words history.Words
	cmd := &cobra.Command{
		Use:     "show [stream]",
		Short:   "Print what existed at a moment",
		Long:    "Print what existed at a moment as a tree: in one stream, or on the whole server.\n" + momentsHelp,
		Example: "  iggybridge show orders --at 2h",
		Args:    cobra.MaximumNArgs(1),
	}
	cmd.Flags().BoolVar(&words.All, "all", false, "also list the options that have their defaults, as --json always does")
	return p.askingAt(cmd, history.Show, &words)
}
