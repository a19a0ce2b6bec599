package app

import (
	"time"

	"github.com/spf13/cobra"

	"iggybridge/internal/history"
)

func (p Program) exportCommand() *cobra.Command {
	var words history.Words
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Print the feed's events, to keep or to hand over",
		Long: "Print the feed's events byte for byte, one a line, from the last snapshot at or before --since.\n" +
			"Exports may be concatenated, oldest first. Verify and every question read them with --file.\n" + momentsHelp,
		Example:           "  iggybridge export --since yesterday --until yesterday > 2026-03-01.jsonl",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.Flags().StringVar(&words.Since, "since", "", "stand alone from this `time` on, rather than begin at the feed's start")
	cmd.Flags().StringVar(&words.Until, "until", "", "end at this `time`")
	from := addFromFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		warnOfUnknownZone()
		answer, err := history.Export(words, time.Now())
		if err != nil {
			return usageError{spellAsFlag(cmd, err)}
		}
		// Signatures are left to verify. Otherwise one forged event would stop an archive, which would then hold no trace of it.
		return p.printAnswer(cmd.Context(), answer, answerOptions{from: *from, unchecked: true})
	}
	return cmd
}
