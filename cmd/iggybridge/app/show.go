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
	cmd.Flags().BoolVar(&words.All, "all", false, "also list sessions, members and default options, as --json always does")
	cmd.Flags().Func("groups", "only these groups: a comma `list`", addToList(&words.Groups))
	return p.askingAt(cmd, history.Show, &words)
}
