package app

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"iggybridge/connector/iggy/client"
)

func (p Program) verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "verify [sink]",
		Short: "Compare the sinks with the server; exit with 1 if they differ",
		Long: "Read a sink as a consumer would, compare it with the server at the same op, and print the\n" +
			"differences. By default it takes each that can be read back.",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: p.completeSink,
		RunE:              func(cmd *cobra.Command, args []string) error { return p.verify(cmd.Context(), argument(args, 0)) },
	}
}

var errUnreadable = usageError{errors.New("name a sink that can be read back, such as nats, kafka, nats-kv or kafka-state")}

func (p Program) verify(ctx context.Context, name string) error {
	s, err := p.load(needs{only: name})
	if err != nil {
		return err
	}
	defer s.close()
	if !s.anyOutput(isScanner) {
		return errUnreadable
	}
	iggyClient, err := client.NewClient(s.iggy)
	if err != nil {
		return usageError{err}
	}
	defer iggyClient.Close()

	var failures []error
	for _, o := range s.outputs {
		scanner, ok := o.sink.(Scanner)
		if !ok {
			continue
		}
		fmt.Printf("%s:\n", o.name)
		differences, err := o.producer.verify(ctx, scanner.Scan, iggyClient.Reader(), os.Stdout)
		switch {
		case err != nil:
			failures = append(failures, fmt.Errorf("cannot verify %s: %w", o.name, s.withPasswordHints(err)))
		case differences > 0:
			failures = append(failures, fmt.Errorf("%s differs from the server", o.name))
		}
	}
	return errors.Join(failures...)
}

func isScanner(o *output) bool {
	_, ok := o.sink.(Scanner)
	return ok
}
