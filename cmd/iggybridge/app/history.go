package app

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"iggybridge/internal/history"
)

const momentsHelp = "A time is RFC 3339, a date, a time of day, both, today, yesterday, now, or a duration back such as 2h.\n" +
	"Without a zone it is local, and it covers all of its last unit.\n" +
	"It reads the feed alone, so it needs no Iggy settings and no running bridge."

func withCSV(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("csv", false, "print CSV for a spreadsheet")
	return cmd
}

// addToList is for a flag that takes a comma list, so that giving it twice drops nothing.
func addToList(list *string) func(string) error {
	return func(more string) error {
		if *list != "" {
			*list += ","
		}
		*list += more
		return nil
	}
}

func formatOf(cmd *cobra.Command) (history.Format, error) {
	asJSON, _ := cmd.Flags().GetBool("json")
	asCSV, _ := cmd.Flags().GetBool("csv") // false for a command that lacks it
	switch {
	case asJSON && asCSV:
		return 0, errors.New("--json and --csv cannot be combined: choose one")
	case asJSON:
		return history.JSON, nil
	case asCSV:
		return history.CSV, nil
	}
	return history.Text, nil
}

// askingAt is for a question about one moment.
func (p Program) askingAt(cmd *cobra.Command, question history.Question, words *history.Words) *cobra.Command {
	cmd.Flags().StringVar(&words.At, "at", "", "as it was at this `time` rather than now")
	cmd.Flags().StringVar(&words.Op, "op", "", "as it was after the op with this `number`, in the server's newest history")
	return p.asking(cmd, question, words)
}

// asking makes cmd put a question to the feed, in the words of its flags and arguments.
func (p Program) asking(cmd *cobra.Command, question history.Question, words *history.Words) *cobra.Command {
	cmd.Flags().Bool("json", false, "print one JSON object a line")
	from := addFromFlag(cmd)
	filePath := addFileFlag(cmd)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		words.Stream = argument(args, 0)
		words.Topic = argument(args, 1)
		format, err := formatOf(cmd)
		if err != nil {
			return usageError{err}
		}
		if err := refuseBlankName(cmd, args); err != nil {
			return usageError{err}
		}
		if err := refuseBlankMoment(cmd); err != nil {
			return usageError{err}
		}
		options := answerOptions{from: *from, format: format, follow: words.Follow}
		options.file, err = filePath()
		if err != nil {
			return usageError{err}
		}
		if err := options.refuseMismatch(); err != nil {
			return usageError{err}
		}
		warnOfUnknownZone()
		answer, err := question(*words, time.Now())
		if err != nil {
			return usageError{spellAsFlag(cmd, err)}
		}
		err = p.printAnswer(cmd.Context(), answer, options)
		if _, unfitForFeed := errors.AsType[*history.WordError](err); unfitForFeed {
			return usageError{spellAsFlag(cmd, err)}
		}
		return err
	}
	return cmd
}

func addFromFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("from", "", "read the feed of this `sink` rather than the first of nats and kafka")
}

// refuseBlankName keeps a script's unset variable from widening a question to everything.
func refuseBlankName(cmd *cobra.Command, args []string) error {
	user := cmd.Flags().Lookup("user")
	if user != nil && user.Changed && user.Value.String() == "" {
		return errors.New("--user is empty: leave it out to ask about everyone")
	}
	if cmd.Name() == "access" && slices.Contains(args, "") {
		return errors.New("a name is empty: leave it out to ask about everything")
	}
	return nil
}

// refuseBlankMoment keeps a script's unset variable from turning a question about the past into one about the present.
func refuseBlankMoment(cmd *cobra.Command) error {
	for _, name := range []string{"at", "op"} {
		flag := cmd.Flags().Lookup(name)
		if flag != nil && flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty: leave it out to ask about the present", name)
		}
	}
	return nil
}

// spellAsFlag names a wrong word as it was typed: with its dashes, unless it is an argument.
func spellAsFlag(cmd *cobra.Command, err error) error {
	wrong, ok := errors.AsType[*history.WordError](err)
	if !ok || cmd.Flags().Lookup(wrong.Name) == nil {
		return err
	}
	return &history.WordError{Name: "--" + wrong.Name, Problem: wrong.Problem}
}
