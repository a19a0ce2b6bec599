package app

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"iggybridge/internal/history"
)

const momentsHelp = "A time is RFC 3339, a date, or a duration back such as 2h. It reads the feed alone, so it\n" +
	"needs no Iggy settings and no running bridge."

// askingAt is for a question about one moment.
func (p Program) askingAt(cmd *cobra.Command, question history.Question, words *history.Words) *cobra.Command {
	cmd.Flags().StringVar(&words.At, "at", "", "as it was at this `time` rather than now")
	cmd.Flags().StringVar(&words.Op, "op", "", "as it was after the op with this `number`, in the server's newest history")
	return p.asking(cmd, question, words)
}

// asking makes cmd put a question to the feed, in the words of its flags and arguments.
func (p Program) asking(cmd *cobra.Command, question history.Question, words *history.Words) *cobra.Command {
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object a line")
	from := cmd.Flags().String("from", "", "read the feed of this `sink` rather than the first of nats and kafka")
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		words.Stream = argument(args, 0)
		words.Topic = argument(args, 1)
		answer, err := question(*words, time.Now())
		if err != nil {
			return usageError{spellAsFlag(cmd, err)}
		}
		err = p.printAnswer(cmd.Context(), answer, answerOptions{from: *from, asJSON: *asJSON, follow: words.Follow})
		if _, unfitForFeed := errors.AsType[*history.WordError](err); unfitForFeed {
			return usageError{spellAsFlag(cmd, err)}
		}
		return err
	}
	return cmd
}

// spellAsFlag names a wrong word as it was typed: with its dashes, unless it is an argument.
func spellAsFlag(cmd *cobra.Command, err error) error {
	wrong, ok := errors.AsType[*history.WordError](err)
	if !ok || cmd.Flags().Lookup(wrong.Name) == nil {
		return err
	}
	return &history.WordError{Name: "--" + wrong.Name, Problem: wrong.Problem}
}

type answerOptions struct {
	// from names the sink whose feed is read, or is empty for the first.
	from   string
	asJSON bool
	follow bool
}

var errNoFeed = usageError{errors.New("there is no such feed: history is read from the sink nats or kafka, " +
	"so set BRIDGE_NATS_URL or BRIDGE_KAFKA_BROKERS, and name it in BRIDGE_SINKS if that is set")}

func (p Program) printAnswer(ctx context.Context, answer history.Answer, options answerOptions) error {
	s, err := p.load(needs{noIggy: true})
	if err != nil {
		return err
	}
	defer s.close()
	reader, ok := s.openFeed(options.from)
	if !ok {
		return errNoFeed
	}

	screen := newScreen(options.follow)
	feed := history.Feed{Reader: reader, Progress: screen.progress, Note: screen.note}
	err = answer(ctx, feed, screen, options.asJSON)
	flushErr := screen.flush()
	interrupted := ctx.Err() != nil
	switch {
	case interrupted && options.follow:
		return nil
	case interrupted:
		return errors.New("interrupted before the answer was whole")
	case err != nil:
		return err
	}
	return flushErr
}
