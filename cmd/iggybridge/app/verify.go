package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"iggybridge/connector/iggy/client"

	"github.com/spf13/cobra"
)

func (p Program) verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "verify [sink]",
		Short: "Compare the sinks with the server; exit with 1 if they differ",
		Long: "Read a sink as a consumer would, compare it with the server at the same op, and print the\n" +
			"differences. By default it takes each that can be read back.",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: p.completeSink,
		RunE:              func(cmd *cobra.Command, args []string) error { return p.verify(cmd.Context(), optional(args)) },
	}
}

var errUnreadable = usageError{errors.New("name a sink that can be read back, such as nats, kafka, nats-kv or kafka-state")}

func (p Program) verify(ctx context.Context, name string) error {
	s, err := p.load(scope{only: name})
	if err != nil {
		return err
	}
	defer s.close()
	readable := slices.DeleteFunc(s.instances, func(in *instance) bool { return in.verify == nil })
	if len(readable) == 0 {
		return errUnreadable
	}
	iggyClient, err := client.NewClient(s.iggy)
	if err != nil {
		return usageError{err}
	}
	defer iggyClient.Close()

	var failures []error
	for _, in := range readable {
		fmt.Printf("%s:\n", in.name)
		if differences, err := in.verify(ctx, iggyClient.Reader(), os.Stdout); err != nil {
			failures = append(failures, fmt.Errorf("cannot verify %s: %w", in.name, s.withDoubts(err)))
		} else if differences > 0 {
			failures = append(failures, fmt.Errorf("%s differs from the server", in.name))
		}
	}
	return errors.Join(failures...)
}
