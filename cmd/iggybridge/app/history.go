package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // so that TZ works in an image that has no zones

	"github.com/spf13/cobra"

	"iggybridge/connector"
	"iggybridge/connector/feed"
	"iggybridge/internal/history"
	"iggybridge/internal/settings"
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

func warnOfUnknownZone() {
	if zoneIsUnknown() {
		fmt.Fprintln(os.Stderr, "TZ names no known zone, so times are in UTC: give a name such as Europe/Berlin.")
	}
}

// zoneIsUnknown reports whether Go has fallen back to UTC, as it silently does for a typo or a POSIX rule such as JST-9.
func zoneIsUnknown() bool {
	name := strings.TrimPrefix(os.Getenv("TZ"), ":")
	meansUTC := slices.Contains([]string{"", "UTC", "UTC0"}, name)
	return !meansUTC && time.Local.String() == "UTC"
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

type answerOptions struct {
	// from names the sink whose feed is read, or is empty for the first.
	from string
	// file, if set, is read in place of any sink.
	file   string
	format history.Format
	follow bool
	// unchecked takes the events of a broker whatever their signatures.
	unchecked bool
}

func (o answerOptions) refuseMismatch() error {
	switch {
	case o.file != "" && o.from != "":
		return errors.New("--file and --from cannot be combined: choose one")
	case o.file != "" && o.follow:
		return errors.New("--file and --follow cannot be combined: only a broker can be followed")
	}
	return nil
}

var errNoFeed = usageError{errors.New("there is no such feed: history is read from the sink nats or kafka, " +
	"never from a route, so set BRIDGE_NATS_URL or BRIDGE_KAFKA_BROKERS, and name it in BRIDGE_SINKS if that is set")}

func (p Program) printAnswer(ctx context.Context, answer history.Answer, options answerOptions) error {
	answerFrom := p.answerFromBroker
	if options.file != "" {
		answerFrom = answerFromFile
	}
	screen := newScreen(options.follow)
	f := history.Feed{Progress: screen.progress, Note: screen.note, Zone: time.Local}
	err := answerFrom(ctx, answer, f, screen, options)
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

func (p Program) answerFromBroker(ctx context.Context, answer history.Answer, f history.Feed, out io.Writer, options answerOptions) error {
	s, err := p.load(needs{noIggy: true})
	if err != nil {
		return err
	}
	defer s.close()
	reader, ok := s.openUncheckedFeed(options.from)
	namesRoute := slices.ContainsFunc(s.config.Routes, func(name string) bool { return settings.Word(name) == settings.Word(options.from) })
	switch {
	case !ok && namesRoute:
		return usageError{fmt.Errorf("%s is a route, and history is read from the feed: leave --from out, or name nats or kafka", options.from)}
	case !ok:
		return errNoFeed
	}
	f.Reader = reader
	f.Check = checkOf(s.config.Trust)
	if !options.unchecked {
		f.Reader = feed.Strict(reader, f.Check)
	}
	return answer(ctx, f, out, options.format)
}

// openFeed is openUncheckedFeed for the console. Its check follows the key files, since a bridge outlasts a key.
func (s *setup) openFeed(name string) (connector.FeedReader, bool) {
	reader, ok := s.openUncheckedFeed(name)
	if keys := s.config.Keyring; ok && keys != nil {
		return feed.Strict(reader, keys.Check), true
	}
	return reader, ok
}
