package app

import (
	"github.com/spf13/cobra"

	"iggybridge/internal/history"
)

func (p Program) accessCommand() *cobra.Command {
	var words history.Words
	cmd := &cobra.Command{
		Use:   "access [stream [topic]]",
		Short: "Print who could do what",
		Long: "Print who could do what, and through which permission: with a topic, a stream or everything,\n" +
			"at a moment or over a period.\n" + momentsHelp,
		Example: "  iggybridge access orders payments --at 2026-03-01\n" +
			"  iggybridge access --user maria --since 2026-01-01 --until 2026-03-31 --csv",
		Args: cobra.MaximumNArgs(2),
	}
	flags := cmd.Flags()
	flags.StringVar(&words.User, "user", "", "only whoever had this `name`, followed through renames")
	flags.StringVar(&words.Since, "since", "", "over the period from this `time`")
	flags.StringVar(&words.Until, "until", "", "end that period at this `time` rather than now")
	return p.askingAt(withCSV(cmd), history.Access, &words)
}
