package app

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"iggybridge/internal/history"
)

const momentsHelp = "A time is RFC 3339, a date, or a duration back such as 2h. It reads the feed alone, so it\n" +
	"needs no Iggy settings and no running bridge."

func (p Program) logCommand() *cobra.Command {
	var words history.Words
	cmd := &cobra.Command{
		Use:   "log",
		Short: "Print what changed, and who did it",
		Long:  "Print what changed and who did it, oldest first, with the gaps. The filters are a route's.\n" + momentsHelp,
		Example: "  iggybridge log --since 2h --streams 'orders*'\n" +
			`  iggybridge log --follow --where 'action == "deleted"'`,
		Args: func(cmd *cobra.Command, args []string) error {
			if words.Follow {
				cmd.Annotations = endsBySignal
			}
			return cobra.NoArgs(cmd, args)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&words.Since, "since", "", "begin at this `time` rather than at the oldest snapshot")
	flags.StringVar(&words.Until, "until", "", "end at this `time`")
	flags.StringVar(&words.Streams, "streams", "", "only these streams: a comma `list` of names, with * for any text")
	flags.StringVar(&words.Groups, "groups", "", "only these groups: a comma `list`")
	flags.StringVar(&words.Where, "where", "", "only the changes for which this CEL `expression` is true")
	flags.BoolVar(&words.Follow, "follow", false, "wait for more until interrupted")
	return p.asking(cmd, history.Log, &words)
}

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

func (p Program) accessCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "access stream [topic]",
		Short:   "Print who could do what with a stream or topic",
		Long:    "Print who could do what with a stream or a topic at a moment, and through which permission.\n" + momentsHelp,
		Example: "  iggybridge access orders payments --at 2026-03-01",
		Args:    cobra.RangeArgs(1, 2),
	}
	return p.askingAt(cmd, history.Access, new(history.Words))
}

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
		args = append(args, "", "")
		words.Stream, words.Topic = args[0], args[1]
		answer, err := question(*words, time.Now())
		if wrong, ok := errors.AsType[*history.WordError](err); ok {
			if cmd.Flags().Lookup(wrong.Name) != nil {
				wrong.Name = "--" + wrong.Name
			}
			return usageError{wrong}
		}
		s, err := p.load(scope{noIggy: true})
		if err != nil {
			return err
		}
		defer s.close()
		reader, ok := s.feed(*from)
		if !ok {
			return usageError{errors.New("there is no such feed: history is read from the sink nats or kafka, so set BRIDGE_NATS_URL or BRIDGE_KAFKA_BROKERS, and name it in BRIDGE_SINKS if that is set")}
		}

		screen := newScreen(words.Follow)
		err = answer(cmd.Context(), history.Feed{Reader: reader, Progress: screen.progress, Note: screen.note}, screen, *asJSON)
		if flushed := screen.flush(); cmd.Context().Err() == nil {
			return cmp.Or(err, flushed)
		} else if words.Follow {
			return nil
		}
		return errors.New("interrupted before the answer was whole")
	}
	return cmd
}

// A screen puts an answer on stdout, and notes and progress on stderr, without mixing their lines.
type screen struct {
	out *bufio.Writer
	// atOnce keeps no line waiting.
	atOnce bool
	// status is nil unless stderr is a terminal.
	status    io.Writer
	nextShown time.Time
	showing   bool
}

// progressInterval also keeps a quick answer free of progress.
const progressInterval = 250 * time.Millisecond

func newScreen(follow bool) *screen {
	s := &screen{out: bufio.NewWriterSize(os.Stdout, 64<<10), atOnce: follow || isTerminal(os.Stdout), nextShown: time.Now().Add(progressInterval)}
	if isTerminal(os.Stderr) {
		s.status = os.Stderr
	}
	return s
}

func (s *screen) Write(text []byte) (int, error) {
	n, err := s.out.Write(text)
	if err == nil && s.atOnce {
		err = s.flush()
	}
	return n, err
}

// flush also takes the progress away.
func (s *screen) flush() error {
	if s.showing {
		s.showing = false
		fmt.Fprint(s.status, "\r\x1b[K")
	}
	return s.out.Flush()
}

func (s *screen) progress(done, total int64) {
	if now := time.Now(); s.status != nil && now.After(s.nextShown) {
		s.nextShown, s.showing = now.Add(progressInterval), true
		fmt.Fprintf(s.status, "\rReading the feed: %d%%", 100*done/total)
	}
}

func (s *screen) note(text string) {
	_ = s.flush() // the error stays, and the last flush returns it
	fmt.Fprintln(os.Stderr, text)
}
