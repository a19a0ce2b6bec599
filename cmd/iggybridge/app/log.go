package app

import (
	"github.com/spf13/cobra"

	"iggybridge/internal/history"
)

func (p Program) logCommand() *cobra.Command {
	var words history.Words
	cmd := &cobra.Command{
		Use:   "log",
		Short: "Print what changed, and who did it",
		Long:  "Print what changed and who did it, oldest first, with the gaps. The filters are a route's.\n" + momentsHelp,
		Example: "  iggybridge log --since 2h --streams 'orders*'\n" +
			`  iggybridge log --follow --where 'action == "deleted"'`,
		Args: func(cmd *cobra.Command, args []string) error {
			if words.Follow { // this is the first hook that sees the flags
				cmd.Annotations = endsBySignal
			}
			return cobra.NoArgs(cmd, args)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&words.Since, "since", "", "begin at this `time` rather than at the feed's start")
	flags.StringVar(&words.Until, "until", "", "end at this `time`")
	flags.Func("streams", "only these streams: a comma `list` of names, with * for any text", addToList(&words.Streams))
	flags.Func("groups", "only these groups: a comma `list`", addToList(&words.Groups))
	flags.StringVar(&words.Where, "where", "", "only the changes for which this CEL `expression` is true")
	flags.StringVar(&words.User, "user", "", "only what whoever had this `name` did, and what was done to them")
	flags.BoolVar(&words.All, "all", false, "also list cascades and handovers, as --json and --csv always do")
	flags.BoolVar(&words.Follow, "follow", false, "wait for more until interrupted")
	return p.asking(withCSV(cmd), history.Log, &words)
}
