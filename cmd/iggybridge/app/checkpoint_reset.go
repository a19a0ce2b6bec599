package app

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"iggybridge/checkpoint"
)

func (p Program) resetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reset SINK",
		Short: "Remove a checkpoint, also a damaged one",
		Long: "Remove the checkpoint of a sink or route, also a damaged one. It deletes no event. It asks\n" +
			"first, and refuses while a bridge holds the checkpoint, which can take a lease to tell.",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: p.completeSink,
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if args[0] == "" { // which would stand for them all
			return misuse(cmd, nil)
		}
		return p.resetCheckpoint(cmd.Context(), args[0], *yes)
	}
	return cmd
}

func (p Program) resetCheckpoint(ctx context.Context, name string, confirmed bool) error {
	s, err := p.load(needs{noIggy: true, only: name})
	if err != nil {
		return err
	}
	defer s.close()
	o := s.outputs[0]
	exists, err := showBeforeReset(ctx, o)
	if err != nil || !exists {
		return err
	}
	if !confirmed && !confirm(ctx, "Remove it?") {
		return errors.New("nothing was removed: answer yes, or give --yes")
	}

	if !o.usesFile() { // the lock of a folder tells at once
		holder, err := s.liveHolder(ctx, o)
		if err != nil {
			return err
		}
		if holder != "" {
			return fmt.Errorf("nothing was removed, because the holder %s is alive: stop every bridge that has %s, standbys too", holder, o.name)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if err := o.removeCheckpoint(ctx); err != nil {
		return fmt.Errorf("cannot remove the checkpoint: %w", err)
	}
	if err := o.producer.afterReset(ctx); err != nil {
		return fmt.Errorf("the checkpoint was removed, but the route may start without telling its consumers: %w", err)
	}
	_, err = fmt.Printf("removed the checkpoint of %s\n", o.name)
	return err
}

// showBeforeReset prints the checkpoint, or how it is damaged.
func showBeforeReset(ctx context.Context, o *output) (exists bool, err error) {
	saved, err := o.readCheckpoint(ctx)
	switch {
	case errors.Is(err, checkpoint.ErrNewer) && !o.usesFile():
		return false, fmt.Errorf("nothing was removed, because this bridge cannot tell whether a holder is alive: %w", err)
	case errors.Is(err, checkpoint.ErrUnreadable):
		fmt.Printf("%s: %v\n", o.name, err)
		return true, nil
	case err != nil:
		return false, err
	}
	printCheckpoint(o, saved)
	return saved.Exists() || saved.Unproven, nil
}

func confirm(ctx context.Context, question string) bool {
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is a no
		answers <- answer
	}()
	var answer string
	select {
	case answer = <-answers:
	case <-ctx.Done(): // which is a no too
	}
	newlineWasEchoed := strings.HasSuffix(answer, "\n") && isTerminal(os.Stdin)
	if !newlineWasEchoed {
		fmt.Fprintln(os.Stderr)
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}
