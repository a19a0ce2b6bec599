package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"iggybridge/connector/iggy/client"
	"iggybridge/internal/inspect"
)

func (p Program) verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [sink]",
		Short: "Compare the sinks with the server, or check a file; exit with 1 at a difference",
		Long: "Read a sink as a consumer would, compare it with the server at the same op, and print the\n" +
			"differences. By default it takes each that can be read back. A feed's changes are also\n" +
			"compared byte for byte with those that the server still holds.\n" +
			"With --file it needs no server: it checks the order of an export, and prints what that covers.\n" +
			"Either way, BRIDGE_TRUSTED_KEYS_FILE makes it check the signature of every event of the feed.",
		Example:           "  BRIDGE_TRUSTED_KEYS_FILE=trusted.pem iggybridge verify --file march.jsonl",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: p.completeSink,
	}
	filePath := addFileFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path, err := filePath()
		switch {
		case err != nil:
			return usageError{err}
		case path == "":
			return p.verify(cmd.Context(), argument(args, 0))
		case len(args) > 0:
			return usageError{errors.New("--file takes one file, and no sink beside it: concatenate several files, oldest first")}
		}
		return verifyFile(cmd.Context(), path)
	}
	return cmd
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

func verifyFile(ctx context.Context, path string) error {
	file, check, err := openFile(path)
	if err != nil {
		return err
	}
	defer file.Close()
	warnOfUnknownZone()
	return inspect.VerifyFile(ctx, file, check, time.Local, os.Stdout)
}
